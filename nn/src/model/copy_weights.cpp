// copy_weights(): copying or averaging one model's weights into another model.
#include <tare/core/autograd.h>
#include <tare/ops/math.h>

#include "base/fail.h"
#include "model/omissions.h"
#include "model/quantized.h"

namespace tare::nn {

void copy_weights(const Module& from, const Module& to, double keep) {
  if (!(keep >= 0 && keep <= 1)) fail<ValueError>("copy_weights: got {} for `keep`, expected 0 to 1", keep);
  const auto sources = ModuleState::of(from).all_parameters(), targets = ModuleState::of(to).all_parameters();
  if (sources.size() != targets.size())
    fail<ValueError>(
        "copy_weights: the source model has {} parameters and buffers, but the target has {}; both must have "
        "the same architecture",
        sources.size(), targets.size());
  for (std::size_t i = 0; i < sources.size(); ++i) {
    const Parameter &source = sources[i].parameter, &target = targets[i].parameter;
    const Shape& shape = source.shape();
    if (sources[i].name != targets[i].name || source.dtype() != target.dtype() ||
        (target.is_built() && target.shape() != shape)) {
      fail<ValueError>(
          "copy_weights: the source's '{}' ({} {}) does not match the target's '{}'; their names, types and "
          "shapes must be equal",
          sources[i].name, source.dtype(), shape, targets[i].name);
    }
  }

  const NoGrad no_grad;
  for (std::size_t i = 0; i < sources.size(); ++i) {
    const Parameter& target = targets[i].parameter;
    const Tensor value = dequantized(stored_value(sources[i].parameter, sources[i].parameter.shape()));
    note_write(ParameterState::of(target), false);
    // A target without a value has nothing to average with, so it gets a plain copy.
    const bool blends = keep > 0 && is_floating(value.dtype()) &&
                        (table_of(target) != nullptr || existing_value(target).defined());
    const Tensor old = blends ? target.value() : Tensor();
    assign(target, blends ? keep * old + (1 - keep) * value.to(old.device()).to(old.dtype()) : value);
  }
}

}  // namespace tare::nn
