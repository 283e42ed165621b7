// Note [Offloaded state]
//
// The optimizer state may be kept in pinned host memory or in a file. It then comes to the device one piece
// at a time, through a few staging buffers that are used in turn. As soon as a piece is updated, its buffer
// starts to store that piece and to fetch the next one. These transfers overlap the updates of other pieces
// and, with early updates, the backward pass.
#pragma once

#include <tare/core/tensor.h>

#include <span>

namespace tare {
class Storage;
}
namespace tare::nn {

/// Holds one replica's offloaded state, and moves it to and from the device.
class Offloader {
 public:
  static constexpr int buffer_count = 4;
  /// Every read or write starts at a multiple of this size, and ends at a multiple or at the end of its
  /// block.
  static constexpr std::size_t granule = 64 << 10;

  struct Range {
    std::size_t block, offset, bytes;
  };
  /// Ranges lie in a staging buffer one after another, each aligned like a block.
  using Ranges = std::vector<Range>;

  /// Returns an offloader to `folder`, or to pinned memory if `folder` is empty. Nothing is opened before the
  /// first add_block().
  static std::shared_ptr<Offloader> make(Device device, const std::string& folder);
  virtual ~Offloader() = default;

  /// Returns the staging buffers, each of at least `bytes`. They are allocated immediately, even while a step
  /// is being traced.
  Tensors buffers(std::size_t bytes);

  /// Reserves a block of zeros immediately, and returns its index.
  virtual std::size_t add_block(std::size_t bytes) = 0;
  // These two copy a range to or from host memory, between steps.
  void read(const Range& range, std::byte* to);
  void write(const Range& range, const std::byte* from);

  /// Starts a transfer that waits for the device's queued work, stores the staging buffer, and then refills
  /// it.
  void start(int buffer, std::byte* memory, const Ranges& stored, const Ranges& fetched);
  /// Makes the device's later work wait for the buffer's transfer.
  void await(int buffer);

  /// Records that some of the state was lost. The state cannot be used or read until all of it is rewritten.
  void mark_lost(std::string cause) { cause_of_loss_ = std::move(cause); }
  bool is_spoiled();
  /// Clears the record of a loss. Call it before rewriting all of the state.
  void forget_loss();

  const std::uint64_t id;

 protected:
  explicit Offloader(Device device);

  /// Waits for all transfers. A derived class must call this before its members are destroyed.
  void drain() noexcept;

  const Device device;

 private:
  virtual void read_now(const Range& range, std::byte* to) = 0;
  virtual void write_now(const Range& range, const std::byte* from) = 0;
  virtual void start_transfers(int buffer, std::byte* memory, const Ranges& stored,
                               const Ranges& fetched) = 0;
  /// Makes the device wait for the buffer's transfer, or the host if `on_host` is set.
  virtual void wait_for(int buffer, bool on_host) = 0;
  virtual void prepare_buffers(std::size_t /*bytes*/) {}
  void require_whole();

  std::vector<std::shared_ptr<Storage>> buffers_;
  std::optional<std::string> cause_of_loss_;
};

}  // namespace tare::nn
