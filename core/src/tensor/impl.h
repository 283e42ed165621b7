// The state behind a Tensor handle.
#pragma once

#include <tare/core/op.h>

#include <memory>
#include <mutex>
#include <string_view>

#include "device/storage.h"
#include "tensor/axes.h"

namespace tare {

struct Mirror;
struct Node;

/// The logits from which a tensor of probabilities was computed.
struct Logits {
  Tensor tensor;
  std::uint64_t version, version_of_probabilities;
  /// A loss used the logits, so its gradient bypasses the probabilities.
  std::atomic<bool> is_in_graph = false;
};

struct TensorImpl {
  TensorImpl(std::shared_ptr<Storage> storage, const TensorSpec& spec);
  ~TensorImpl();
  TensorImpl(const TensorImpl&) = delete;
  TensorImpl& operator=(const TensorImpl&) = delete;

  /// Returns a new tensor, outside any graph, that views `storage` through `spec`.
  static Tensor make(std::shared_ptr<Storage> storage, const TensorSpec& spec);
  static Tensor handle(std::shared_ptr<TensorImpl> impl) {
    Tensor x;
    x.impl_ = std::move(impl);
    return x;
  }

  /// Returns the state behind `x`, or throws if `x` is undefined. On a replica, a mirrored tensor resolves to
  /// that replica's copy.
  static TensorImpl& of(const Tensor& x) { return *pointer(x); }
  static const std::shared_ptr<TensorImpl>& pointer(const Tensor& x);
  /// Returns an address that identifies `x`, and is the same on all replicas.
  static const void* identity(const Tensor& x) { return x.impl_.get(); }
  /// Returns whether `x` alone refers to its memory and fills it contiguously, so that the memory may be
  /// overwritten or kept.
  static bool is_sole_owner(const Tensor& x);

  /// Returns the address of the first element. Throws if the tensor has no memory.
  std::byte* data() const;
  /// Switches the tensor to `copy`, a block with the same contents.
  void move_to(std::shared_ptr<Storage> copy);
  /// On a replica, returns whether the other replicas see this memory too.
  bool is_shared() const;

  std::shared_ptr<Storage> storage;
  TensorSpec spec;

  std::shared_ptr<Node> node;  ///< The graph node of the op that produced this tensor, if any.
  int output = 0;              ///< Which of that op's outputs this is.
  bool is_variable = false;    ///< The tensor is a leaf that accumulates its gradient in `grad`.
  Tensor grad;
  /// For detecting gradients that no optimizer uses: the number of the backward pass after which an optimizer
  /// first left `grad` unused. It is -1 once grad() or clear_grad() has been called.
  std::atomic<std::int64_t> passed_over_at = 0;

  /// "softmax" or "sigmoid" if that function produced the values, so that a loss that expects logits can
  /// reject them.
  std::string_view squashed_by;
  std::shared_ptr<Logits> logits;  ///< The input of that softmax or sigmoid, which a loss may use instead.

  std::shared_ptr<const AxisLabels> labels;  ///< Null if the tensor has no axis labels.
  Tensor rows;                               ///< The row numbers, if this is a sparse gradient.

  // For the replicas of a strategy.
  std::uint64_t maker;        ///< The id of the replica that the tensor belongs to, or 0.
  bool views_shared = false;  ///< This is a replica's view of a host tensor that all replicas share.
  /// Non-zero for a replica's copy of a mirrored tensor. It is the same on all replicas, and higher for
  /// tensors that were mirrored later.
  std::int64_t mirror_number = 0;
  /// For the original of a mirrored tensor, one Mirror for each strategy that has used it.
  std::vector<std::shared_ptr<Mirror>> mirrors;
  static std::mutex mirrors_mutex;  ///< Guards `mirrors` of all tensors, since strategies may share a tensor.
};

inline const TensorSpec& spec_of(const Tensor& x) { return TensorImpl::of(x).spec; }

/// Returns a view of the memory of `x` through another spec, without a gradient or axis labels.
Tensor alias(const Tensor& x, const TensorSpec& spec);
/// Returns an alias() that keeps the axis labels, and that an exporter sees as `name`. The labels move
/// according to `map`, or as in a reshape if there is no map.
Tensor view(std::string_view name, const Tensor& x, const TensorSpec& spec,
            const std::optional<AxisMap>& map);

/// Returns a reference to the grad() of `x`, for reading or replacing it.
Tensor& gradient_of(const Tensor& x);

/// Sets every byte of a contiguous tensor.
void fill_bytes(const Tensor& x, std::uint8_t value);

/// A debugging switch, also set by TARE_POISON=1. It fills new tensors with 0xFF bytes (NaN or -1), which
/// exposes elements that a kernel leaves unwritten.
bool& poison_new_tensors();

/// Wraps `bytes` of external memory in a host tensor that counts as data set memory. The memory must have
/// `block_alignment`.
Tensor borrow(std::shared_ptr<std::byte> memory, std::size_t bytes, const TensorSpec& spec);

/// Returns a new tensor that is attributed to the current owner. It gets memory only in eager mode.
Tensor allocate(const TensorSpec& spec, Device device);

}  // namespace tare
