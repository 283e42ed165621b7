set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/simulated)

# simulated(<name> <program> [<argument>...] [ENV <variable=value>...])
function(simulated name program)
  cmake_parse_arguments(PARSE_ARGV 2 arg "" "" "ENV")
  tare_test(simulated.${name} ${program} --gpu ${arg_UNPARSED_ARGUMENTS}
            ENV TARE_CUDA_BACKEND=$<TARGET_FILE:tare_cuda_simulated> ${arg_ENV})
endfunction()

foreach(suite core compile data nn pytorch threads)
  simulated(${suite} ${suite}_tests)
endforeach()
foreach(suite memory distributed models onnx ranks runs scenarios)
  simulated(${suite} ${suite}_tests ENV TARE_SIMULATED_DEVICES=8)
endforeach()

# With one allocation for each tensor, every tensor has guards around it.
set(guarded TARE_CUDA_VMM=0 TARE_SIMULATED_DEVICES=1)
simulated(ops ops_tests ENV ${guarded})
foreach(order forward reverse)
  # These are the kernels whose threads work together.
  simulated(ops.${order} ops_tests --gtest_filter=Softmax.*:Normalize.*:Attention.mask*:Attention.wide*:Assembly.transposed*:Reduce.*:Indexing.*:Sort.*
            ENV TARE_SIMULATED_DEVICES=1 TARE_SIMULATED_ORDER=${order})
endforeach()
simulated(ops.own_attention ops_tests --gtest_filter=Attention.causal_*:Attention.grouped ENV ${guarded} TARE_CUDNN_ATTENTION=0)
simulated(ops.index64 ops_tests --gtest_filter=Indexing.*:Pooling.*:Reduce.sum*:Normalize.batch_norm_3*:Assembly.*
          ENV ${guarded} TARE_CUDA_INDEX32=0)
simulated(ops.turing ops_tests --gtest_filter=Convolution.*:Matmul.* ENV TARE_SIMULATED_CAPABILITY=75 TARE_SIMULATED_VMM=0)
simulated(nn.turing nn_tests --gtest_filter=Precision.AStepIs*:PlannedPrecision.* ENV TARE_SIMULATED_CAPABILITY=75)
simulated(full_size workloads_tests ENV TARE_SIMULATED_COMPUTE=0)

# These tests look into the simulated device, or make it fail.
file(GLOB sources CONFIGURE_DEPENDS *_test.cpp)
add_executable(cuda_tests ${sources})
tare_unity(cuda_tests 12)
target_link_libraries(cuda_tests PRIVATE tare_test_support tare_simulator)
simulated(cuda cuda_tests ENV NVTX_INJECTION64_PATH=$<TARGET_FILE:tare_simulator>)

add_executable(stalled_gpu stalled_gpu.cpp)
target_link_libraries(stalled_gpu PRIVATE tare::tare tare_simulator)

add_executable(hot_chains hot_chains.cpp)
target_link_libraries(hot_chains PRIVATE tare::tare)

add_executable(counts counts.cpp)
target_include_directories(counts PRIVATE ..)
target_link_libraries(counts PRIVATE tare_workloads tare::tare tare_simulator fmt::fmt)

# The real cuDNN plans for a described card. It leaks when it does.
set(planning "$<FILTER:$<TARGET_OBJECTS:tare_cuda_host>,INCLUDE,/(.*_plan|cudnn_descriptor).cpp.o$>")
set(offline TARE_DEVICE=cpu ASAN_OPTIONS=detect_leaks=0 TARE_CARD=${CMAKE_CURRENT_SOURCE_DIR}/h100.json)

add_executable(offline_plans offline_plans.cpp ${planning})
target_link_libraries(offline_plans PRIVATE tare_test_support ops_cases nn_cases scenarios_cases workloads_cases
                      tare_cuda_headers ${TARE_CUDNN_LIBRARY})
tare_test(cudnn.offline_plans offline_plans ENV ${offline} TARE_CUDNN_JIT=0)

# Every other function of the driver fails as in NVIDIA's own stub.
find_file(TARE_CUDA_H cuda.h PATHS ${CUDAToolkit_INCLUDE_DIRS} NO_DEFAULT_PATH REQUIRED)
file(READ ${TARE_CUDA_H} header)
string(REGEX MATCHALL "[ \n]cu[A-Z][A-Za-z0-9_]+" failing "${header}")
list(TRANSFORM failing STRIP)
list(REMOVE_DUPLICATES failing)
list(TRANSFORM failing REPLACE ".+" "extern \"C\" [[gnu::weak]] int \\0() { return 34@end@ }")
list(JOIN failing "\n" failing)
string(REPLACE "@end@" ";" failing "${failing}")
file(CONFIGURE OUTPUT failing_driver.cpp CONTENT "@failing@\n" @ONLY)
add_library(driver_stub SHARED driver_stub.cpp ${CMAKE_CURRENT_BINARY_DIR}/failing_driver.cpp)
set_target_properties(driver_stub PROPERTIES OUTPUT_NAME cuda SOVERSION 1
                      LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/simulated/driver_stub)
add_executable(offline_engines offline_engines.cpp ${planning})
target_link_libraries(offline_engines PRIVATE tare_test_support tare_workloads tare_cuda_headers ${TARE_CUDNN_LIBRARY}
                      -Wl,--push-state,--no-as-needed driver_stub -Wl,--pop-state)
tare_test(cudnn.offline_engines offline_engines ENV ${offline})

set_source_files_properties(${PROJECT_SOURCE_DIR}/examples/standalone/custom_op.cu PROPERTIES LANGUAGE CXX)
add_executable(custom_op_simulated ${PROJECT_SOURCE_DIR}/examples/standalone/custom_op.cpp ${PROJECT_SOURCE_DIR}/examples/standalone/custom_op.cu)
target_link_libraries(custom_op_simulated PRIVATE tare_simulated_kernels tare::tare)
