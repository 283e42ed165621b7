// The ops that update parameters whose state is offloaded. See Note [Offloaded state].
#pragma once

#include <tare/core/op.h>

#include "optimizers/spread_slots.h"

namespace tare::nn {

/// (staging buffer, any tensors that must be complete first) -> staging buffer
struct StateTransfer : Op {
  enum class Stage : bool { start, await };
  StateTransfer(Stage stage, const std::shared_ptr<Offloader>& offloader, int buffer)
      : stage(stage), offloader(offloader), offloader_id(offloader->id), buffer(buffer) {}

  std::string_view name() const override { return stage == Stage::start ? "swap_state" : "await_state"; }
  void attributes(Attributes& list) const override;
  Traits traits() const override {
    return {.differentiable = false, .capturable = false, .repeatable = false};
  }
  Specs infer(const Specs& inputs) const override { return {inputs[0]}; }
  std::size_t workspace_bound(const Signature& /*signature*/) const override { return 0; }

  Stage stage;
  std::weak_ptr<Offloader> offloader;  ///< Owns the staging buffer, so it lives while the op can run.
  std::uint64_t offloader_id;
  int buffer;
  Offloader::Ranges stored = {}, fetched = {};
};

class OffloadedUpdates {
 public:
  struct Update {
    Tensor weights, gradient;  ///< This replica's shard of each, flattened.
    const SpreadSlots* slots;
    /// Called for each piece.
    std::function<void(const Tensor& weights, const Tensors& slots, const Tensor& gradient)> apply;
  };

  /// Allocates all memory, and starts fetching the first pieces. `updates` must share an offloader, and
  /// should be in the order in which their gradients are completed.
  explicit OffloadedUpdates(std::vector<Update> updates);
  /// Queues the updates. Once the device has run them, all state has been stored again.
  void run() const;

 private:
  struct Piece {
    const Update* of;
    std::int64_t first, count;
  };

  /// Returns the ranges of the piece with this index, or none if there is no such piece.
  Offloader::Ranges ranges_of(std::int64_t piece) const;
  void swap(std::int64_t stored, std::int64_t fetched) const;
  void await(std::int64_t piece, const Tensor& gradient) const;

  std::vector<Update> updates_;
  std::shared_ptr<Offloader> offloader_;
  std::vector<Piece> pieces_;
  Tensors buffers_;
};

/// The offloaded state is about this many times the size of the staging buffers.
inline constexpr std::int64_t state_per_staged_byte = 64;

}  // namespace tare::nn
