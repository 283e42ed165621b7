#include "find_data.h"

#include <spawn.h>
#include <sys/wait.h>
#include <tare/core/error.h>
#include <unistd.h>

#include <cstdlib>
#include <filesystem>

namespace {

namespace fs = std::filesystem;

std::string digits_folder(const std::string& given) {
  const char* datasets = std::getenv("TARE_DATASETS");
  return !given.empty() ? given : (fs::path(datasets != nullptr ? datasets : "datasets") / "mnist").string();
}

}  // namespace

void download_digits(const std::string& given) {
  std::string folder = digits_folder(given);
  std::string script = fs::read_symlink("/proc/self/exe").replace_filename("download-mnist");
  char* arguments[] = {script.data(), folder.data(), nullptr};
  pid_t child = 0;
  int status = 0;
  if (posix_spawn(&child, script.c_str(), nullptr, nullptr, arguments, environ) != 0)
    throw tare::FileError("cannot run " + script);
  if (waitpid(child, &status, 0) != child || status != 0)
    throw tare::FileError("the digits could not be downloaded");
}

DataFolder find_data(const std::string& given) {
  const std::string digits = digits_folder(given);
  if (!given.empty()) return {given, "Using the data in " + given};
  if (fs::is_directory(digits) && !fs::is_empty(digits))
    return {digits, "Using the MNIST digits downloaded to " + digits};

  const std::string fashion = "/usr/share/datasets/fashion-mnist";
  if (!fs::is_directory(fashion)) {
    throw tare::FileError(
        "found no data: pass --data DIR or --download, or install Debian's dataset-fashion-mnist");
  }
  return {fashion,
          "Using Fashion-MNIST (clothes, not digits) from " + fashion + "; --download fetches the digits"};
}
