#include "cli/command_line.h"

#include <tare/core/memory.h>
#include <tare/core/runtime.h>
#include <unistd.h>

#include <CLI/CLI.hpp>
#include <charconv>
#include <filesystem>
#include <map>

namespace tare::cli {

void require_folder_for(const std::string& path) {
  if (path.empty()) return;
  const std::filesystem::path folder = std::filesystem::absolute(path).parent_path();
  if (std::filesystem::is_directory(path))
    throw FileError(path + ": cannot save a file there, as it is a folder");
  if (access(folder.c_str(), W_OK) != 0)
    throw FileError(path + ": cannot save a file there, as its folder is missing or cannot be written to");
}

CommandLine::CommandLine(const std::string& name, const std::string& description)
    : app_(std::make_unique<CLI::App>(description, name)) {}
CommandLine::~CommandLine() = default;

void CommandLine::flag(const std::string& name, bool& value, const std::string& help) {
  app_->add_flag(name, value, help);
}

void CommandLine::option(const std::string& name, std::string& value, const std::string& placeholder,
                         const std::string& help) {
  app_->add_option(name, value, help)->type_name(placeholder);
}

void CommandLine::option(const std::string& name, std::optional<std::int64_t>& value, std::int64_t least,
                         const std::string& help) {
  // Not CLI11's own conversion, which reads 010 as octal.
  const auto parse = [&value, name, least](const std::string& text) {
    std::int64_t number = 0;
    const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), number);
    if (error != std::errc() || *end != '\0' || number < least) {
      throw CLI::ValidationError(
          name, "got '" + text + "', expected a whole number of at least " + std::to_string(least));
    }
    value = number;
  };
  app_->add_option_function<std::string>(name, parse, help)->type_name("N");
}

void CommandLine::option(const std::string& name, std::optional<std::string>& value,
                         const std::string& placeholder, const std::string& help) {
  app_->add_option_function<std::string>(
          name, [&value](const std::string& text) { value = text; }, help)
      ->type_name(placeholder);
}

void CommandLine::option(const std::string& name, std::optional<double>& value, const std::string& help) {
  app_->add_option_function<double>(name, [&value](double number) { value = number; }, help)->type_name("X");
}

void CommandLine::positional(const std::string& name, std::vector<std::string>& values,
                             const std::vector<std::string>& allowed, const std::string& help) {
  CLI::Option* option = app_->add_option(name, values, help);
  if (!allowed.empty()) option->check(CLI::IsMember(allowed));
}

void CommandLine::choice(const std::string& name, std::string& value, const std::vector<std::string>& allowed,
                         const std::string& help) {
  app_->add_option(name, value, help + " (default: " + value + ")")->check(CLI::IsMember(allowed));
}

void CommandLine::encoding_option(std::string& value) {
  option("--encoding", value, "NAME",
         "The encoding of text files without a byte-order mark, such as windows-1252 (default: UTF-8)");
}

void CommandLine::csv_options(data::CsvOptions& options) {
  const auto character = [this](const std::string& name, std::optional<char>& value,
                                const std::string& help) {
    const auto parse = [&value, name](const std::string& text) {
      if (text.size() != 1 && text != "tab" && text != "\\t")
        throw CLI::ValidationError(name, "got '" + text + "', expected one character, or tab");
      value = text.size() == 1 ? text[0] : '\t';
    };
    app_->add_option_function<std::string>(name, parse, help)->type_name("C");
  };
  const auto list = [this](const std::string& name, std::vector<std::string>& values,
                           const std::string& help) {
    app_->add_option(name, values, help)->delimiter(',')->allow_extra_args(false)->type_name("A,B");
  };
  encoding_option(options.encoding);
  character("--separator", options.separator, "The character between a table's fields");
  character("--decimal", options.decimal, "The decimal mark in a table's numbers");
  app_->add_option("--header", options.header, "Whether a table's first row names the columns")
      ->type_name("true|false");
  option("--skip-lines", options.skip_lines, 0, "Lines to skip above the table");
  app_->add_option("--skip-totals", options.skip_totals, "Whether to leave out rows of totals")
      ->type_name("true|false");
  app_->add_option("--quotes", options.quotes, "If false, quotation marks have no special meaning")
      ->type_name("true|false");
  list("--missing-values", options.missing_values,
       "Strings that mean a missing value, replacing the usual ones");
  list("--names", options.names, "Names for all columns, replacing any in the file");
  list("--numeric", options.numeric, "Columns to read as numbers");
  list("--categorical", options.categorical, "Columns to read as categories");
  list("--text", options.text, "Columns to read as text");
}

void CommandLine::precision_option(PrecisionPolicy& value) {
  using enum PrecisionPolicy;
  std::map<std::string, PrecisionPolicy> named;
  for (const PrecisionPolicy each : {full, automatic, tf32, mixed_bfloat16, mixed_float16})
    named[to_string(each)] = each;
  app_->add_option_function<std::string>(
          "--precision", [&value, named](const std::string& name) { value = named.at(name); },
          "The precision policy (default: automatic, which uses TF32 for convolutions and recurrent layers "
          "on GPUs that support it)")
      ->check(CLI::IsMember(named));
}

void CommandLine::runtime_options() {
  option("--device", device_, "D", "cpu, cuda or cuda:N (default: the first GPU, else the CPU)");
  option("--threads", threads_, 1, "Threads for CPU ops (default: all that the process may use)");
  option("--memory-limit", memory_limit_, "SIZE", "The memory limit for each device, such as 256MiB or 50%");
}

int CommandLine::run(int argc, char** argv, const std::function<int()>& body) {
  try {
    app_->parse(argc, argv);
    if (!device_.empty()) set_default_device(Device::parse(device_));
    if (threads_) set_thread_count(as_int(*threads_));
    if (!memory_limit_.empty()) memory::set_limit(memory::parse_limit(memory_limit_));
    return body();
  } catch (const CLI::ParseError& error) {
    return app_->exit(error) == 0 ? 0 : 2;
  } catch (const std::exception& error) {
    std::cerr << app_->get_name() << ": " << error.what() << '\n';
    return 1;
  }
}

}  // namespace tare::cli
