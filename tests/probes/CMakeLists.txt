# What the GPU bundle needs beside the tests and the benchmarks. See docs/contributing/gpu-bundle.md.
set(planning "$<FILTER:$<TARGET_OBJECTS:tare_cuda_host>,INCLUDE,/(convolution_plan|cudnn_plan|cudnn_descriptor).cpp.o$>")

add_executable(probe_card card.cpp ${planning})
target_link_libraries(probe_card PRIVATE tare_inside tare_cuda_headers CUDA::cudart ${TARE_CUDNN_LIBRARY})
tare_test(gpu.probe.card probe_card)

# The timing of cuDNN's engines is linked twice, to NVIDIA's cuDNN and to the simulated one.
add_library(tare_engines OBJECT engines.cpp)
target_include_directories(tare_engines PRIVATE ..)
target_link_libraries(tare_engines PUBLIC tare_workloads tare_inside tare_cuda_headers fmt::fmt)

add_executable(probe_engines ${planning})
target_link_libraries(probe_engines PRIVATE tare_engines ${TARE_CUDNN_LIBRARY})
tare_test(gpu.probe.engines probe_engines mnist-cnn automatic ENV TARE_CUDA_BACKEND=)

add_executable(simulated_engines ${planning})
target_link_libraries(simulated_engines PRIVATE tare_engines tare_simulator)
set_target_properties(simulated_engines PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/simulated)
tare_test(simulated.probe.engines simulated_engines mnist-cnn automatic
          ENV TARE_CUDA_BACKEND=$<TARGET_FILE:tare_cuda_simulated> TARE_SIMULATED_COMPUTE=0 TARE_DISABLE=fuse)

add_library(pipe_transport MODULE pipe_transport.cpp)
target_link_libraries(pipe_transport PRIVATE tare_parallel_headers "$<LINK_ONLY:tare>")
set_target_properties(pipe_transport PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})
