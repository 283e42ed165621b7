# Nothing simulated goes to bin/ or lib/, from which Tare is installed and bundled.
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/simulated)
set(CMAKE_LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/simulated)

file(GLOB sources CONFIGURE_DEPENDS runtime/*.cpp kernels/*.cpp libraries/*.cpp nccl/*.cpp)
add_library(tare_simulator SHARED ${sources})
tare_unity(tare_simulator 12)
target_include_directories(tare_simulator PUBLIC ..)
target_include_directories(tare_simulator SYSTEM PUBLIC ${CUDAToolkit_INCLUDE_DIRS} ${TARE_CUDNN_INCLUDE_DIR}
                           ${TARE_NCCL_INCLUDE_DIR})
target_compile_options(tare_simulator PRIVATE $<$<CONFIG:Release>:-O2>)

set(compile "${CMAKE_CXX_COMPILER} -O1 -mf16c")
if(TARE_SANITIZE)
  string(APPEND compile " -fsanitize=${TARE_SANITIZE} -fno-sanitize-recover=all")
endif()
target_compile_definitions(tare_simulator PRIVATE
  TARE_NVRTC="${TARE_NVRTC_LIBRARY}" TARE_COMPILE="${compile}" TARE_GENERATED_FOLDER="${PROJECT_BINARY_DIR}/simulated/kernels"
  TARE_GENERATED_H="${CMAKE_CURRENT_SOURCE_DIR}/kernels/generated.h" TARE_BUILTINS_H="${CMAKE_CURRENT_SOURCE_DIR}/kernels/builtins.h")

# What it takes to compile a kernel as C++.
add_library(tare_simulated_kernels INTERFACE)
target_include_directories(tare_simulated_kernels BEFORE INTERFACE include)
target_compile_options(tare_simulated_kernels INTERFACE -ffp-contract=off -fno-strict-aliasing -Wno-unknown-pragmas)
target_link_libraries(tare_simulated_kernels INTERFACE tare_simulator)

file(GLOB_RECURSE kernel_sources CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/cuda/src/*.cu)
set_source_files_properties(${kernel_sources} PROPERTIES LANGUAGE CXX)
add_library(tare_cuda_kernels OBJECT ${kernel_sources})
target_link_libraries(tare_cuda_kernels PRIVATE tare_simulated_kernels tare_cuda_headers)

# simulated_backend(<name> <sources or objects>...): a library for TARE_CUDA_BACKEND to name.
function(simulated_backend name)
  add_library(${name} MODULE ${ARGN})
  target_link_libraries(${name} PRIVATE tare_simulated_kernels tare_cuda_headers "$<LINK_ONLY:tare>")
endfunction()

set(backend_objects $<TARGET_OBJECTS:tare_cuda_host> $<TARGET_OBJECTS:tare_cuda_kernels>)
simulated_backend(tare_cuda_simulated ${backend_objects})

file(GLOB sources CONFIGURE_DEPENDS tests/*.cpp)
add_executable(simulator_tests ${sources})
tare_unity(simulator_tests 12)
target_link_libraries(simulator_tests PRIVATE tare_simulated_kernels GTest::gtest_main)
tare_test(simulator simulator_tests)

include(planted_faults.cmake)
