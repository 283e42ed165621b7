#include <tare/models/tokenizer.h>

#include <cstdlib>
#include <filesystem>

#include <unistd.h>

#include "fuzz/fuzz.h"

namespace tare::test {
namespace {

/// A model whose only file is a link to `path`.
class LinkedModel {
 public:
  explicit LinkedModel(const std::string& path) {
    std::filesystem::create_directory(folder_);
    std::filesystem::create_symlink(path, folder_ / "tokenizer.json");
  }
  ~LinkedModel() { std::filesystem::remove_all(folder_); }

  std::string folder() const { return folder_; }

 private:
  std::filesystem::path folder_ =
      std::filesystem::temp_directory_path() / ("tare-fuzz-tokenizer-" + std::to_string(getpid()));
};

}  // namespace

/// The file is both the tokenizer and the text.
void fuzz(const std::string& path, std::span<const std::byte> bytes) {
  const models::Tokenizer tokenizer(LinkedModel(path).folder());
  const std::string_view text(reinterpret_cast<const char*>(bytes.data()), bytes.size());
  const models::Ids ids = tokenizer.encode_pair(text, " Ét\u0301 中 isn't\n", {.max_length = 2000}).ids;
  models::TextStream stream(tokenizer);
  std::string pieces;
  for (const std::int64_t id : ids) pieces += stream.add(id);
  if (pieces + stream.finish() != tokenizer.decode(ids)) std::abort();
}

}  // namespace tare::test
