// An IDX file is two zero bytes, a type code, the rank, a 32-bit extent for each axis, and the elements in
// row-major order. Everything is big-endian.
#include <tare/data/mnist.h>

#include <array>
#include <cstring>

#include "dispatch/mode.h"
#include "formats/input_file.h"
#include "memory/owner.h"
#include "runtime/fail.h"
#include "tensor/impl.h"

namespace tare::data {
namespace {

struct Encoding {
  std::uint8_t code;
  std::size_t width;
  DType dtype;
};
constexpr std::array<Encoding, 6> encodings = {{{0x08, 1, uint8},
                                                {0x09, 1, int32},
                                                {0x0B, 2, int32},
                                                {0x0C, 4, int32},
                                                {0x0D, 4, float32},
                                                {0x0E, 8, float64}}};

struct Header {
  Encoding encoding;
  Shape shape;
  std::size_t payload_bytes;
};

std::array<std::uint8_t, 4> read_word(InputFile& file, const std::string& path) {
  std::array<std::uint8_t, 4> word{};
  if (file.read(std::as_writable_bytes(std::span(word))) < word.size()) {
    fail<FileError>("{}: the file is truncated: it ends within its IDX header", path);
  }
  return word;
}

Header read_header(InputFile& file, const std::string& path) {
  const auto magic = read_word(file, path);
  const auto* encoding = std::ranges::find(encodings, magic[2], &Encoding::code);
  if (magic[0] != 0 || magic[1] != 0 || encoding == encodings.end()) {
    const char* hint = magic[0] == '<'    ? " (it looks like a web page)"
                       : magic[0] == 0x1F ? " (it is gzipped twice)"
                                          : "";
    fail<FileError>(
        "{}: not an IDX file: it starts with {:02x} {:02x} {:02x}{}, expected 00 00 and a type code", path,
        magic[0], magic[1], magic[2], hint);
  }
  if (magic[3] > Shape::max_rank)
    fail<FileError>("{}: it has {} axes, and the most is {}", path, magic[3], Shape::max_rank);

  Header header{*encoding, {}, encoding->width};
  auto bound = static_cast<double>(
      encoding->width);  // Cannot overflow, and does not let an extent of 0 hide the others.
  for (int axis = 0; axis < magic[3]; ++axis) {
    std::int64_t extent = 0;
    for (const std::uint8_t byte : read_word(file, path)) extent = extent * 256 + byte;
    header.shape.push_back(extent);
    header.payload_bytes *= extent;
    bound *= static_cast<double>(std::max<std::int64_t>(extent, 1));
  }
  if (bound > 0x1p56 || header.payload_bytes > file.most_bytes()) {
    fail<FileError>("{}: the file is truncated or damaged: it is too short for the shape {} in its header",
                    path, header.shape);
  }
  return header;
}

/// To the machine's byte order and the tensor's width, in place. From the end, so that widening overwrites
/// nothing unread.
void decode(std::byte* data, std::size_t count, const Encoding& encoding) {
  const std::size_t width = size_of(encoding.dtype);
  for (std::size_t i = count; width > 1 && i-- > 0;) {
    const std::byte* from = data + i * encoding.width;
    std::uint64_t value = from[0] >= std::byte{0x80} ? ~std::uint64_t{0} : 0;  // Extends the sign.
    for (std::size_t b = 0; b < encoding.width; ++b)
      value = value << 8U | std::to_integer<std::uint64_t>(from[b]);
    std::memcpy(data + i * width, &value, width);
  }
}

}  // namespace

Tensor read_idx(const std::string& path) {
  InputFile file(path);
  const Header header = read_header(file, path);
  const Scoped eager(current_mode(), Mode::eager);
  const OwnerScope owner(memory::Kind::data);
  Tensor x = empty(header.shape, {header.encoding.dtype, Device::cpu()});
  std::byte* data = TensorImpl::of(x).data();

  if (const std::size_t got = file.read({data, header.payload_bytes}); got < header.payload_bytes) {
    fail<FileError>("{}: the file is truncated: it has {} bytes of data, and the shape {} needs {}", path,
                    got, header.shape, header.payload_bytes);
  }
  if (std::byte extra{}; file.read({&extra, 1}) != 0) {
    fail<FileError>("{}: the file is damaged: it goes on after the {} elements of its header", path,
                    header.shape);
  }
  decode(data, x.elements(), header.encoding);
  return x;
}

}  // namespace tare::data
