#include "formats/npy/header.h"

#include <charconv>
#include <utility>

#include "base/fail.h"
#include "text/printable.h"

namespace tare::data {
namespace {

constexpr std::size_t longest_header = 1U << 20U;
constexpr std::size_t version_bytes = 2;

struct Type {
  std::string_view code;
  DType dtype;
};
/// Writing uses the first entry that has the tensor's type.
constexpr std::array<Type, 12> types = {{{"f2", float16},
                                         {"f4", float32},
                                         {"f8", float64},
                                         {"i4", int32},
                                         {"i8", int64},
                                         {"u1", uint8},
                                         {"b1", boolean},
                                         {"i1", int32},
                                         {"i2", int32},
                                         {"u2", int32},
                                         {"u4", int64},
                                         {"u8", int64}}};

const char* advice_for(char kind) {
  switch (kind) {
    case 'O': return "it holds pickled Python objects; save numbers, and pad rows of unequal length first";
    case 'S':
    case 'U': return "it holds strings; save their ids, as np.unique(a, return_inverse=True) gives them";
    case 'c': return "it holds complex numbers; save np.stack([a.real, a.imag], -1)";
    case 'M':
    case 'm': return "it holds dates or durations; save it with astype(np.int64)";
    case 'f': return "long doubles would lose digits; save it with astype(np.float64)";
    case 'V': return "it holds raw bytes, or a type such as bfloat16; save it with astype(np.float32)";
    default: return "expected a bool, an integer or a floating-point type";
  }
}

Encoding encoding_from(std::string_view descr, const std::string& where) {
  const std::string_view code = descr.substr(descr.find_first_of("<>|=") == 0 ? 1 : 0);
  const auto* type = std::ranges::find(types, code, &Type::code);
  if (type == types.end()) {
    fail<FileError>("{}: cannot read the dtype '{}': {}", where, printable(descr),
                    advice_for(code.empty() ? ' ' : code[0]));
  }
  return {.dtype = type->dtype,
          .width = static_cast<std::size_t>(code[1] - '0'),
          .is_big_endian = descr[0] == '>',
          .is_unsigned = code[0] == 'u' && type->dtype != uint8};
}

/// Parses the header's dictionary. It supports only the Python syntax that NPY writers use.
class Dictionary {
 public:
  Dictionary(std::string_view source, const std::string& where) : rest_(source), where_(where) {}

  NpyHeader parse() {
    std::optional<Encoding> encoding;
    std::optional<bool> is_fortran;
    std::optional<Shape> shape;
    items("{", "}", [&] {
      const std::string_view key = string();
      expect(":");
      if (key == "descr" && !encoding) {
        encoding = type();
      } else if (key == "fortran_order" && !is_fortran) {
        is_fortran = truth();
      } else if (key == "shape" && !shape) {
        shape = extents();
      } else {
        fail<FileError>("{}: the NPY header is damaged: its key '{}' is unknown or repeated", where_,
                        printable(key));
      }
    });
    if (!encoding || !is_fortran || !shape)
      fail<FileError>("{}: the NPY header is damaged: it lacks descr, fortran_order or shape", where_);
    skip_space();
    if (!rest_.empty()) refuse("its end");
    return {*encoding, *shape, *is_fortran};
  }

 private:
  [[noreturn]] void refuse(std::string_view expected) const {
    fail<FileError>("{}: the NPY header is damaged: got `{}`, expected {}", where_, printable(rest_, 20),
                    expected);
  }
  void skip_space() { rest_.remove_prefix(std::min(rest_.find_first_not_of(" \t\r\n"), rest_.size())); }
  bool accept(std::string_view token) {
    skip_space();
    if (!rest_.starts_with(token)) return false;
    rest_.remove_prefix(token.size());
    return true;
  }
  void expect(std::string_view token) {
    if (!accept(token)) refuse(text("`{}`", token));
  }

  void items(std::string_view open, std::string_view close, const std::function<void()>& item) {
    expect(open);
    while (!accept(close)) {
      item();
      if (!accept(",")) return expect(close);
    }
  }

  std::string_view string() {
    accept("u");  // Python 2's prefix for a Unicode string.
    const char quote = accept("'") ? '\'' : accept("\"") ? '"' : '\0';
    const std::size_t end = rest_.find(quote);
    if (quote == '\0' || end == std::string_view::npos) refuse("a string");
    return std::exchange(rest_, rest_.substr(end + 1)).substr(0, end);
  }

  bool truth() {
    if (accept("True")) return true;
    if (!accept("False")) refuse("True or False");
    return false;
  }

  Encoding type() {
    if (!accept("[")) return encoding_from(string(), where_);
    fail<FileError>(
        "{}: cannot read a structured array; save its fields as arrays, with "
        "np.savez(path, **{{name: a[name] for name in a.dtype.names}})",
        where_);
  }

  Shape extents() {
    Shape shape;
    items("(", ")", [&] {
      std::int64_t extent = 0;
      const auto [end, error] = std::from_chars(rest_.data(), rest_.data() + rest_.size(), extent);
      if (error != std::errc() || extent < 0) refuse("an axis size");
      rest_.remove_prefix(end - rest_.data());
      accept("L");  // Python 2's suffix for a long integer.
      if (shape.rank() == Shape::max_rank)
        fail<FileError>("{}: it has more than {} axes; reshape it before saving", where_, Shape::max_rank);
      shape.push_back(extent);
    });
    return shape;
  }

  std::string_view rest_;
  const std::string& where_;
};

void require_magic(std::string_view start, const std::string& where) {
  if (start == npy_magic.substr(0, start.size())) return;
  const char* hint = start.starts_with("PK")         ? "; it is a zip file, so try read_npz"
                     : start.starts_with("\x1F\x8B") ? "; it is gzipped, so unpack it first"
                     : start.starts_with("\x80")     ? "; it is a pickle, so save it with np.save"
                                                     : "";
  fail<FileError>("{}: not an NPY file: it starts with '{}', expected '\\x93NUMPY'{}", where,
                  printable(start), hint);
}

}  // namespace

NpyHeader read_npy_header(const ReadBytes& read, std::uint64_t size, const std::string& where) {
  std::uint64_t left = size;
  const auto take = [&](std::size_t count) {
    if (count > left) fail<FileError>("{}: the file is truncated: it ends within its NPY header", where);
    if (count > longest_header)
      fail<FileError>("{}: its header has {} bytes, but the limit is {}", where, count, longest_header);
    std::string bytes(count, '\0');
    read(std::as_writable_bytes(std::span(bytes)));
    left -= count;
    return bytes;
  };

  require_magic(take(std::min(npy_magic.size(), size)), where);
  const std::string version = take(version_bytes);
  if (version[0] < 1 || version[0] > 3 || version[1] != 0) {
    fail<FileError>("{}: it has NPY version {}.{}, expected 1.0, 2.0 or 3.0", where, version[0] & 0xFF,
                    version[1] & 0xFF);
  }
  std::size_t length = 0;
  for (int shift = 0; const unsigned char byte : take(version[0] == 1 ? 2 : 4))
    length |= std::size_t{byte} << std::exchange(shift, shift + 8);

  NpyHeader header = Dictionary(take(length), where).parse();
  header.bytes = size - left;
  const std::optional<std::size_t> needed = stored_bytes(header.shape, header.encoding);
  if (!needed || *needed > left) {
    fail<FileError>("{}: the file is truncated or damaged: its {} bytes of data are too few for the shape {}",
                    where, left, header.shape);
  }
  if (*needed < left) {
    fail<FileError>(
        "{}: {} bytes follow the array of shape {}; if several arrays were saved to this file, use np.savez",
        where, left - *needed, header.shape);
  }
  return header;
}

std::string encode_npy_header(const Shape& shape, DType dtype, std::uint64_t position) {
  constexpr std::size_t alignment = 64, length_bytes = 2;
  std::string extents;
  for (const std::int64_t extent : shape) extents += text("{}{}", extents.empty() ? "" : ", ", extent);
  std::string source =
      text("{{'descr': '{}{}', 'fortran_order': False, 'shape': ({}{}), }}", size_of(dtype) == 1 ? "|" : "<",
           std::ranges::find(types, dtype, &Type::dtype)->code, extents, shape.rank() == 1 ? "," : "");
  const std::uint64_t end = position + npy_magic.size() + version_bytes + length_bytes + source.size() + 1;
  source.append(-end % alignment, ' ') += '\n';
  const std::string version_and_length{1, 0, static_cast<char>(source.size()),
                                       static_cast<char>(source.size() >> 8U)};
  return std::string(npy_magic) + version_and_length + source;
}

}  // namespace tare::data
