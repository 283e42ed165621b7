#include "simulator/nccl/peers.h"

#include <unistd.h>

#include <bit>
#include <cstring>
#include <random>
#include <utility>

#include "simulator/control.h"

namespace tare::simulator::nccl {
namespace {

using enum Clique::State;

/// Zeros come first and the tag last, so that an id that was copied as a string, or in part, is unknown.
struct Id {
  static constexpr std::uint32_t expected_tag = 0x54617265;

  std::uint32_t zeros[28] = {};
  std::uint32_t process = 0, number = 0;
  std::uint32_t salt = 0;  ///< Process ids are reused.
  std::uint32_t tag = expected_tag;
};

}  // namespace

ncclUniqueId new_id_for_processes() {
  static std::uint32_t made = 0;
  return std::bit_cast<ncclUniqueId>(
      Id{.process = static_cast<std::uint32_t>(getpid()), .number = ++made, .salt = std::random_device()()});
}

std::optional<std::string> stem_of(const ncclUniqueId& id) {
  const auto fields = std::bit_cast<Id>(id);
  if (fields.tag != Id::expected_tag) return std::nullopt;
  if (settings().nccl_folder.empty())
    violation("the id is for processes, but TARE_SIMULATED_NCCL_FOLDER is not set");
  return settings().nccl_folder + "/nccl-" + std::to_string(fields.process) + "-" +
         std::to_string(fields.number) + "-" + std::to_string(fields.salt);
}

/// The head of a message. That of a call is followed by its input.
struct Peers::News {
  enum class Kind : std::uint8_t { join, call, close, abort };

  Kind kind = Kind::join;
  int ranks = 0, device = 0;  ///< Of a join.
  Placement placement = {};   ///< Of a join.
  Operation operation = {};   ///< Of a call. Its pointers mean nothing to the reader.

  std::span<const std::byte> bytes() const { return std::as_bytes(std::span(this, 1)); }
};

Peers::Peers(const std::string& stem, std::shared_ptr<Clique> clique, int rank, int device,
             Placement placement)
    : clique_(std::move(clique)), rank_(rank), mailbox_(stem, rank, clique_->size()) {
  tell_all({.kind = News::Kind::join, .ranks = clique_->size(), .device = device, .placement = placement});
}

void Peers::tell_all(const News& news) {
  for (int peer = 0; peer < clique_->size(); ++peer) {
    if (peer != rank_) mailbox_.post(peer, news.bytes(), {});
  }
}

void Peers::tell_call(const Seat& seat) {
  const News news{.kind = News::Kind::call, .operation = seat.part().operation};
  for (const int peer : seat.meeting->ranks) {
    if (peer != rank_) mailbox_.post(peer, news.bytes(), *seat.part().input);
  }
}

void Peers::tell_state() {
  tell_all({.kind = clique_->state(rank_) == aborted ? News::Kind::abort : News::Kind::close});
}

void Peers::listen() {
  for (int peer = 0; peer < clique_->size(); ++peer) {
    // Joins come first: a rank that saw all of them and then aborted must not keep this one from forming.
    while (peer != rank_ && (clique_->is_formed() || clique_->state(peer) == absent)) {
      std::optional<Bytes> message = mailbox_.take(peer);
      if (!message) break;
      repeat(peer, std::move(*message));
    }
  }
}

void Peers::repeat(int peer, Bytes message) {
  News news;
  std::memcpy(&news, message.data(), sizeof news);
  message.erase(message.begin(), message.begin() + sizeof news);
  if (news.kind == News::Kind::join) {
    if (news.ranks != clique_->size()) violation("ncclCommInitRankConfig: ranks disagree on their number");
    clique_->join(peer, news.device, news.placement);
  }
  if (news.kind == News::Kind::call) clique_->meet(news.operation).part().input = std::move(message);
  if (news.kind == News::Kind::close) clique_->close(peer, "another process");
  if (news.kind == News::Kind::abort) clique_->abort(peer);
}

}  // namespace tare::simulator::nccl
