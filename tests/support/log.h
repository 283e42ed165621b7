#pragma once

#include <tare/core/runtime.h>

#include <string>
#include <vector>

namespace tare::test {

/// Collects what is logged in a scope.
struct Log {
  Log() {
    set_log_sink([this](LogLevel /*level*/, std::string_view line) { lines.emplace_back(line); });
  }
  ~Log() { set_log_sink({}); }
  Log(const Log&) = delete;
  Log& operator=(const Log&) = delete;

  std::vector<std::string> lines;
};

}  // namespace tare::test
