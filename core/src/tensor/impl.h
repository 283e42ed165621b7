// What a Tensor handle points to.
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

/// What a tensor of probabilities was computed from.
struct Logits {
  Tensor tensor;
  std::uint64_t version, version_of_probabilities;
  std::atomic<bool> is_in_graph = false;  ///< A loss has taken its gradient past the probabilities.
};

struct TensorImpl {
  TensorImpl(std::shared_ptr<Storage> storage, const TensorSpec& spec);
  ~TensorImpl();
  TensorImpl(const TensorImpl&) = delete;
  TensorImpl& operator=(const TensorImpl&) = delete;

  /// A new tensor, with no history, that shows `storage` through `spec`.
  static Tensor make(std::shared_ptr<Storage> storage, const TensorSpec& spec);
  static Tensor handle(std::shared_ptr<TensorImpl> impl) {
    Tensor x;
    x.impl_ = std::move(impl);
    return x;
  }

  /// Throws for an undefined tensor. A replica gets its own copy of a tensor that is mirrored.
  static TensorImpl& of(const Tensor& x) { return *pointer(x); }
  static const std::shared_ptr<TensorImpl>& pointer(const Tensor& x);
  /// The same on all replicas.
  static const void* identity(const Tensor& x) { return x.impl_.get(); }
  /// Nothing else can see the memory of `x`, so it may be overwritten or kept.
  static bool is_sole_owner(const Tensor& x);

  /// The first element. Throws if the tensor was made under ShapesOnly.
  std::byte* data() const;
  /// Makes it show a copy of its memory instead.
  void move_to(std::shared_ptr<Storage> copy);
  /// On a replica: whether the others see this memory too.
  bool is_shared() const;

  std::shared_ptr<Storage> storage;
  TensorSpec spec;

  std::shared_ptr<Node> node;  ///< The op that produced this tensor, if its gradient was noted.
  int output = 0;              ///< Which of that op's outputs this is.
  bool is_variable = false;    ///< A leaf that collects its gradient.
  Tensor grad;
  /// The backward pass after which an optimizer first left `grad` lying; -1 once anything has looked at it.
  std::atomic<std::int64_t> passed_over_at = 0;

  /// "softmax" or "sigmoid" if that produced the values, so that a loss can refuse them in place of logits.
  std::string_view squashed_by;
  std::shared_ptr<Logits> logits;  ///< What it was produced from then. A loss may start there.

  std::shared_ptr<const AxisLabels> labels;  ///< Null if it has none.
  Tensor rows;                               ///< Of a sparse gradient.

  // For the replicas of a strategy.
  std::uint64_t maker;             ///< The id of the replica that it belongs to, or 0.
  bool views_shared = false;       ///< It is a replica's view of a host tensor from outside.
  std::int64_t mirror_number = 0;  ///< Of a copy: the same on all replicas, and higher for later tensors.
  std::vector<std::shared_ptr<Mirror>> mirrors;  ///< Of a source: one for each strategy that has met it.
  static std::mutex mirrors_mutex;  ///< Guards those of all tensors, as several strategies may share one.
};

inline const TensorSpec& spec_of(const Tensor& x) { return TensorImpl::of(x).spec; }

/// The memory of `x` seen through another spec, with no gradient and no axis labels.
Tensor alias(const Tensor& x, const TensorSpec& spec);
/// An alias() that an export lists under `name`. The axis labels follow `map`, or without one a reshape.
Tensor view(std::string_view name, const Tensor& x, const TensorSpec& spec,
            const std::optional<AxisMap>& map);

/// The place of grad(), for reading or replacing it.
Tensor& gradient_of(const Tensor& x);

/// Sets every byte of a contiguous tensor.
void fill_bytes(const Tensor& x, std::uint8_t value);

/// A debugging aid, also set by TARE_POISON=1: new tensors start as 0xFF bytes, which is NaN or -1, so an
/// element that a kernel leaves unwritten shows.
bool& poison_new_tensors();

/// A host tensor of a data set that shows `bytes` of memory from elsewhere, aligned as a block is.
Tensor borrow(std::shared_ptr<std::byte> memory, std::size_t bytes, const TensorSpec& spec);

/// A new tensor in the name of the current owner; under ShapesOnly it has no memory.
Tensor allocate(const TensorSpec& spec, Device device);

}  // namespace tare
