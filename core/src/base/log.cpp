#include "base/log.h"

#include <unistd.h>

#include <array>
#include <atomic>
#include <cstdio>
#include <mutex>
#include <utility>

#include "base/environment.h"

namespace tare {
namespace {

constexpr std::array<std::string_view, 5> level_names = {"silent", "error", "warning", "info", "debug"};

LogLevel parse_level(const std::string& name) {
  for (std::size_t i = 0; i < level_names.size(); ++i) {
    if (level_names[i] == lower_case(name)) return static_cast<LogLevel>(i);
  }
  fail<ValueError>("got '{}', expected silent, error, warning, info or debug", name);
}

struct Log {
  std::atomic<LogLevel> level = environment("TARE_VERBOSITY", parse_level).value_or(LogLevel::info);
  std::atomic<int> rank = 0;
  std::recursive_mutex mutex;  // A sink may call back into the library.
  LogSink sink;
};

Log& the_log() {
  static auto* log = new Log;
  return *log;
}

bool is_shown(LogLevel level) {
  return level <= verbosity() && (level != LogLevel::info || the_log().rank == 0);
}

}  // namespace

LogLevel verbosity() { return the_log().level; }
LogLevel set_verbosity(LogLevel level) { return the_log().level.exchange(level); }

LogSink set_log_sink(LogSink sink) {
  const std::lock_guard lock(the_log().mutex);
  return std::exchange(the_log().sink, std::move(sink));
}

void set_log_rank(int rank) { the_log().rank = rank; }

void write_log(LogLevel level, std::string_view words) {
  if (!is_shown(level)) return;
  const std::string line =
      the_log().rank > 0 ? text("rank {}: {}", the_log().rank.load(), words) : std::string(words);
  const std::lock_guard lock(the_log().mutex);
  if (const LogSink sink = the_log().sink) {
    sink(level, line);
  } else if (level == LogLevel::info) {
    std::fputs(text("{}\n", line).c_str(), stderr);
  } else {
    std::fputs(text("tare {}: {}\n", level_names[static_cast<std::size_t>(level)], line).c_str(), stderr);
  }
}

bool logs_to_terminal(LogLevel level) {
  const std::lock_guard lock(the_log().mutex);
  return is_shown(level) && !the_log().sink && isatty(STDERR_FILENO) != 0 && environment("TERM") != "dumb";
}

}  // namespace tare
