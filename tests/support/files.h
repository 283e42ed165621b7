#pragma once

#include <string>

namespace tare::test {

/// A new folder, removed with all in it when the test ends.
class Folder {
 public:
  Folder();
  ~Folder();
  Folder(const Folder&) = delete;
  Folder& operator=(const Folder&) = delete;

  const std::string& path() const { return path_; }
  /// Makes any folders in `name`, and returns the file's path.
  std::string write(const std::string& name, const std::string& content) const;
  std::string read(const std::string& name) const;

 private:
  std::string path_;
};

std::string gzipped(std::string content);

}  // namespace tare::test
