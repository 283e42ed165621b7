# Joins the modules into libtare, which users know as tare::tare.
include(GNUInstallDirs)
include(${CMAKE_CURRENT_LIST_DIR}/Exports.cmake)

list(TRANSFORM tare_modules REPLACE "(.+)" "${PROJECT_SOURCE_DIR}/\\1/include" OUTPUT_VARIABLE tare_include_folders)
list(APPEND tare_include_folders ${PROJECT_SOURCE_DIR}/include)

function(tare_library target)
  add_library(${target} SHARED)
  list(TRANSFORM tare_modules PREPEND tare_ OUTPUT_VARIABLE objects)
  target_link_libraries(${target} PRIVATE ${objects})
  target_include_directories(${target} INTERFACE "$<BUILD_INTERFACE:${tare_include_folders}>"
                             $<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}>)
  target_compile_features(${target} PUBLIC cxx_std_20)
  # That feature does not reach the user's CUDA files.
  target_compile_options(${target} INTERFACE
    "$<$<AND:$<COMPILE_LANGUAGE:CUDA>,$<NOT:$<BOOL:$<TARGET_PROPERTY:CUDA_STANDARD>>>>:-std=c++20>")
  target_link_options(${target} PRIVATE LINKER:-Bsymbolic-functions)
  # Compatibility is of source, so each minor version is another library to the linker.
  set_target_properties(${target} PROPERTIES OUTPUT_NAME tare SOVERSION ${PROJECT_VERSION_MAJOR}.${PROJECT_VERSION_MINOR})
endfunction()

tare_library(tare)
tare_limit_exports(tare "${tare_include_folders}" "local: *")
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

if(TARE_TESTS OR TARE_FUZZ)
  # The same objects under the same name, with nothing hidden, for the suites.
  tare_library(tare_open)
  tare_limit_exports(tare_open "${tare_include_folders}" "*")
  set_target_properties(tare_open PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/open)
  file(MAKE_DIRECTORY ${PROJECT_BINARY_DIR}/open)
  foreach(back_end cuda mpi)
    file(CREATE_LINK ../lib/libtare_${back_end}.so ${PROJECT_BINARY_DIR}/open/libtare_${back_end}.so SYMBOLIC)
  endforeach()
endif()
