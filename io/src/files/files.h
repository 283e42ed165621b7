// Bytes in and out of files. Every failure is a FileError that names the file.
#pragma once

#include <cstdint>
#include <filesystem>
#include <memory>
#include <span>
#include <string>

namespace tare {

/// Owns an open file, or -1.
struct Descriptor {
  explicit Descriptor(int number) : number(number) {}
  ~Descriptor();
  Descriptor(const Descriptor&) = delete;
  Descriptor& operator=(const Descriptor&) = delete;

  int number;
};

/// What shows that a file has been changed or replaced. It is all zeros for a file that is missing.
struct FileStamp {
  static FileStamp of(const std::string& path);
  friend bool operator==(const FileStamp&, const FileStamp&) = default;

  std::uint64_t inode = 0, bytes = 0, modified = 0;  ///< The time is in nanoseconds.
};

/// If the file shrinks, read() gives an error, but touching a mapping gives a signal.
class SourceFile {
 public:
  explicit SourceFile(std::string path);

  const std::string& path() const { return path_; }
  std::uint64_t size() const { return size_; }
  void read(std::uint64_t offset, std::span<std::byte> buffer) const;
  /// The whole file, paged in as it is touched. Writes stay in this process. It outlasts the SourceFile.
  std::shared_ptr<std::byte> map() const;

 private:
  std::string path_;
  Descriptor file_;
  std::uint64_t size_ = 0;
};

/// Grows beside `path`, and takes its place at commit(). Without that, nothing of it is left; what a killed
/// process leaves is removed by the next ReplacementFile in that folder.
class ReplacementFile {
 public:
  explicit ReplacementFile(std::string path);
  ~ReplacementFile();
  ReplacementFile(const ReplacementFile&) = delete;
  ReplacementFile& operator=(const ReplacementFile&) = delete;

  void write(std::span<const std::byte> bytes) const;
  /// Leaves the place of the next write() as it is.
  void write_at(std::uint64_t offset, std::span<const std::byte> bytes) const;
  void commit();

 private:
  std::string path_;
  std::filesystem::path target_, temporary_;
  Descriptor file_{-1};
};

/// Space in a folder for what only this process needs. It has no name, so it goes with the process, however
/// that ends. Several threads may read and write at once.
class ScratchFile {
 public:
  explicit ScratchFile(const std::string& folder);

  /// Takes the space on the disk now, and returns where it starts.
  std::uint64_t grow(std::uint64_t bytes);
  void read(std::uint64_t offset, std::span<std::byte> buffer) const;
  void write(std::uint64_t offset, std::span<const std::byte> bytes) const;

 private:
  std::string path_;
  Descriptor file_{-1};
  std::uint64_t size_ = 0;
};

/// For a log. Each write() reaches the system at once.
class GrowingFile {
 public:
  explicit GrowingFile(std::string path);
  void write(std::string_view bytes) const;

 private:
  std::string path_;
  Descriptor file_;
};

std::string read_file(const std::string& path);
/// Through a ReplacementFile.
void replace_file(const std::string& path, std::string_view content);
/// With its parents. False if it was there.
bool make_folder(const std::string& path);
/// What ReplacementFiles have left in `folder` when their process was killed. A lock may not show on other
/// machines, so their files stay for a day, unless the caller has the folder to itself.
void remove_abandoned_files(const std::string& folder, bool is_own_folder = false);

}  // namespace tare
