// What a Tensor handle points to.
#pragma once

#include <tare/core/op.h>

#include <memory>
#include <string_view>

#include "memory/storage.h"

namespace tare {

struct Node;

struct TensorImpl {
  TensorImpl(std::shared_ptr<Storage> storage, const TensorSpec& spec);
  ~TensorImpl();
  TensorImpl(const TensorImpl&) = delete;
  TensorImpl& operator=(const TensorImpl&) = delete;

  /// A new tensor, with no history, that shows `storage` through `spec`.
  static Tensor make(std::shared_ptr<Storage> storage, const TensorSpec& spec);
  /// Throws for an undefined tensor.
  static TensorImpl& of(const Tensor& x);
  static const std::shared_ptr<TensorImpl>& pointer(const Tensor& x) { return x.impl_; }
  /// Nothing else can see the memory of `x`, so it may be overwritten or kept.
  static bool is_sole_owner(const Tensor& x);

  /// The first element. Throws if the tensor was made under ShapesOnly.
  std::byte* data() const;

  std::shared_ptr<Storage> storage;
  TensorSpec spec;

  std::shared_ptr<Node> node;  ///< The op that produced this tensor, if its gradient was noted.
  int output = 0;              ///< Which of that op's outputs this is.
  bool is_variable = false;    ///< A leaf that collects its gradient.
  Tensor grad;

  /// "softmax" or "sigmoid" if that produced the values, so that a loss can refuse them in place of logits.
  std::string_view squashed_by;

  Tensor lengths;  ///< See Note [Lengths].
  Tensor rows;     ///< Of a sparse gradient.
  /// These go wherever the tensor goes, into and out of a recording too.
  static constexpr std::array companions = {&TensorImpl::lengths, &TensorImpl::rows};
};

inline const TensorSpec& spec_of(const Tensor& x) { return TensorImpl::of(x).spec; }

/// The memory of `x` seen through another spec. No gradient is noted.
Tensor alias(const Tensor& x, const TensorSpec& spec);

/// A new tensor in the name of the current owner; under ShapesOnly it has no memory.
Tensor allocate(const TensorSpec& spec, Device device);

}  // namespace tare
