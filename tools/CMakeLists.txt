# What the command-line programs share.
add_library(tare_cli STATIC cli/command_line.cpp cli/json_line.cpp)
target_include_directories(tare_cli PUBLIC . ${tare_include_folders})
target_link_libraries(tare_cli PUBLIC fmt::fmt PRIVATE CLI11::CLI11 nlohmann_json::nlohmann_json)
# Both libraries are slow to optimise, and run once.
target_compile_options(tare_cli PRIVATE -O0)

add_executable(tare_tool tare/main.cpp tare/doctor.cpp tare/op_checks.cpp tare/predict.cpp tare/runs.cpp tare/inspect/arrays.cpp
  tare/inspect/inspect.cpp tare/inspect/records.cpp tare/inspect/report.cpp tare/inspect/text.cpp tare/models/commands.cpp
  tare/models/finetune.cpp tare/models/finetuning.cpp tare/models/generate.cpp tare/models/labelled_texts.cpp
  tare/models/lines.cpp tare/models/plan.cpp tare/models/training_data.cpp)
tare_unity(tare_tool)
set_target_properties(tare_tool PROPERTIES OUTPUT_NAME tare)
target_link_libraries(tare_tool PRIVATE tare_cli tare_inside tare_nn_headers ZLIB::ZLIB nlohmann_json::nlohmann_json)
add_dependencies(tare_tool tare_hub)
