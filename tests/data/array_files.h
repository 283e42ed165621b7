// NPY and zip files, put together by hand from their specifications.
#pragma once

#include <fstream>

#include "base/fail.h"
#include "support/expect.h"
#include "support/files.h"

namespace tare::test {

inline std::string little_endian(std::uint64_t value, int bytes) {
  std::string out;
  for (int i = 0; i < bytes; ++i) out += static_cast<char>(value >> (8 * i));
  return out;
}

template <class T>
std::string packed(const std::vector<T>& values, bool big_endian = false) {
  std::string out;
  for (const T& value : values) {
    const std::string bytes(reinterpret_cast<const char*>(&value), sizeof value);
    out += big_endian ? std::string(bytes.rbegin(), bytes.rend()) : bytes;
  }
  return out;
}

inline std::span<const std::byte> span_of(const std::string& bytes) {
  return std::as_bytes(std::span(bytes));
}

inline std::string content_of(const std::string& path) {
  std::ifstream file(path, std::ios::binary);
  return {std::istreambuf_iterator<char>(file), {}};
}

inline std::string npy_with(std::string dictionary, const std::string& elements, char version = 1) {
  const int length_bytes = version == 1 ? 2 : 4;
  while ((8 + length_bytes + dictionary.size() + 1) % 64 != 0) dictionary += ' ';
  return "\x93NUMPY" + little_endian(version, 2) + little_endian(dictionary.size() + 1, length_bytes) +
         dictionary + "\n" + elements;
}

inline std::string npy(const std::string& descr, const std::string& shape, const std::string& elements,
                       bool fortran = false) {
  return npy_with("{'descr': '" + descr + "', 'fortran_order': " + (fortran ? "True" : "False") +
                      ", 'shape': (" + shape + "), }",
                  elements);
}

struct ZipMember {
  std::string name, content;
  int method = 0;  ///< 8 is deflate.
  std::optional<std::uint32_t> claimed_size = {};
};

/// Builds a zip file. As in NumPy's files, the local headers have an extra field that the directory lacks.
inline std::string zip_of(const std::vector<ZipMember>& members) {
  const auto number = little_endian;
  std::string body, directory;
  for (const auto& [name, content, method, claimed_size] : members) {
    const std::string gzip = gzipped(content);
    const std::string stored = method == 8 ? gzip.substr(10, gzip.size() - 18) : content;
    const std::string common = number(20, 4) + number(method, 2) + number(0x210000, 4) +
                               gzip.substr(gzip.size() - 8, 4) + number(stored.size(), 4) +
                               number(claimed_size.value_or(content.size()), 4) + number(name.size(), 2);
    directory +=
        text("PK\1\2{}{}{}{}{}", number(20, 2), common, std::string(12, '\0'), number(body.size(), 4), name);
    body += text("PK\3\4{}{}{}{}{}{}", common, number(6, 2), name, number(0xCAFE, 2), number(2, 4), stored);
  }
  return body + directory + "PK\5\6" + number(0, 4) + number(members.size(), 2) + number(members.size(), 2) +
         number(directory.size(), 4) + number(body.size(), 4) + number(0, 2);
}

/// Changes bytes in place. A mapping of the file sees the change, but a copy does not.
inline void overwrite(const std::string& path, const std::string& old_bytes, const std::string& new_bytes) {
  const std::size_t position = content_of(path).find(old_bytes);
  ASSERT_NE(position, std::string::npos);
  std::fstream(path, std::ios::in | std::ios::out | std::ios::binary).seekp(position) << new_bytes;
}

}  // namespace tare::test
