// Note [Offloaded state]
//
// The optimizer's state may be kept in pinned host memory or in a file. It then comes to the device a piece
// at a time, through a few staging buffers that are used in turn. As soon as one piece is updated, its buffer
// starts to store it and to fetch the piece whose turn is next there. These transfers run beside the other
// pieces' updates, and with early updates beside the backward pass.
#pragma once

#include <tare/core/tensor.h>

#include <span>

namespace tare {
class Storage;
}
namespace tare::nn {

/// Of one replica.
class Offloader {
 public:
  static constexpr int buffer_count = 4;
  /// What is read or written starts at a multiple of this, and ends at one or at the end of its block.
  static constexpr std::size_t granule = 64 << 10;

  struct Range {
    std::size_t block, offset, bytes;
  };
  /// They lie in a staging buffer one after the other, each at a multiple of the blocks' alignment.
  using Ranges = std::vector<Range>;

  /// To pinned memory if there is no folder. Nothing is opened before the first add_block().
  static std::shared_ptr<Offloader> make(Device device, const std::string& folder);
  virtual ~Offloader() = default;

  /// The staging buffers, of at least this size. They are made at once, even while a step is being traced.
  Tensors buffers(std::size_t bytes);

  /// Takes the space now. It holds zeros.
  virtual std::size_t add_block(std::size_t bytes) = 0;
  // From and to the host, between steps.
  void read(const Range& range, std::byte* to);
  void write(const Range& range, const std::byte* from);

  /// Once the device has done its work so far: stores what is in a staging buffer, and then fills it anew.
  void start(int buffer, std::byte* memory, const Ranges& stored, const Ranges& fetched);
  /// Holds back the device's later work until that is done.
  void await(int buffer);

  /// A step has lost some of the state. It cannot be used or read until all of it is written anew.
  void spoil(std::string cause) { cause_of_loss_ = std::move(cause); }
  bool is_spoiled();
  /// Before all of the state is written anew.
  void forget_loss();

  const std::uint64_t id;

 protected:
  explicit Offloader(Device device);

  /// Waits for all transfers. A derived class must do that before its members go.
  void drain() noexcept;

  const Device device;

 private:
  virtual void read_now(const Range& range, std::byte* to) = 0;
  virtual void write_now(const Range& range, const std::byte* from) = 0;
  virtual void start_transfers(int buffer, std::byte* memory, const Ranges& stored,
                               const Ranges& fetched) = 0;
  /// For the device, or else for the host.
  virtual void wait_for(int buffer, bool on_host) = 0;
  virtual void prepare_buffers(std::size_t /*bytes*/) {}
  void require_whole();

  std::vector<std::shared_ptr<Storage>> buffers_;
  std::optional<std::string> cause_of_loss_;
};

}  // namespace tare::nn
