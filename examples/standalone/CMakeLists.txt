# A project of your own. Copy this folder anywhere, and configure it with -DCMAKE_PREFIX_PATH=<where Tare is
# installed>, or with -DTARE_REPOSITORY=<its git URL> to build Tare along with it.
cmake_minimum_required(VERSION 3.25)
project(Standalone LANGUAGES CXX)

if(TARE_REPOSITORY)
  include(FetchContent)
  FetchContent_Declare(Tare GIT_REPOSITORY ${TARE_REPOSITORY} GIT_TAG main)
  FetchContent_MakeAvailable(Tare)
else()
  find_package(Tare 0.1 REQUIRED)
endif()

add_executable(first_program first_program.cpp)
target_link_libraries(first_program PRIVATE tare::tare)

include(CheckLanguage)
check_language(CUDA)
if(CMAKE_CUDA_COMPILER)
  if(NOT CMAKE_CUDA_ARCHITECTURES)
    set(CMAKE_CUDA_ARCHITECTURES 75)  # With PTX, so it runs on any later GPU too.
  endif()
  set(CMAKE_CUDA_RUNTIME_LIBRARY Shared)  # The one that Tare's back end uses.
  enable_language(CUDA)
  set(cuda_kernel custom_op.cu)
endif()

add_executable(custom_op custom_op.cpp ${cuda_kernel})
target_link_libraries(custom_op PRIVATE tare::tare)
