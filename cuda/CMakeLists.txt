# A library of its own, which libtare loads only where there is a driver. It never links libcuda, or it could not be
# loaded to say that the driver is missing.
add_library(tare_cuda_headers INTERFACE)
target_include_directories(tare_cuda_headers INTERFACE src)
target_include_directories(tare_cuda_headers SYSTEM INTERFACE ${CUDAToolkit_INCLUDE_DIRS} ${TARE_CUDNN_INCLUDE_DIR}
                           ${TARE_NCCL_INCLUDE_DIR})
target_link_libraries(tare_cuda_headers INTERFACE tare_ops_headers)

# The headers that every generated kernel starts with, as one string.
set(prelude "")
foreach(header cuda/src/fused/prelude.cuh cuda/src/fused/halves.cuh cuda/src/fused/runs.cuh
               cuda/src/fused/lanes.cuh cuda/src/fused/grids.cuh ops/src/elementwise/convert.h ops/src/elementwise/functions.h)
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/${header})
  file(READ ${PROJECT_SOURCE_DIR}/${header} content)
  string(REPLACE "#pragma once" "" content "${content}")
  string(APPEND prelude "${content}")
endforeach()
file(CONFIGURE OUTPUT generated/fused_prelude.h @ONLY
     CONTENT "inline constexpr const char* fused_prelude = R\"prelude(@prelude@)prelude\";\n")

file(GLOB_RECURSE host_sources CONFIGURE_DEPENDS src/*.cpp)
add_library(tare_cuda_host OBJECT ${host_sources})
target_link_libraries(tare_cuda_host PUBLIC tare_cuda_headers)
target_include_directories(tare_cuda_host PRIVATE ${CMAKE_CURRENT_BINARY_DIR}/generated)
# Plans on disk are keyed by the code that describes them to cuDNN, and chooses among them.
set(planning "")
foreach(name attention_plan batch_norm_plan convolution_plan cudnn_plan)
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS src/libraries/${name}.cpp)
  file(SHA1 ${CMAKE_CURRENT_SOURCE_DIR}/src/libraries/${name}.cpp digest)
  string(APPEND planning ${digest})
endforeach()
set_source_files_properties(src/libraries/cudnn_handle.cpp PROPERTIES
                            COMPILE_DEFINITIONS TARE_PLANNING_DIGEST="${planning}")
if(TARE_COVERAGE)
  # Replicas run the same lines at once, and counts that lose updates come out negative. Atomic counters are
  # slow, so the standard library gets none, and -O1 inlines the smallest functions before it counts.
  set(counting --coverage -fprofile-update=atomic -fprofile-exclude-files=^/usr/include/ -O1)
  target_compile_options(tare_cuda_headers INTERFACE "$<$<COMPILE_LANGUAGE:CXX>:${counting}>")
  target_link_options(tare_cuda_headers INTERFACE --coverage)
endif()

file(GLOB_RECURSE kernel_sources CONFIGURE_DEPENDS src/*.cu)
add_library(tare_cuda MODULE ${kernel_sources})
target_link_libraries(tare_cuda PRIVATE tare_cuda_host CUDA::cudart CUDA::cublas CUDA::cublasLt CUDA::cufft
                      ${TARE_CUDNN_LIBRARY} ${TARE_NVRTC_LIBRARY} ${CMAKE_DL_LIBS})
# As in generated kernels, so that fusion changes no bit.
set_source_files_properties(src/kernels/elementwise.cu PROPERTIES COMPILE_OPTIONS --fmad=false)
tare_back_end(tare_cuda)
# 1835 says that the device pass ignores the tls_model of a host variable.
target_compile_options(tare_cuda PRIVATE --diag-suppress=1835 -Xcompiler=-Wall,-Wextra -Xptxas=--warn-on-spills
                       "$<$<BOOL:${TARE_WERROR}>:--Werror=all-warnings;-Xptxas=--warning-as-error>")
