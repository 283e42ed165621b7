// Reads and writes files. Every failure throws a FileError that names the file.
#pragma once

#include <cstdint>
#include <filesystem>
#include <memory>
#include <span>
#include <string>

namespace tare {

/// Owns a file descriptor, which is -1 if no file is open.
struct Descriptor {
  explicit Descriptor(int number) : number(number) {}
  ~Descriptor();
  Descriptor(const Descriptor&) = delete;
  Descriptor& operator=(const Descriptor&) = delete;

  int number;
};

/// The metadata used to detect that a file has been changed or replaced. It is all zeros for a missing file.
struct FileStamp {
  static FileStamp of(const std::string& path);
  friend bool operator==(const FileStamp&, const FileStamp&) = default;

  std::uint64_t inode = 0, bytes = 0, modified = 0;  ///< The time is in nanoseconds.
};

/// A file that is open for reading. If the file shrinks, read() throws, but touching the lost part of a
/// mapping raises SIGBUS.
class SourceFile {
 public:
  explicit SourceFile(std::string path);

  const std::string& path() const { return path_; }
  std::uint64_t size() const { return size_; }
  void read(std::uint64_t offset, std::span<std::byte> buffer) const;
  /// Maps the whole file into memory. Writes to the mapping stay in this process. The mapping may outlive the
  /// SourceFile.
  std::shared_ptr<std::byte> map() const;

 private:
  std::string path_;
  Descriptor file_;
  std::uint64_t size_ = 0;
};

/// Writes a file atomically. The data goes to a temporary file beside `path`, which commit() renames to
/// `path`. Without commit(), the temporary file is deleted. If the process is killed, a later ReplacementFile
/// in the same folder deletes it.
class ReplacementFile {
 public:
  explicit ReplacementFile(std::string path);
  ~ReplacementFile();
  ReplacementFile(const ReplacementFile&) = delete;
  ReplacementFile& operator=(const ReplacementFile&) = delete;

  void write(std::span<const std::byte> bytes) const;
  /// Writes at `offset`, without moving the position of the next write().
  void write_at(std::uint64_t offset, std::span<const std::byte> bytes) const;
  void commit();

 private:
  std::string path_;
  std::filesystem::path target_, temporary_;
  Descriptor file_{-1};
};

/// Temporary disk space in a folder, private to this process. The file has no name, so it disappears however
/// the process ends. Several threads may read and write at once.
class ScratchFile {
 public:
  explicit ScratchFile(const std::string& folder);

  /// Reserves `bytes` more disk space now, and returns the offset of the new space.
  std::uint64_t grow(std::uint64_t bytes);
  void read(std::uint64_t offset, std::span<std::byte> buffer) const;
  void write(std::uint64_t offset, std::span<const std::byte> bytes) const;

 private:
  std::string path_;
  Descriptor file_{-1};
  std::uint64_t size_ = 0;
};

/// An append-only file, such as a log. Writes are not buffered.
class GrowingFile {
 public:
  explicit GrowingFile(std::string path);
  void write(std::string_view bytes) const;

 private:
  std::string path_;
  Descriptor file_;
};

std::string read_file(const std::string& path);
/// Writes a whole file atomically, using a ReplacementFile.
void replace_file(const std::string& path, std::string_view content);
/// Creates a folder and its parents. Returns false if the folder already existed.
bool make_folder(const std::string& path);
/// Deletes the temporary files that killed processes have left in `folder`. A file lock may not be visible
/// from another machine, so other machines' files are kept for a day, unless `is_own_folder` says that nobody
/// else uses the folder.
void remove_abandoned_files(const std::string& folder, bool is_own_folder = false);

}  // namespace tare
