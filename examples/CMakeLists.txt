tare_program(mnist mnist/mnist.cpp mnist/find_data.cpp)
target_link_libraries(mnist PRIVATE tare_cli)
# The same program for a first `./run mnist`. It cannot load a back end.
add_executable(mnist_slim mnist/mnist.cpp mnist/find_data.cpp)
target_link_libraries(mnist_slim PRIVATE tare_cli tare_slim)
target_compile_definitions(mnist_slim PRIVATE TARE_SLIM)
tare_unity(mnist_slim)
target_compile_options(mnist_slim PRIVATE ${tare_light_optimisation})
configure_file(mnist/download-mnist ${CMAKE_RUNTIME_OUTPUT_DIRECTORY}/download-mnist COPYONLY)

tare_program(first_program standalone/first_program.cpp)

foreach(name seq2seq speech detect)
  file(GLOB sources CONFIGURE_DEPENDS ${name}/*.cpp)
  tare_program(${name} ${sources})
  target_link_libraries(${name} PRIVATE tare_cli)
endforeach()

foreach(name regression language_model search)
  tare_program(${name} ${name}.cpp)
  target_link_libraries(${name} PRIVATE tare_cli)
endforeach()

foreach(name autoencoder custom_layer gan multi_gpu transformer)
  tare_program(${name} ${name}.cpp)
endforeach()

tare_program(custom_op standalone/custom_op.cpp)
if(TARE_HAS_CUDA)
  target_sources(custom_op PRIVATE standalone/custom_op.cu)
endif()

tare_program(inference inference.cpp)
target_link_libraries(inference PRIVATE Threads::Threads)

tare_program(audio audio.cpp)
target_link_libraries(audio PRIVATE tare_cli)

tare_program(finetune finetune.cpp)
target_include_directories(finetune PRIVATE ${PROJECT_SOURCE_DIR}/benchmarks)
target_link_libraries(finetune PRIVATE tare_cli)

foreach(name csv fine-tuning several-gpus)
  tare_program(tutorial-${name} tutorials/${name}.cpp)
endforeach()
