find_package(GTest REQUIRED)
find_package(Python3 COMPONENTS Interpreter)

# Tests take longer to optimise than to run.
add_compile_options(${tare_light_optimisation})
# They make many calls only to see them throw.
add_compile_options(-Wno-unused-result)

add_library(tare_test_support OBJECT support/main.cpp support/expect.cpp support/files.cpp)
tare_unity(tare_test_support)
target_include_directories(tare_test_support PUBLIC .)
target_link_libraries(tare_test_support PUBLIC tare_inside tare_nn_headers GTest::gtest Threads::Threads ZLIB::ZLIB)

# tare_test(<name> <command>... [ENV <variable=value>...]). A command that exits with 77 is reported as skipped.
function(tare_test name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "" "ENV")
  add_test(NAME ${name} COMMAND ${arg_UNPARSED_ARGUMENTS})
  set_tests_properties(${name} PROPERTIES ENVIRONMENT "TARE_KERNEL_CACHE=off;${arg_ENV}" SKIP_RETURN_CODE 77 TIMEOUT 1200)
endfunction()

# Each test program contains the library, so the GPU bundle carries this one instead of a program for each suite.
add_executable(all_suites)
target_link_libraries(all_suites PRIVATE tare_test_support)

# tare_suite(<folder>): the program <last part of the folder>_tests. Its tests use the default device.
function(tare_suite folder)
  cmake_path(GET folder FILENAME name)
  file(GLOB sources CONFIGURE_DEPENDS ${folder}/*.cpp)
  add_library(${name}_cases OBJECT ${sources})
  tare_unity(${name}_cases 12)
  target_link_libraries(${name}_cases PUBLIC tare_test_support)
  add_executable(${name}_tests)
  target_link_libraries(${name}_tests PRIVATE ${name}_cases tare_test_support)
  target_link_libraries(all_suites PRIVATE ${name}_cases)
  tare_test(cpu.${name} ${name}_tests ENV TARE_DEVICE=cpu)
  tare_test(gpu.${name} ${name}_tests --gpu ENV TARE_CUDA_BACKEND=)
endfunction()

# A folder for each module, and then those that cut across them.
foreach(folder core ops compile data nn nn/memory nn/runs distributed distributed/ranks models onnx
               pytorch threads scenarios workloads)
  tare_suite(${folder})
endforeach()
target_compile_definitions(data_cases PRIVATE TARE_SOURCE_DIR="${PROJECT_SOURCE_DIR}")
target_compile_definitions(runs_cases PRIVATE TARE_SOURCE_DIR="${PROJECT_SOURCE_DIR}")
target_compile_definitions(onnx_cases PRIVATE TARE_SOURCE_DIR="${PROJECT_SOURCE_DIR}")
target_link_libraries(core_cases PUBLIC tare_dlpack)
target_link_libraries(onnx_cases PUBLIC tare_onnx_headers tare_protozero)
target_include_directories(onnx_cases PRIVATE ${PROJECT_SOURCE_DIR}/examples)
target_link_libraries(distributed_cases PUBLIC tare_distributed_headers)
target_link_libraries(scenarios_cases PUBLIC nlohmann_json::nlohmann_json)
target_link_libraries(models_cases PUBLIC nlohmann_json::nlohmann_json)
target_link_libraries(workloads_cases PUBLIC tare_workloads)
target_link_libraries(data_cases PUBLIC JPEG::JPEG PkgConfig::tare_audio)  # To make their files.
include(pytorch/embed_fixtures.cmake)
# The best processors would otherwise never run the kernels that most users get.
foreach(suite ops compile nn)
  tare_test(cpu.${suite}.avx2 ${suite}_tests ENV TARE_DEVICE=cpu TARE_SIMD=avx2 ONEDNN_MAX_CPU_ISA=AVX2)
endforeach()
tare_test(cpu.ops.avx512 ops_tests --gtest_filter=Products.*:Matmul.* ENV TARE_DEVICE=cpu TARE_SIMD=avx512)

# No tests of ctest's, since their other halves need PyTorch. ./run test --full runs them.
tare_program(pytorch_exchange pytorch/exchange/exchange.cpp)
target_include_directories(pytorch_exchange PRIVATE ${PROJECT_SOURCE_DIR}/benchmarks)
tare_program(onnx_exchange onnxruntime/exchange.cpp)
target_include_directories(onnx_exchange PRIVATE . ${PROJECT_SOURCE_DIR}/examples)
tare_program(transformers_exchange transformers/exchange.cpp)

if(TARE_HAS_CUDA)
  add_subdirectory(simulator)
  add_subdirectory(cuda)
  add_subdirectory(probes)
else()
  tare_test(simulated sh -c "echo 'The simulated GPU needs the headers of CUDA and cuDNN.' && exit 77")
endif()

tare_program(long_run programs/long_run.cpp)
tare_program(limits programs/limits.cpp)
tare_program(job_run programs/job_run.cpp)
tare_program(hub_file programs/hub_file.cpp)
if(TARGET tare_mpi)
  add_dependencies(ranks_tests tare_mpi)
  set(MPI_CXX_SKIP_MPICXX ON)
  find_package(MPI REQUIRED COMPONENTS CXX)
  tare_program(own_mpi programs/own_mpi.cpp)
  target_link_libraries(own_mpi PRIVATE MPI::MPI_CXX)
endif()
tare_program(soak programs/soak.cpp)
target_include_directories(soak PRIVATE .)
tare_test(programs.soak soak 0 ${CMAKE_CURRENT_BINARY_DIR}/soak ENV TARE_DEVICE=cpu)
tare_program(odd_names programs/odd_names.cpp)
if(Python3_FOUND)
  file(GLOB scripts CONFIGURE_DEPENDS programs/test_*.py)
  foreach(script ${scripts})
    string(REGEX REPLACE ".*/test_(.*)\\.py" "\\1" name ${script})
    tare_test(programs.${name} ${Python3_EXECUTABLE} -B ${script} ENV TARE_BUILD=${PROJECT_BINARY_DIR} TARE_DEVICE=cpu)
  endforeach()
  # Ranks wait for one another by spinning, which is slow beside other tests.
  set_tests_properties(programs.job PROPERTIES RUN_SERIAL ON)
endif()
