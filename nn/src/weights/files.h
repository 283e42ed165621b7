// Bytes in and out of files. Every failure is a FileError that names the file.
#pragma once

#include <cstdint>
#include <filesystem>
#include <span>
#include <string>

namespace tare::nn {

/// Owns an open file, or -1.
struct Descriptor {
  explicit Descriptor(int number) : number(number) {}
  ~Descriptor();
  Descriptor(const Descriptor&) = delete;
  Descriptor& operator=(const Descriptor&) = delete;

  int number;
};

/// Read rather than mapped, so that a file that shrinks gives an error and not a signal.
class SourceFile {
 public:
  explicit SourceFile(std::string path);

  const std::string& path() const { return path_; }
  std::uint64_t size() const { return size_; }
  void read(std::uint64_t offset, std::span<std::byte> buffer) const;

 private:
  std::string path_;
  Descriptor file_;
  std::uint64_t size_ = 0;
};

/// Grows beside `path`, and takes its place at commit(). Without that, nothing of it is left.
class ReplacementFile {
 public:
  explicit ReplacementFile(std::string path);
  ~ReplacementFile();
  ReplacementFile(const ReplacementFile&) = delete;
  ReplacementFile& operator=(const ReplacementFile&) = delete;

  void write(std::span<const std::byte> bytes) const;
  void commit();

 private:
  std::string path_;
  std::filesystem::path target_, temporary_;
  Descriptor file_{-1};
};

}  // namespace tare::nn
