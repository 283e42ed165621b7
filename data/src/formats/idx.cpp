#include "formats/idx.h"

#include <tare/data/mnist.h>

#include "base/fail.h"

namespace tare::data {
namespace {

struct IdxType {
  std::uint8_t code;
  DType dtype;
  std::size_t width;
};
constexpr std::array<IdxType, 6> idx_types = {{{0x08, uint8, 1},
                                               {0x09, int32, 1},
                                               {0x0B, int32, 2},
                                               {0x0C, int32, 4},
                                               {0x0D, float32, 4},
                                               {0x0E, float64, 8}}};

}  // namespace

IdxFile::IdxFile(const std::string& path) : path_(path), file_(path) {
  const auto magic = read_word();
  const auto* type = std::ranges::find(idx_types, magic[2], &IdxType::code);
  if (magic[0] != 0 || magic[1] != 0 || type == idx_types.end()) {
    const char* hint = magic[0] == '<'    ? " (it looks like a web page)"
                       : magic[0] == 0x1F ? " (it is gzipped twice)"
                                          : "";
    fail<FileError>(
        "{}: not an IDX file: it starts with {:02x} {:02x} {:02x}{}, expected 00 00 and a type code", path,
        magic[0], magic[1], magic[2], hint);
  }
  if (magic[3] > Shape::max_rank)
    fail<FileError>("{}: it has {} axes, but the limit is {}", path, magic[3], Shape::max_rank);

  encoding_ = {.dtype = type->dtype, .width = type->width, .is_big_endian = true};
  for (int axis = 0; axis < magic[3]; ++axis) {
    std::int64_t extent = 0;
    for (const std::uint8_t byte : read_word()) extent = extent * 256 + byte;
    shape_.push_back(extent);
  }
  if (const auto bytes = stored_bytes(shape_, encoding_); !bytes || *bytes > file_.most_bytes()) {
    fail<FileError>("{}: the file is truncated or damaged: it is too short for the shape {} in its header",
                    path, shape_);
  }
}

std::array<std::uint8_t, 4> IdxFile::read_word() {
  std::array<std::uint8_t, 4> word{};
  if (file_.read(std::as_writable_bytes(std::span(word))) < word.size())
    fail<FileError>("{}: the file is truncated: it ends within its IDX header", path_);
  return word;
}

void IdxFile::read(std::span<std::byte> buffer) {
  const std::size_t count = file_.read(buffer);
  bytes_read_ += count;
  if (count == buffer.size()) return;
  fail<FileError>("{}: the file is truncated: it has {} bytes of data, and the shape {} needs {}", path_,
                  bytes_read_, shape_, shape_.elements() * encoding_.width);
}

void IdxFile::finish() {
  if (std::byte extra{}; file_.read({&extra, 1}) != 0)
    fail<FileError>(
        "{}: the file is damaged: it has extra bytes after the {} elements that its header declares", path_,
        shape_);
}

Tensor read_idx(const std::string& path) {
  IdxFile file(path);
  Tensor x = read_elements([&](auto buffer) { file.read(buffer); }, file.shape(), file.encoding(), path);
  file.finish();
  return x;
}

}  // namespace tare::data
