// The lock file and the partial file that a download holds open. Failures throw a filesystem_error.
#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>
#include <string_view>

namespace tare::models {

/// Opens a file for appending, and creates the file and its folders if necessary.
class Descriptor {
 public:
  explicit Descriptor(std::filesystem::path path);
  Descriptor(const Descriptor&) = delete;
  Descriptor& operator=(const Descriptor&) = delete;
  ~Descriptor();

  int get() const { return descriptor_; }
  const std::filesystem::path& path() const { return path_; }
  /// Throws an error based on errno if a system call's `result` is negative.
  void check(long result) const;

 private:
  std::filesystem::path path_;
  int descriptor_;
};

/// An exclusive lock across threads and processes, which Python's huggingface_hub also respects. The
/// operating system releases it if the process dies.
class FileLock {
 public:
  /// Logs the `notice` if it has to wait.
  FileLock(const std::filesystem::path& path, std::string_view notice);

 private:
  std::optional<Descriptor> file_;
};

/// The file "<destination>.incomplete". It survives a failure, so that a later run can resume the download.
class PartialFile {
 public:
  explicit PartialFile(std::filesystem::path destination);
  ~PartialFile();

  const std::filesystem::path& path() const { return file_.path(); }
  std::uint64_t size() const { return size_; }
  void append(std::string_view bytes);
  void clear();
  /// Flushes the file to disk, and then renames it to the destination.
  void publish();

 private:
  std::filesystem::path destination_;
  Descriptor file_;
  std::uint64_t size_;
};

}  // namespace tare::models
