#pragma once

#include <tare/data/dataset.h>

#include "base/fail.h"

namespace tare::data {

/// Returns the field called `name`. "inputs" or "targets" selects that part's tensor, if it has only one.
inline Tensor field_of(const Sample& sample, const std::string& name, const char* caller) {
  if (sample.inputs.contains(name)) return sample.inputs[name];
  if (sample.targets.contains(name)) return sample.targets[name];
  if (name == "inputs" && sample.inputs.size() == 1) return sample.inputs;
  if (name == "targets" && sample.targets.size() == 1) return sample.targets;
  fail<ValueError>(
      "{}: got '{}' as the option `field`, expected one tensor among the inputs {} and targets {}", caller,
      name, sample.inputs, sample.targets);
}

}  // namespace tare::data
