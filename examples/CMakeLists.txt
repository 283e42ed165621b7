tare_program(mnist mnist/mnist.cpp mnist/find_data.cpp)
target_link_libraries(mnist PRIVATE tare_cli)
configure_file(mnist/download-mnist ${CMAKE_RUNTIME_OUTPUT_DIRECTORY}/download-mnist COPYONLY)

tare_program(first_program first_program.cpp)

file(GLOB sources CONFIGURE_DEPENDS seq2seq/*.cpp)
tare_program(seq2seq ${sources})
target_link_libraries(seq2seq PRIVATE tare_cli)

tare_program(custom_layer custom_layer.cpp)
tare_program(custom_op custom_op.cpp)
if(TARE_HAS_CUDA)
  target_sources(custom_op PRIVATE custom_op.cu)
endif()

tare_program(inference inference.cpp)
target_link_libraries(inference PRIVATE Threads::Threads)
