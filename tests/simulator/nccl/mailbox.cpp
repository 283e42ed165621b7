#include "simulator/nccl/mailbox.h"

#include <fstream>
#include <utility>

namespace tare::simulator::nccl {
namespace {

namespace fs = std::filesystem;

void require(bool done, const char* action, const fs::path& path) {
  if (!done) violation(std::string("TARE_SIMULATED_NCCL_FOLDER: cannot ") + action + " " + path.string());
}

/// False if it was there before.
bool make_folder(const fs::path& path) {
  std::error_code error;
  const bool made = fs::create_directory(path, error);
  require(!error, "create", path);
  return made;
}

}  // namespace

Mailbox::Mailbox(std::string stem, int rank, int ranks)
    : stem_(std::move(stem)), rank_(rank), posted_(ranks), taken_(ranks) {
  // Also for ranks that are yet to come, so that a missing inbox means that its rank has left.
  for (int each = 0; each < ranks; ++each) make_folder(inbox(each));
  if (!make_folder(inbox(rank) / "taken")) {
    violation("ncclCommInitRankConfig: rank " + std::to_string(rank) + " of this id was taken before");
  }
}

Mailbox::~Mailbox() {
  std::error_code error;
  do {
    fs::remove_all(inbox(rank_), error);
  } while (error == std::errc::directory_not_empty);  // A message came in meanwhile.
}

fs::path Mailbox::file(int from, int to, std::size_t number) const {
  return inbox(to) / (std::to_string(from) + "." + std::to_string(number));
}

void Mailbox::post(int to, std::span<const std::byte> head, std::span<const std::byte> body) {
  const fs::path draft = inbox(rank_) / "draft", target = file(rank_, to, posted_[to]++);
  std::ofstream out(draft, std::ios::binary);
  for (const auto piece : {head, body}) out.write(reinterpret_cast<const char*>(piece.data()), piece.size());
  out.close();
  require(out.good(), "write", draft);
  std::error_code error;
  fs::rename(draft, target, error);
  require(!error || error == std::errc::no_such_file_or_directory, "write", target);
}

std::optional<Bytes> Mailbox::take(int from) {
  const fs::path path = file(from, rank_, taken_[from]);
  std::error_code error;
  const std::size_t bytes = fs::file_size(path, error);
  if (error == std::errc::no_such_file_or_directory) return std::nullopt;
  require(!error, "read", path);
  Bytes message(bytes);
  std::ifstream in(path, std::ios::binary);
  require(in.read(reinterpret_cast<char*>(message.data()), bytes).good(), "read", path);
  require(fs::remove(path, error), "remove", path);
  ++taken_[from];
  return message;
}

}  // namespace tare::simulator::nccl
