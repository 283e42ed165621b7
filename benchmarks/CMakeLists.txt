add_library(tare_workloads STATIC workloads.cpp)
target_include_directories(tare_workloads PUBLIC .)
target_link_libraries(tare_workloads PUBLIC tare::tare)

tare_program(bench bench.cpp)
target_link_libraries(bench PRIVATE tare_cli tare_workloads)

tare_program(bench_recording recording.cpp)
target_link_libraries(bench_recording PRIVATE tare_cli)
