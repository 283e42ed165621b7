// TFRecord files and their protobuf messages, put together by hand from their specifications.
#pragma once

#include "data/array_files.h"

namespace tare::test::proto {

inline std::string varint(std::uint64_t value) {
  std::string out;
  for (; value >= 0x80; value >>= 7U) out += static_cast<char>(value | 0x80U);
  return out + static_cast<char>(value);
}

inline std::string nested(int number, const std::string& bytes) {
  return varint(number * 8 + 2) + varint(bytes.size()) + bytes;
}

inline std::string each(const std::vector<std::string>& items) {
  std::string all;
  for (const std::string& item : items) all += nested(1, item);
  return all;
}

inline std::string strings(const std::vector<std::string>& values) { return nested(1, each(values)); }
inline std::string floats(const std::vector<float>& values) { return nested(2, nested(1, packed(values))); }
inline std::string integers(const std::vector<std::int64_t>& values) {
  std::string all;
  for (const std::int64_t value : values) all += varint(value);
  return nested(3, nested(1, all));
}

inline std::string entry(const std::string& name, const std::string& value) {
  return nested(1, nested(1, name) + nested(2, value));
}

/// Messages can be joined with +.
inline std::string feature(const std::string& name, const std::string& value) {
  return nested(1, entry(name, value));
}
inline std::string list(const std::string& name, const std::vector<std::string>& steps) {
  return nested(2, entry(name, each(steps)));
}

inline std::string checked(const std::string& bytes) {
  std::uint32_t crc = UINT32_MAX;
  for (const unsigned char byte : bytes) {
    crc ^= byte;
    for (int bit = 0; bit < 8; ++bit) crc = (crc >> 1U) ^ ((crc & 1U) * 0x82F63B78U);
  }
  crc = ~crc;
  return bytes + little_endian((crc >> 15U | crc << 17U) + 0xA282EAD8U, 4);
}

inline std::string record(const std::string& bytes) {
  return checked(little_endian(bytes.size(), 8)) + checked(bytes);
}

}  // namespace tare::test::proto
