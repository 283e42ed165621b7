#include "files/input_file.h"

#include <sys/stat.h>
#include <zlib.h>

#include <cerrno>
#include <system_error>

#include "base/fail.h"

namespace tare::data {

void InputFile::Close::operator()(gzFile_s* file) const { gzclose_r(file); }

InputFile::InputFile(std::string path) : path_(std::move(path)), file_(gzopen(path_.c_str(), "rbe")) {
  struct stat status = {};
  if (file_ == nullptr || stat(path_.c_str(), &status) != 0) {
    fail<FileError>("{}: cannot open the file: {}", path_, std::generic_category().message(errno));
  }
  if (S_ISDIR(status.st_mode)) fail<FileError>("{}: this is a folder, expected a file", path_);

  constexpr unsigned buffer_bytes = 1U << 17U;
  gzbuffer(file_.get(), buffer_bytes);
  most_bytes_ = S_ISREG(status.st_mode)
                    ? status.st_size * (gzdirect(file_.get()) != 0 ? 1 : max_deflate_ratio)
                    : SIZE_MAX;
}

std::size_t InputFile::read(std::span<std::byte> buffer) {
  const std::size_t count = gzfread(buffer.data(), 1, buffer.size(), file_.get());
  int error = Z_OK;
  gzerror(file_.get(), &error);
  if (error == Z_BUF_ERROR) fail<FileError>("{}: the file is truncated: its gzip stream ends early", path_);
  if (error == Z_ERRNO)
    fail<FileError>("{}: cannot read the file: {}", path_, std::generic_category().message(errno));
  if (error != Z_OK)
    fail<FileError>("{}: the file is damaged: its gzip stream does not decode, or fails its checksum", path_);
  return count;
}

}  // namespace tare::data
