// The commands for published models. Each has flags of its own, and returns the exit status.
#pragma once

#include <tare/models/chat.h>

#include "cli/command_line.h"

namespace tare::tool {

int tokenize(int argc, char** argv);
int generate(int argc, char** argv);
int embed(int argc, char** argv);
int classify(int argc, char** argv);
int finetune(int argc, char** argv);
int plan(int argc, char** argv);

/// Parses the arguments common to these commands: MODEL, an optional FILE, --json and the runtime options.
class ModelCommand : public cli::CommandLine {
 public:
  /// `file_help` is empty for a command without a FILE.
  ModelCommand(const std::string& name, const std::string& description, const std::string& file_help);

  int run(int argc, char** argv, const std::function<int()>& body);
  const std::string& model() const { return operands_[0]; }
  const std::string& file() const { return operands_[1]; }

  bool json = false;

 private:
  std::string usage_;
  bool has_file_;
  std::vector<std::string> operands_;
};

inline constexpr const char* chat_format_help =
    "For a template other than ChatML: a JSON file with the fields of models::ChatFormat";
/// Reads a chat format from a JSON file. Returns nullopt if `path` is empty.
std::optional<models::ChatFormat> read_chat_format(const std::string& path);

}  // namespace tare::tool
