#pragma once

#include <unistd.h>

#include <chrono>
#include <filesystem>
#include <functional>
#include <string>

/// A new folder among the temporary files, which is removed with all in it.
struct Scratch {
  Scratch() { std::filesystem::create_directory(folder); }
  ~Scratch() {
    std::error_code ignored;
    std::filesystem::remove_all(folder, ignored);
  }
  Scratch(const Scratch&) = delete;
  Scratch& operator=(const Scratch&) = delete;

  std::string operator/(const std::string& name) const { return folder / name; }

  std::filesystem::path folder =
      std::filesystem::temp_directory_path() / ("tare-benchmark-" + std::to_string(getpid()));
};

inline double seconds_of(const std::function<void()>& action) {
  const auto start = std::chrono::steady_clock::now();
  action();
  return std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
}
