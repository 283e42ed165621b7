// The two files that a download holds open. A failure is a std::filesystem::filesystem_error.
#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>
#include <string_view>

namespace tare::models {

/// Opens a file for appending, after making it and its folders if need be.
class Descriptor {
 public:
  explicit Descriptor(std::filesystem::path path);
  Descriptor(const Descriptor&) = delete;
  Descriptor& operator=(const Descriptor&) = delete;
  ~Descriptor();

  int get() const { return descriptor_; }
  const std::filesystem::path& path() const { return path_; }
  /// Throws for errno if a system call's result is negative.
  void check(long result) const;

 private:
  std::filesystem::path path_;
  int descriptor_;
};

/// Excludes other threads and processes, Python's included. The system lets go of it if the process dies.
class FileLock {
 public:
  /// Logs the `notice` if it has to wait.
  FileLock(const std::filesystem::path& path, std::string_view notice);

 private:
  std::optional<Descriptor> file_;
};

/// "<destination>.incomplete", which outlives a failure so that a later run can resume.
class PartialFile {
 public:
  explicit PartialFile(std::filesystem::path destination);
  ~PartialFile();

  const std::filesystem::path& path() const { return file_.path(); }
  std::uint64_t size() const { return size_; }
  void append(std::string_view bytes);
  void clear();
  /// Gives it its final name, once its content is on the disk.
  void publish();

 private:
  std::filesystem::path destination_;
  Descriptor file_;
  std::uint64_t size_;
};

}  // namespace tare::models
