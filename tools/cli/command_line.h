// Flag parsing and error reporting for the programs in this repository. The wrapper confines CLI11, which is
// slow to compile, to one source file.
#pragma once

#include <tare/core/precision.h>
#include <tare/data/csv.h>

#include <algorithm>
#include <climits>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

namespace CLI {  // NOLINT(readability-identifier-naming)
class App;
}

namespace tare::cli {

/// Narrows an option's value to int. A value that is too large becomes INT_MAX instead of wrapping around.
inline int as_int(std::int64_t value) { return static_cast<int>(std::min<std::int64_t>(value, INT_MAX)); }

/// Throws FileError if no file can be written at `path`, so that a bad output path is
/// reported before training starts. An empty path is accepted.
void require_folder_for(const std::string& path);

class CommandLine {
 public:
  CommandLine(const std::string& name, const std::string& description);
  ~CommandLine();
  CommandLine(const CommandLine&) = delete;
  CommandLine& operator=(const CommandLine&) = delete;

  void flag(const std::string& name, bool& value, const std::string& help);
  void option(const std::string& name, std::string& value, const std::string& placeholder,
              const std::string& help);
  void option(const std::string& name, std::optional<std::string>& value, const std::string& placeholder,
              const std::string& help);
  void option(const std::string& name, std::optional<double>& value, const std::string& help);
  /// Adds an integer option, whose value must be at least `least`.
  void option(const std::string& name, std::optional<std::int64_t>& value, std::int64_t least,
              const std::string& help);
  /// Adds an option that must be one of `allowed`. The current `value` is the default.
  void choice(const std::string& name, std::string& value, const std::vector<std::string>& allowed,
              const std::string& help);
  /// Adds positional arguments. If `allowed` is empty, any values are accepted.
  void positional(const std::string& name, std::vector<std::string>& values,
                  const std::vector<std::string>& allowed, const std::string& help);
  /// Adds the CSV reader's options. The flags are named after CsvOptions' fields, which the reader's error
  /// messages mention.
  void csv_options(data::CsvOptions& options);
  void encoding_option(std::string& value);
  void precision_option(PrecisionPolicy& value);
  /// Adds --device, --threads and --memory-limit, which take effect before the program's body runs.
  void runtime_options();

  /// Parses the arguments, runs `body` and returns its exit status. If `body` throws, prints the error and
  /// returns 1. Returns 2 for wrong usage.
  int run(int argc, char** argv, const std::function<int()>& body);

 private:
  std::unique_ptr<CLI::App> app_;
  std::string device_, memory_limit_;
  std::optional<std::int64_t> threads_;
};

}  // namespace tare::cli
