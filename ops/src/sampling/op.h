// The two ops that draw random numbers. Element i takes its bits from Philox block i / per_block, on every
// device. A replica's elements are numbered as in the whole batch.
#pragma once

#include "common/checks.h"
#include "random/keys.h"
#include "random/philox.h"

namespace tare {

/// A RandomKey as a kernel sees it. The key's step, if it has one, is the op's last input.
struct Draw {
  std::uint64_t seed, stream;
  const std::int64_t* step;
  std::int64_t first;  ///< The index of the first element in the random stream.

  TARE_PORTABLE std::uint64_t current_stream() const { return step != nullptr ? stream + *step : stream; }
};

struct RandomOp : Op {
  RandomOp(const RandomKey& key, std::int64_t first)
      : seed(key.seed), stream(key.stream), has_step(key.step.defined()), first(key.first + first) {}

  void attributes(Attributes& list) const override {
    list.add("seed", seed).add("stream", stream).add("first", first);
  }

  Draw draw(const Launch& launch) const {
    return {seed, stream, has_step ? static_cast<const std::int64_t*>(launch.inputs.back()) : nullptr, first};
  }

  std::uint64_t seed, stream;
  bool has_step;
  std::int64_t first;
};

/// (optional step) -> values in [0, 1)
struct Uniform : RandomOp {
  Uniform(const RandomKey& key, std::int64_t first, const Shape& shape, DType dtype)
      : RandomOp(key, first), shape(shape), dtype(dtype) {}

  std::string_view name() const override { return "random_uniform"; }
  Specs infer(const Specs& /*inputs*/) const override { return {TensorSpec::dense(shape, dtype)}; }

  template <class T>
  static constexpr int per_block = sizeof(RandomBlock) / sizeof(T);

  /// Returns the `i`th number of a block, with as many random bits as T's significand holds.
  template <class T>
  TARE_PORTABLE static T value(const RandomBlock& block, int i) {
    if constexpr (std::is_same_v<T, float>) {
      return static_cast<float>(static_cast<std::int32_t>(block.word[i] >> 8U)) * 0x1p-24F;
    } else {
      return static_cast<double>(std::uint64_t{block.word[2 * i]} << 21U | block.word[2 * i + 1] >> 11U) *
             0x1p-53;
    }
  }

  Shape shape;
  DType dtype;
};

/// (x, optional step) -> y. It is its own gradient: the same key draws the same mask.
struct TARE_BACK_END_API Dropout : RandomOp {
  Dropout(const RandomKey& key, std::int64_t first, double rate) : RandomOp(key, first), rate(rate) {}

  std::string_view name() const override { return "dropout"; }
  void attributes(Attributes& list) const override { RandomOp::attributes(list.add("rate", rate)); }
  Traits traits() const override {
    return {.may_overwrite_input = true, .fixed_gradient = true, .twice_differentiable = true};
  }
  AxisMap axes(const Signature& signature, int /*input*/) const override {
    return AxisMap::kept(signature.inputs[0].shape.rank());
  }
  Specs infer(const Specs& inputs) const override {
    return {TensorSpec::dense(inputs[0].shape, inputs[0].dtype)};
  }
  Backward gradient(const Tensors& inputs, const Tensors& outputs) const override;

  static constexpr int per_block = 4;
  /// Returns the least random word for which an element is kept.
  std::uint32_t threshold() const { return static_cast<std::uint32_t>(rate * 0x1p32); }
  double scale() const { return 1 / (1 - rate); }

  double rate;
};

}  // namespace tare
