#pragma once

#include <tare/core/op.h>

#include "conv/window.h"

namespace tare {

/// Three ops in one, since each pass finds one of images x, filters w and output y from the other two.
struct Convolution : Op {
  enum class Pass : std::uint8_t {
    forward,          ///< (x, w, on the CPU an optional bias) -> y
    input_gradient,   ///< (dy, w) -> dx
    filter_gradient,  ///< (x, dy) -> dw
  };

  Convolution(Pass pass, const Window& window, std::int64_t filters, std::int64_t groups)
      : pass(pass), window(window), filters(filters), groups(groups) {}

  std::string_view name() const override;
  std::string settings() const override;
  Specs infer(const Specs& inputs) const override;
  Backward gradient(const Tensors& inputs, const Tensors& outputs) const override;

  Shape filter_shape() const {
    return {filters, window.rows.taps, window.columns.taps, window.channels / groups};
  }

  /// Something about each of the three tensors, by role.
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
};

}  // namespace tare
