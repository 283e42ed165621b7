tare_program(bench bench.cpp workloads.cpp)
target_link_libraries(bench PRIVATE tare_cli)
