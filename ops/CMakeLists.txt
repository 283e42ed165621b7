set(extras attention/cpu boxes ctc/cpu normalize/groups_simd recurrent/cpu resample/cpu signal)
tare_module(ops USES core parallel EXTRAS ${extras} LINKS Eigen3::Eigen tare_dnnl tare_kissfft PkgConfig::tare_highway)
set_source_files_properties(
  src/common/versions.cpp PROPERTIES COMPILE_DEFINITIONS
  "TARE_VERSION=\"${PROJECT_VERSION}\";TARE_EIGEN_VERSION=\"${Eigen3_VERSION}\";TARE_HIGHWAY_VERSION=\"${tare_highway_VERSION}\"")

# See Note [Two instruction sets] in src/simd/target.h.
file(GLOB_RECURSE sources CONFIGURE_DEPENDS src/*_simd.cpp)
set(options -march=x86-64-v4 -mprefer-vector-width=512)
if(CMAKE_CXX_COMPILER_ID STREQUAL "GNU")  # GCC 12 raises these falsely inside its own AVX-512 intrinsics.
  list(APPEND options -Wno-uninitialized -Wno-maybe-uninitialized)
endif()
tare_objects(ops_avx512 SOURCES ${sources} EXTRAS ${extras} LINKS tare_ops_headers Eigen3::Eigen PkgConfig::tare_highway
             OPTIONS ${options})
