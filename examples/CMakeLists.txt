tare_program(mnist mnist/mnist.cpp mnist/find_data.cpp)
target_link_libraries(mnist PRIVATE tare_cli)
configure_file(mnist/download-mnist ${CMAKE_RUNTIME_OUTPUT_DIRECTORY}/download-mnist COPYONLY)

tare_program(first_program first_program.cpp)
