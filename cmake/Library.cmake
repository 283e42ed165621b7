# Joins the modules into libtare, which users know as tare::tare.
include(GNUInstallDirs)

list(TRANSFORM tare_modules REPLACE "(.+)" "${PROJECT_SOURCE_DIR}/\\1/include" OUTPUT_VARIABLE tare_include_folders)
list(APPEND tare_include_folders ${PROJECT_SOURCE_DIR}/include)
list(FILTER tare_include_folders EXCLUDE REGEX "/(parallel|io)/include$")  # All their headers are private.
list(TRANSFORM tare_modules PREPEND tare_ OUTPUT_VARIABLE tare_objects)
list(APPEND tare_objects tare_ops_avx512)  # It must be last. See ops/src/simd/target.h.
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

# The tests and the tool `tare` call private functions, so they link tare_inside and contain the library. Such a
# program takes the library's name, and a back end that it loads then finds all that it needs there. The archive
# comes first, so that the library is initialised before the program.
add_library(tare_archive STATIC EXCLUDE_FROM_ALL)
target_link_libraries(tare_archive PRIVATE ${tare_objects})
add_library(tare_inside INTERFACE)
target_include_directories(tare_inside INTERFACE ${tare_include_folders})
target_link_libraries(tare_inside INTERFACE tare_archive)
target_link_options(tare_inside INTERFACE
  "LINKER:--whole-archive,$<TARGET_FILE:tare_archive>,--no-whole-archive"
  "LINKER:--export-dynamic,-soname=libtare.so.${tare_so_version},--disable-new-dtags")
set(CMAKE_BUILD_RPATH $ORIGIN/../lib)  # Where they find the back ends.
