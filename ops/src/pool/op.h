// The pooling ops, for all devices.
#pragma once

#include "common/checks.h"
#include "conv/window.h"

namespace tare {

enum class Pooling : bool { max, average };

struct PoolOp : Op, Divisible {
  PoolOp(Pooling pooling, const Window& window) : pooling(pooling), window(window) {}
  void attributes(Attributes& list) const override { window.describe(list); }
  std::vector<int> row_axes(const Signature& signature, std::int64_t rows) const override {
    return first_axes(signature, window.batch, rows);
  }

  /// Max pooling saves the "winner" of each window: the row-major index of its largest element. That usually
  /// fits in a byte, and means that the input need not be saved.
  DType winner_type() const { return window.rows.taps * window.columns.taps <= 256 ? uint8 : int32; }

  /// Calls `f(T{}, Winner{})`.
  template <class F>
  void with_types(DType dtype, F f) const {
    // This avoids with_real_type(), because nvcc 12 warns about a lambda here that captures `f`.
    dtype == float64 ? with_winner_type(double{}, f) : with_winner_type(float{}, f);
  }
  template <class T, class F>
  void with_winner_type(T real, F f) const {
    winner_type() == uint8 ? f(real, std::uint8_t{}) : f(real, std::int32_t{});
  }

  Pooling pooling;
  Window window;
};

/// (x) -> (y, winners if max)
struct TARE_BACK_END_API Pool : PoolOp {
  using PoolOp::PoolOp;
  std::string_view name() const override { return pooling == Pooling::max ? "max_pool2d" : "average_pool2d"; }
  AxisMap axes(const Signature& /*signature*/, int /*input*/) const override {
    return AxisMap::kept(1).set(3, 3);
  }
  Traits traits() const override { return {.fixed_gradient = true, .twice_differentiable = true}; }
  std::shared_ptr<const Op> for_rows(std::int64_t count, std::int64_t rows,
                                     const Shape& /*part*/) const override {
    return for_images(*this, count, rows);
  }
  Specs infer(const Specs& inputs) const override;
  Backward gradient(const Tensors& inputs, const Tensors& outputs) const override;
};

/// (dy, winners if max) -> dx
struct TARE_BACK_END_API PoolGradient : PoolOp {
  using PoolOp::PoolOp;
  std::string_view name() const override {
    return pooling == Pooling::max ? "max_pool2d_gradient" : "average_pool2d_gradient";
  }
  std::shared_ptr<const Op> for_rows(std::int64_t count, std::int64_t rows,
                                     const Shape& /*part*/) const override {
    return for_images(*this, count, rows);
  }
  Specs infer(const Specs& inputs) const override {
    return {TensorSpec::dense(window.input_shape(), inputs[0].dtype)};
  }
  Traits traits() const override { return {.fixed_gradient = true, .twice_differentiable = true}; }
  Backward gradient(const Tensors& inputs, const Tensors& outputs) const override;
};

}  // namespace tare
