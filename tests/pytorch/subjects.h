// Makes the layers, losses and optimizers that fixtures describe.
#pragma once

#include <tare/nn/layers.h>
#include <tare/nn/losses.h>
#include <tare/nn/optimizers.h>

#include "pytorch/fixture.h"

namespace tare::test {

/// A layer, and how a case calls it. The field "x" goes from one to the next.
struct Stage {
  nn::Layer layer;
  std::function<Fields(const Fields&)> call;
};

/// `earlier` holds any weight that the layer is tied to.
Stage make_stage(const Entry& layer, DType dtype, const nn::Module& earlier);
nn::Loss make_loss(const Entry& loss);
nn::Optimizer make_optimizer(const Entry& optimizer, const std::vector<Entry>& groups);

/// The parameter or buffer with this dotted name.
nn::Parameter find_parameter(const nn::Module& model, const std::string& name);

}  // namespace tare::test
