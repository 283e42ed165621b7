#include "tare/models/commands.h"

#include <tare/data/files.h>

#include <nlohmann/json.hpp>

#include "base/fail.h"

namespace tare::tool {

ModelCommand::ModelCommand(const std::string& name, const std::string& description,
                           const std::string& file_help)
    : CommandLine("tare " + name, description),
      usage_(text("tare {} MODEL{}", name, file_help.empty() ? "" : " FILE")),
      has_file_(!file_help.empty()) {
  positional("operands", operands_, {},
             "MODEL: a hub name, such as distilbert/distilgpt2, or a folder" +
                 (has_file_ ? "\nFILE: " + file_help : ""));
  flag("--json", json, "Print only lines of JSON");
  runtime_options();
}

int ModelCommand::run(int argc, char** argv, const std::function<int()>& body) {
  return CommandLine::run(argc, argv, [&] {
    if (operands_.size() != (has_file_ ? 2 : 1))
      fail<ValueError>("expected {}, and then any options", usage_);
    return body();
  });
}

std::optional<models::ChatFormat> read_chat_format(const std::string& path) {
  if (path.empty()) return std::nullopt;
  models::ChatFormat format;
  const std::map<std::string, std::string*> fields{{"start", &format.start},
                                                   {"header", &format.header},
                                                   {"end_of_turn", &format.end_of_turn},
                                                   {"separator", &format.separator},
                                                   {"default_system", &format.default_system}};
  try {
    for (const auto& [name, value] :
         nlohmann::json::parse(data::read_file(path)).get<std::map<std::string, std::string>>()) {
      if (!fields.contains(name))
        fail<FileError>(
            "{}: got the field '{}', expected start, header, end_of_turn, separator or default_system", path,
            name);
      *fields.at(name) = value;
    }
  } catch (const nlohmann::json::exception&) {
    fail<FileError>(
        R"({}: expected a JSON object of strings, such as {{"header": "<|{{role}}|>\n", "end_of_turn": "</s>"}})",
        path);
  }
  return format;
}

}  // namespace tare::tool
