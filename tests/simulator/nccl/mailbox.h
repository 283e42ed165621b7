// Messages between ranks that are processes. Each is a file, which its only reader removes.
#pragma once

#include <filesystem>
#include <optional>
#include <span>

#include "simulator/nccl/operation.h"

namespace tare::simulator::nccl {

/// One rank's. No call waits for another process.
class Mailbox {
 public:
  /// All ranks give the same `stem`, with which the names of their files start.
  Mailbox(std::string stem, int rank, int ranks);
  Mailbox(const Mailbox&) = delete;
  Mailbox& operator=(const Mailbox&) = delete;
  /// Drops what was not taken, and all that is posted to this rank later.
  ~Mailbox();

  void post(int to, std::span<const std::byte> head, std::span<const std::byte> body);
  /// The next message from that rank, if it has arrived.
  std::optional<Bytes> take(int from);

 private:
  std::filesystem::path inbox(int rank) const { return stem_ + "." + std::to_string(rank); }
  std::filesystem::path file(int from, int to, std::size_t number) const;

  std::string stem_;
  int rank_;
  std::vector<std::size_t> posted_, taken_;  ///< By peer.
};

}  // namespace tare::simulator::nccl
