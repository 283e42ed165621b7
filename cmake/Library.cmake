# Joins the modules into libtare, which users know as tare::tare.
include(GNUInstallDirs)

list(TRANSFORM tare_modules REPLACE "(.+)" "${PROJECT_SOURCE_DIR}/\\1/include" OUTPUT_VARIABLE tare_include_folders)
list(APPEND tare_include_folders ${PROJECT_SOURCE_DIR}/include)
list(FILTER tare_include_folders EXCLUDE REGEX "/(parallel|io)/include$")  # All their headers are private.
get_property(tare_objects GLOBAL PROPERTY TARE_OBJECTS)
# The AVX-512 objects must come last. See ops/src/simd/target.h.
list(REMOVE_ITEM tare_objects tare_ops_avx512 tare_ops_avx512_extras)
list(APPEND tare_objects tare_ops_avx512 tare_ops_avx512_extras)
set(tare_exports ${CMAKE_CURRENT_LIST_DIR}/exports.map)
# Compatibility is of source, so each minor version is another library to the linker.
set(tare_so_version ${PROJECT_VERSION_MAJOR}.${PROJECT_VERSION_MINOR})

add_library(tare SHARED)
target_link_libraries(tare PRIVATE ${tare_objects})
target_include_directories(tare INTERFACE "$<BUILD_INTERFACE:${tare_include_folders}>"
                           $<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}>)
target_compile_features(tare PUBLIC cxx_std_20)
# That feature does not reach the user's CUDA files.
target_compile_options(tare INTERFACE
  "$<$<AND:$<COMPILE_LANGUAGE:CUDA>,$<NOT:$<BOOL:$<TARGET_PROPERTY:CUDA_STANDARD>>>>:-std=c++20>")
target_link_options(tare PRIVATE LINKER:-Bsymbolic-functions LINKER:--version-script=${tare_exports})
set_target_properties(tare PROPERTIES SOVERSION ${tare_so_version} LINK_DEPENDS ${tare_exports})
add_custom_target(tare_back_ends)

if(PROJECT_IS_TOP_LEVEL)
  add_library(tare::tare ALIAS tare)
else()
  # So that building just the parent's program builds them too.
  add_library(tare_with_back_ends INTERFACE)
  target_link_libraries(tare_with_back_ends INTERFACE tare)
  add_dependencies(tare_with_back_ends tare_back_ends)
  add_library(tare::tare ALIAS tare_with_back_ends)
endif()

# tare_static(<name> <object libraries>...): a program that links <name> contains those parts of the library. It takes
# the library's soname, so a back end that it loads finds the library's symbols in the program. The archive comes first
# on the link line, so that the library is initialised before the program.
function(tare_static name)
  add_library(${name}_archive STATIC EXCLUDE_FROM_ALL)
  target_link_libraries(${name}_archive PRIVATE ${ARGN})
  add_library(${name} INTERFACE)
  target_include_directories(${name} INTERFACE ${tare_include_folders})
  target_link_libraries(${name} INTERFACE ${name}_archive)
  target_link_options(${name} INTERFACE
    "LINKER:--whole-archive,$<TARGET_FILE:${name}_archive>,--no-whole-archive"
    "LINKER:--export-dynamic,-soname=libtare.so.${tare_so_version},--disable-new-dtags")
endfunction()

# For the tests and the tool `tare`, which call private functions.
tare_static(tare_inside ${tare_objects})
# What the MNIST example needs on a CPU. It is most people's first build, and takes little over half as long.
list(FILTER tare_objects EXCLUDE REGEX "_(extras|models|onnx)$")
tare_static(tare_slim ${tare_objects})
set(CMAKE_BUILD_RPATH $ORIGIN/../lib)  # Where they find the back ends.
