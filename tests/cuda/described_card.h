// Loads the card description in the file TARE_CARD, so that the real cuDNN can plan without a device.
#pragma once

#include <fstream>
#include <iterator>

#include "base/environment.h"
#include "libraries/convolution_plan.h"

namespace tare::test {

inline const cuda::Descriptor& described_card() {
  static const auto* card = [] {
    std::ifstream file(environment("TARE_CARD").value_or(""));
    const std::string json(std::istreambuf_iterator<char>(file), {});
    return new cuda::Descriptor(
        cuda::Descriptor(CUDNN_BACKEND_DEVICEPROP_DESCRIPTOR)
            .set(CUDNN_ATTR_DEVICEPROP_JSON_REPRESENTATION, CUDNN_TYPE_CHAR, json.size(), json.data())
            .finalize());
  }();
  return *card;
}

/// Returns the plan that the CUDA back end would use on the described card.
inline std::optional<cuda::Plan> offline_plan(const Convolution& op, Signature signature) {
  const auto even = cuda::evenly_padded(op);
  if (even) signature.outputs = even->infer(signature.inputs);
  return cuda::choose_plan(cuda::convolution_request(even.value_or(op), signature), described_card());
}

}  // namespace tare::test
