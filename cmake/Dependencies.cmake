# Everything comes from the system. Nothing is vendored or downloaded.
find_package(Threads REQUIRED)
find_package(OpenMP REQUIRED COMPONENTS CXX)
find_package(fmt REQUIRED)
find_package(ZLIB REQUIRED)
find_package(nlohmann_json REQUIRED)

# For the file readers.
find_package(PNG REQUIRED)
find_package(JPEG REQUIRED)
find_package(GIF REQUIRED)
find_package(PkgConfig REQUIRED)
pkg_check_modules(tare_isal REQUIRED IMPORTED_TARGET libisal)
pkg_check_modules(tare_images REQUIRED IMPORTED_TARGET libwebpdemux stb)
pkg_check_modules(tare_unicode REQUIRED IMPORTED_TARGET libutf8proc)
pkg_check_modules(tare_zip REQUIRED IMPORTED_TARGET libzip)
pkg_check_modules(tare_audio REQUIRED IMPORTED_TARGET sndfile ogg libmpg123 soxr)
find_path(TARE_PROTOZERO_INCLUDE_DIR protozero/pbf_reader.hpp REQUIRED)
add_library(tare_protozero INTERFACE IMPORTED)
target_include_directories(tare_protozero INTERFACE ${TARE_PROTOZERO_INCLUDE_DIR})

find_path(TARE_DLPACK_INCLUDE_DIR dlpack/dlpack.h REQUIRED)
add_library(tare_dlpack INTERFACE IMPORTED)
target_include_directories(tare_dlpack INTERFACE ${TARE_DLPACK_INCLUDE_DIR})

# For tokenizers and the hub.
pkg_check_modules(tare_pcre2 REQUIRED IMPORTED_TARGET libpcre2-8)
pkg_check_modules(tare_transfer REQUIRED IMPORTED_TARGET libcurl libcrypto)

find_package(Eigen3 REQUIRED NO_MODULE)
if(Eigen3_VERSION VERSION_LESS 3.4)
  message(FATAL_ERROR "Tare needs Eigen 3.4 or later, found ${Eigen3_VERSION}")
endif()

pkg_check_modules(tare_highway REQUIRED IMPORTED_TARGET libhwy>=1.0)
# Otherwise Highway takes a processor for AVX2 only if it has AES too, which x86-64-v3 does not promise.
target_compile_definitions(PkgConfig::tare_highway INTERFACE HWY_DISABLE_PCLMUL_AES)

# Only its C++ header, since the library is built for float32 alone.
find_path(TARE_KISSFFT_INCLUDE_DIR kissfft/kissfft.hh REQUIRED)
add_library(tare_kissfft INTERFACE IMPORTED)
target_include_directories(tare_kissfft INTERFACE ${TARE_KISSFFT_INCLUDE_DIR})

# Not find_package(dnnl): Debian's asks for OpenCL's headers, which only oneDNN's GPU engine uses.
find_path(TARE_DNNL_INCLUDE_DIR oneapi/dnnl/dnnl.h REQUIRED)
find_library(TARE_DNNL_LIBRARY dnnl REQUIRED)
add_library(tare_dnnl UNKNOWN IMPORTED)
set_target_properties(tare_dnnl PROPERTIES
  IMPORTED_LOCATION ${TARE_DNNL_LIBRARY}
  INTERFACE_INCLUDE_DIRECTORIES ${TARE_DNNL_INCLUDE_DIR})

if(TARE_PROGRAMS OR TARE_TESTS)
  find_package(CLI11 REQUIRED)
endif()
