find_package(GTest REQUIRED)
find_package(Python3 COMPONENTS Interpreter)

# Tests take longer to optimise than to run.
add_compile_options($<$<CONFIG:Release>:-O1>)

add_library(tare_test_support OBJECT support/main.cpp support/expect.cpp support/files.cpp)
target_include_directories(tare_test_support PUBLIC .)
target_link_libraries(tare_test_support PUBLIC tare::tare tare_nn_headers GTest::gtest Threads::Threads ZLIB::ZLIB)

# tare_test(<name> <command>... [ENV <variable=value>...]). A command that exits with 77 is reported as skipped.
function(tare_test name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "" "ENV")
  add_test(NAME ${name} COMMAND ${arg_UNPARSED_ARGUMENTS})
  set_tests_properties(${name} PROPERTIES ENVIRONMENT "${arg_ENV}" SKIP_RETURN_CODE 77 TIMEOUT 1200)
endfunction()

# Each folder is a program whose tests use the default device. It runs once for each kind of device.
foreach(suite core ops data nn scenarios)
  file(GLOB sources CONFIGURE_DEPENDS ${suite}/*.cpp)
  tare_program(${suite}_tests ${sources})
  target_link_libraries(${suite}_tests PRIVATE tare_test_support)
  tare_test(cpu.${suite} ${suite}_tests ENV TARE_DEVICE=cpu)
  if(NOT suite STREQUAL data)
    tare_test(gpu.${suite} ${suite}_tests --gpu)
  endif()
endforeach()

if(TARE_PROGRAMS AND Python3_FOUND)
  file(GLOB scripts CONFIGURE_DEPENDS programs/test_*.py)
  foreach(script ${scripts})
    string(REGEX REPLACE ".*/test_(.*)\\.py" "\\1" name ${script})
    tare_test(programs.${name} ${Python3_EXECUTABLE} -B ${script} ENV TARE_BUILD=${PROJECT_BINARY_DIR} TARE_DEVICE=cpu)
  endforeach()
endif()
