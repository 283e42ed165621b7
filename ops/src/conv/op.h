// The convolution op, for all devices.
#pragma once

#include <tare/core/bytes.h>
#include <tare/core/op.h>

#include "conv/window.h"
#include "tensor/precision.h"

namespace tare {

/// A convolution or one of its two gradients. Each pass computes one of the images x, the filters w and the
/// output y from the other two. Only the CPU's forward pass takes a bias, and only if it is not pointwise.
struct TARE_BACK_END_API Convolution : Op, Divisible {
  enum class Pass : std::uint8_t {
    forward,          ///< (x, w, optional bias) -> y
    input_gradient,   ///< (dy, w) -> dx
    filter_gradient,  ///< (x, dy) -> dw
  };

  Convolution(Pass pass, const Window& window, std::int64_t filters, std::int64_t groups)
      : pass(pass), window(window), filters(filters), groups(groups) {}

  std::string_view name() const override;
  void attributes(Attributes& list) const override {
    window.describe(list.add("pass", name()).add("groups", groups).add("tf32", allows_tf32));
  }
  AxisMap axes(const Signature& /*signature*/, int input) const override {
    return AxisMap::kept(input == 0 ? 1 : 0);
  }
  Traits traits() const override { return {.fixed_gradient = true, .twice_differentiable = true}; }
  std::vector<int> row_axes(const Signature& signature, std::int64_t rows) const override {
    std::vector<int> axes = first_axes(signature, window.batch, rows);
    if (axes.empty()) return axes;
    if (pass == Pass::filter_gradient) return {0, 0, whole};
    std::fill(axes.begin() + 1, axes.end() - 1, whole);
    return axes;
  }
  std::shared_ptr<const Op> for_rows(std::int64_t count, std::int64_t rows,
                                     const Shape& /*part*/) const override {
    return for_images(*this, count, rows);
  }
  Specs infer(const Specs& inputs) const override;
  Backward gradient(const Tensors& inputs, const Tensors& outputs) const override;
  double flops(const Signature& /*signature*/) const override {
    return 2 * static_cast<double>(window.output_shape(1).elements()) *
           static_cast<double>(filter_shape().elements());
  }
  /// Returns the most workspace that a cuDNN engine may ask for. Engines that need more are not used.
  static std::size_t engine_limit(const Signature& signature) {
    return signature.inputs[0].bytes() + signature.inputs[1].bytes() + signature.outputs[0].bytes() +
           (16_MiB).count();
  }
  /// With uneven padding, the input gradient is cropped from a larger one, which needs extra workspace.
  std::size_t workspace_bound(const Signature& signature) const override {
    const bool is_even =
        window.rows.before == window.rows.after && window.columns.before == window.columns.after;
    return engine_limit(signature) * (pass == Pass::input_gradient && !is_even ? 2 : 1);
  }

  bool is_pointwise() const {
    const auto is_plain = [](const Slide& s) {
      return s.taps == 1 && s.stride == 1 && s.before + s.after == 0;
    };
    return is_plain(window.rows) && is_plain(window.columns) && groups == 1;
  }
  Shape filter_shape() const {
    return {filters, window.rows.taps, window.columns.taps, window.channels / groups};
  }

  /// One value, such as a pointer, for each of x, w and y, whichever of them are the inputs of this pass.
  template <class T>
  struct Roles {
    T x, w, y;
  };
  template <class T>
  Roles<T> roles(const T& first_input, const T& second_input, const T& output) const {
    if (pass == Pass::forward) return {first_input, second_input, output};
    if (pass == Pass::input_gradient) return {output, second_input, first_input};
    return {first_input, output, second_input};
  }
  Roles<void*> roles(const Launch& launch) const {
    return roles(launch.inputs[0], launch.inputs[1], launch.outputs[0]);
  }

  Pass pass;
  Window window;
  std::int64_t filters, groups;
  bool allows_tf32 = convolution_allows_tf32();
};

}  // namespace tare
