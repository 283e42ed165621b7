add_library(tare_workloads STATIC workloads.cpp)
target_include_directories(tare_workloads PUBLIC .)
target_include_directories(tare_workloads PUBLIC ${tare_include_folders})  # Tests link another libtare.

tare_program(bench bench.cpp)
target_link_libraries(bench PRIVATE tare_cli tare_workloads)

tare_program(kernels kernels.cpp)
target_link_libraries(kernels PRIVATE tare_cli)

tare_program(toolbox toolbox.cpp)
target_link_libraries(toolbox PRIVATE tare_cli)

tare_program(bench_onnx onnx.cpp)
target_link_libraries(bench_onnx PRIVATE tare_cli)

tare_program(scaling scaling.cpp)
target_link_libraries(scaling PRIVATE tare_cli tare_workloads)

tare_program(sharding sharding.cpp)
target_link_libraries(sharding PRIVATE tare_cli nlohmann_json::nlohmann_json)

tare_program(fitting fitting.cpp)
target_link_libraries(fitting PRIVATE tare_cli tare_workloads)

tare_program(growth growth.cpp)
target_link_libraries(growth PRIVATE tare_cli)

tare_program(checks checks.cpp)
target_link_libraries(checks PRIVATE tare_cli tare_workloads)

tare_program(bench_recording recording.cpp)
target_link_libraries(bench_recording PRIVATE tare_cli)

tare_program(loading loading.cpp loading_files.cpp)
target_link_libraries(loading PRIVATE tare_cli)

tare_program(inputs inputs.cpp)
target_include_directories(inputs PRIVATE ${PROJECT_SOURCE_DIR}/examples)
target_link_libraries(inputs PRIVATE tare_cli)
