# Sets TARE_HAS_CUDA, and finds what the CUDA back end needs.
set(TARE_HAS_CUDA OFF)
if(TARE_CUDA)
  find_program(CMAKE_CUDA_COMPILER nvcc HINTS ENV CUDA_HOME ENV CUDA_PATH PATHS /usr/local/cuda PATH_SUFFIXES bin)
endif()
if(NOT TARE_CUDA OR NOT CMAKE_CUDA_COMPILER)
  message(STATUS "Tare: building without the CUDA back end (TARE_CUDA is off, or nvcc was not found)")
  return()
endif()

if(NOT CMAKE_CUDA_ARCHITECTURES AND NOT DEFINED ENV{CUDAARCHS})
  # "native" fails without a GPU, so ask the driver.
  execute_process(COMMAND nvidia-smi --query-gpu=compute_cap --format=csv,noheader
                  OUTPUT_VARIABLE local RESULT_VARIABLE failed ERROR_QUIET)
  string(REGEX MATCHALL "[0-9]+\\.[0-9]" local "${local}")
  list(REMOVE_DUPLICATES local)
  string(REPLACE "." "" local "${local}")
  if(failed OR NOT local)
    set(local 90-real 75-virtual)
  endif()
  set(CMAKE_CUDA_ARCHITECTURES ${local})  # Not in the cache, where it would be a parent project's too.
endif()

set(CMAKE_CUDA_RUNTIME_LIBRARY Shared)
enable_language(CUDA)
# CMake 3.25.1 does not know that nvcc has C++20, and drops the flag in silence.
set(CMAKE_CUDA20_STANDARD_COMPILE_OPTION -std=c++20)
set(CMAKE_CUDA20_EXTENSION_COMPILE_OPTION -std=c++20)
set(CMAKE_CUDA_STANDARD 20)

find_package(CUDAToolkit 12.8 REQUIRED)
# Not CUDA::nvrtc, which would link libcuda too.
find_library(TARE_NVRTC_LIBRARY nvrtc HINTS ${CUDAToolkit_LIBRARY_DIR} REQUIRED)
find_path(TARE_CUDNN_INCLUDE_DIR cudnn_graph.h HINTS ${CUDAToolkit_INCLUDE_DIRS} ENV CUDNN_ROOT PATH_SUFFIXES include)
find_library(TARE_CUDNN_LIBRARY NAMES cudnn libcudnn.so.9 HINTS ${CUDAToolkit_LIBRARY_DIR} ENV CUDNN_ROOT PATH_SUFFIXES lib)
if(NOT TARE_CUDNN_INCLUDE_DIR OR NOT TARE_CUDNN_LIBRARY)
  message(FATAL_ERROR "Found nvcc but not cuDNN 9. Install it or set CUDNN_ROOT to its folder; "
                      "or build for the CPU alone with -DTARE_CUDA=OFF.")
endif()
# Only its header: the library is loaded when several GPUs are first used.
find_path(TARE_NCCL_INCLUDE_DIR nccl.h HINTS ${CUDAToolkit_INCLUDE_DIRS} ENV NCCL_ROOT PATH_SUFFIXES include)
if(NOT TARE_NCCL_INCLUDE_DIR)
  message(FATAL_ERROR "Found nvcc but not nccl.h. Install NCCL or set NCCL_ROOT to its folder; "
                      "or build for the CPU alone with -DTARE_CUDA=OFF.")
endif()
set(TARE_HAS_CUDA ON)
