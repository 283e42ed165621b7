#include "hub/digests.h"

#include <fmt/format.h>

#include <fstream>

#include "hub/names.h"
#include "hub/transfer.h"

namespace tare::models {
namespace {

std::string hash_file(HashKind kind, const std::filesystem::path& path, std::string_view prefix = "") {
  const auto hasher = transfer().start_hash(kind);
  hasher->update(prefix);
  std::ifstream file(path, std::ios::binary);
  std::string block(1 << 18, '\0');
  while (file.read(block.data(), std::ssize(block)).gcount() > 0) {
    hasher->update(std::string_view(block).substr(0, file.gcount()));
  }
  return hasher->finish();
}

}  // namespace

bool is_digest(std::string_view etag) { return is_sha1(etag) || is_sha256(etag); }

bool has_digest(const std::filesystem::path& file, std::string_view digest) {
  if (is_sha256(digest)) return hash_file(HashKind::sha256, file) == digest;
  const std::string git_header = fmt::format("blob {}{}", std::filesystem::file_size(file), '\0');
  // A mirror that knows nothing of Git may give the plain SHA-1.
  return hash_file(HashKind::sha1, file, git_header) == digest || hash_file(HashKind::sha1, file) == digest;
}

std::string sha1_of(std::string_view text) {
  const auto hasher = transfer().start_hash(HashKind::sha1);
  hasher->update(text);
  return hasher->finish();
}

}  // namespace tare::models
