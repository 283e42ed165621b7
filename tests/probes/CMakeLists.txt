# Each probe asks NVIDIA's libraries directly about something that their documentation leaves open. It needs a
# real GPU, and a failure means that an assumption is wrong.
find_library(TARE_NCCL_LIBRARY NAMES nccl libnccl.so.2 HINTS ${CUDAToolkit_LIBRARY_DIR})

add_library(tare_probe OBJECT probe.cpp)
target_include_directories(tare_probe PUBLIC ..)
target_include_directories(tare_probe SYSTEM PUBLIC ${TARE_CUDNN_INCLUDE_DIR})
target_link_libraries(tare_probe PUBLIC GTest::gtest CUDA::cudart)

# probe(<name> <libraries>...): a program each, so that a library that is missing stops only its own.
function(probe name)
  add_executable(probe_${name} ${name}.cpp)
  target_link_libraries(probe_${name} PRIVATE tare_probe ${ARGN})
  tare_test(gpu.probe.${name} probe_${name} ENV TARE_CUDA_BACKEND=)
endfunction()

probe(convolution ${TARE_CUDNN_LIBRARY})
probe(rnn ${TARE_CUDNN_LIBRARY})
probe(cublas CUDA::cublas CUDA::cublasLt)
if(TARE_NCCL_LIBRARY)
  probe(nccl ${TARE_NCCL_LIBRARY} tare_open tare_core_headers)
  target_include_directories(probe_nccl SYSTEM PRIVATE ${TARE_NCCL_INCLUDE_DIR})
endif()
