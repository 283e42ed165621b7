# Proof that the simulated device finds faults. Each entry builds the back end with one line changed, runs tests
# that otherwise pass, and passes only if they now fail in the way it names.
# Only ./run test --full builds and runs them.
add_custom_target(planted_faults)
function(planted_fault name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "IN;REPLACE;WITH;PROGRAM;TESTS;EXPECT" "ENV")
  set(original ${PROJECT_SOURCE_DIR}/cuda/src/${arg_IN})
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${original})
  file(READ ${original} source)
  string(REPLACE "${arg_REPLACE}" "${arg_WITH}" faulty "${source}")
  if(faulty STREQUAL source)
    message(FATAL_ERROR "Cannot plant ${name}: ${arg_IN} no longer has '${arg_REPLACE}'")
  endif()
  file(CONFIGURE OUTPUT ${name}.cpp CONTENT "@faulty@" @ONLY)

  simulated_backend(planted_${name} ${CMAKE_CURRENT_BINARY_DIR}/${name}.cpp
                    "$<FILTER:${backend_objects},EXCLUDE,/${arg_IN}.o$>")
  target_compile_options(planted_${name} PRIVATE -w)
  set_target_properties(planted_${name} PROPERTIES EXCLUDE_FROM_ALL ON)
  add_dependencies(planted_faults planted_${name})
  tare_test(planted.${name} ${arg_PROGRAM} --gpu --gtest_filter=${arg_TESTS}
            ENV TARE_CUDA_BACKEND=$<TARGET_FILE:planted_${name}> ${arg_ENV})
  set_tests_properties(planted.${name} PROPERTIES PASS_REGULAR_EXPRESSION "${arg_EXPECT}")
endfunction()

set(wrong_values "expected.*FAILED TEST")

planted_fault(missing_barrier IN kernels/normalize.cu
  REPLACE "of_thread[thread] = sums;\n    __syncthreads();" WITH "of_thread[thread] = sums;"
  PROGRAM ops_tests TESTS Normalize.layer_norm* EXPECT ${wrong_values})
planted_fault(overrun IN kernels/pool.cu
  REPLACE "index < p.tasks" WITH "index <= p.tasks"
  PROGRAM ops_tests TESTS Pooling.* ENV TARE_CUDA_VMM=0
  EXPECT "outside an(y)? allocation|AddressSanitizer: use-after-poison")
planted_fault(swapped_leading_dimension IN libraries/cublas.cpp
  REPLACE "narrow(p.b.leading)" WITH "narrow(p.a.leading)"
  PROGRAM ops_tests TESTS Matmul.* EXPECT "CUBLAS_STATUS_INVALID_VALUE")
planted_fault(wrong_stride IN libraries/cudnn_plan.cpp
  REPLACE "1, s[2] * s[3], s[3]}" WITH "1, s[3], s[1] * s[3]}"
  PROGRAM ops_tests TESTS Convolution.*valid* EXPECT ${wrong_values})
set_target_properties(planted_wrong_stride PROPERTIES EXCLUDE_FROM_ALL OFF)  # The test of `tare doctor` needs it.
planted_fault(missing_stream_wait IN device/stream.cpp
  REPLACE "check(cudaStreamWaitEvent(" WITH "if (false) check(cudaStreamWaitEvent("
  PROGRAM cuda_tests TESTS Streams.ASideStreamSees* EXPECT ${wrong_values})
planted_fault(block_reused_too_early IN device/stream.cpp
  REPLACE "return result == cudaSuccess" WITH "return true"
  PROGRAM cuda_tests TESTS Streams.ABlockIsNotReused* EXPECT ${wrong_values})
planted_fault(host_read_of_device_memory IN device/status_words.cpp
  REPLACE "StatusWord status{}" WITH "StatusWord status = *own(); if (status.site == 1) return status"
  PROGRAM core_tests TESTS Tensor.* EXPECT "the host touched memory of device 0")
