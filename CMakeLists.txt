cmake_minimum_required(VERSION 3.25)
project(Tare VERSION 0.1.0 DESCRIPTION "A C++20 deep-learning framework for CUDA GPUs and CPUs" LANGUAGES CXX)

option(TARE_CUDA "Build the CUDA back end if nvcc is found" ON)
option(TARE_TESTS "Build the tests" ${PROJECT_IS_TOP_LEVEL})
option(TARE_PROGRAMS "Build the examples, benchmarks and tools" ${PROJECT_IS_TOP_LEVEL})
option(TARE_WERROR "Treat compiler warnings as errors; the environment gives the default" $ENV{TARE_WERROR})
option(TARE_COVERAGE "Count the lines of cuda/ that run on the simulated device" OFF)
set(TARE_SANITIZE "" CACHE STRING "What to pass to -fsanitize=, such as address,undefined")

include(cmake/Toolchain.cmake)
include(cmake/Dependencies.cmake)
include(cmake/Modules.cmake)

add_library(tare SHARED)
add_library(tare::tare ALIAS tare)
target_include_directories(tare PUBLIC include)
target_compile_features(tare PUBLIC cxx_std_20)
target_link_options(tare PRIVATE -Wl,-Bsymbolic-functions)

add_subdirectory(core)
add_subdirectory(ops)
add_subdirectory(data)
add_subdirectory(nn)

include(cmake/Cuda.cmake)
add_custom_target(back_ends)  # What libtare may load when it runs.
if(TARE_HAS_CUDA)
  add_subdirectory(cuda)
  add_dependencies(back_ends tare_cuda)
endif()

if(TARE_PROGRAMS OR TARE_TESTS)
  add_subdirectory(tools)
  add_subdirectory(examples)
  add_subdirectory(benchmarks)
endif()

if(TARE_TESTS)
  enable_testing()
  add_subdirectory(tests)
endif()
