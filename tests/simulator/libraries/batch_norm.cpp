#include "simulator/libraries/batch_norm.h"

#include <cmath>
#include <initializer_list>

namespace tare::simulator {
namespace {

using enum BatchNorm::Role;

/// Calls `visit(channel, index)` for each element of x, as load() orders them.
template <class Visit>
void for_each_element(const BatchNorm& norm, Visit visit) {
  const auto [batch, channels, height, width] = norm.tensors[x].sizes;
  for (std::int64_t i = 0; i < norm.tensors[x].count(); ++i) visit(i / (height * width) % channels, i);
}

double channel_size(const BatchNorm& norm) {
  return static_cast<double>(norm.tensors[x].count()) / norm.tensors[x].sizes[1];
}

void forward(const BatchNorm& norm, double added_variance, double factor) {
  const auto& tensors = norm.tensors;
  const Values scales = load(tensors[scale]), biases = load(tensors[bias]);
  const double count = channel_size(norm);
  Values values = load(tensors[x]), means(scales.size()), squares(scales.size()), inverses;
  for_each_element(norm, [&](auto c, auto i) { means[c] += values[i]; });
  for (double& sum : means) sum /= count;
  for_each_element(norm, [&](auto c, auto i) {
    values[i] -= means[c];
    squares[c] += values[i] * values[i];
  });
  for (const double sum : squares) inverses.push_back(1 / std::sqrt(sum / count + added_variance));
  for_each_element(norm,
                   [&](auto c, auto i) { values[i] = values[i] * inverses[c] * scales[c] + biases[c]; });
  store(tensors[y], values);
  store(tensors[mean], means);
  store(tensors[inverse_deviation], inverses);
  if (!norm.has(new_mean)) return;

  // The factor weights the new batch, whose variance is unbiased here.
  Values running_means = load(tensors[old_mean]), running_variances = load(tensors[old_variance]);
  for (std::size_t c = 0; c < means.size(); ++c) {
    running_means[c] += factor * (means[c] - running_means[c]);
    running_variances[c] += factor * (squares[c] / (count - 1) - running_variances[c]);
  }
  store(tensors[new_mean], running_means);
  store(tensors[new_variance], running_variances);
}

void backward(const BatchNorm& norm) {
  const auto& tensors = norm.tensors;
  const Values scales = load(tensors[scale]), means = load(tensors[mean]),
               inverses = load(tensors[inverse_deviation]);
  const double count = channel_size(norm);
  Values normalized = load(tensors[x]), gradient = load(tensors[y]);
  Values d_scales(scales.size()), d_biases(scales.size());
  for_each_element(norm, [&](auto c, auto i) {
    normalized[i] = (normalized[i] - means[c]) * inverses[c];
    d_scales[c] += gradient[i] * normalized[i];
    d_biases[c] += gradient[i];
  });
  for_each_element(norm, [&](auto c, auto i) {
    gradient[i] =
        scales[c] * inverses[c] * (gradient[i] - (d_biases[c] + normalized[i] * d_scales[c]) / count);
  });
  store(tensors[dx], gradient);
  store(tensors[dscale], d_scales);
  store(tensors[bias], d_biases);
}

}  // namespace

cudaError_t submit_norm(const std::string& call, cudaStream_t stream, const BatchNorm& norm,
                        Workspace workspace) {
  const auto& tensors = norm.tensors;
  const auto pick = [&](std::initializer_list<BatchNorm::Role> chosen) {
    std::vector<Operand> operands;
    for (const auto role : chosen) operands.push_back(tensors[role]);
    return operands;
  };
  if (norm.backward) {
    const Footprint footprint{pick({x, y, scale, mean, inverse_deviation}), pick({dx, dscale, bias}),
                              workspace};
    return submit_checked(call, stream, footprint, [norm] { backward(norm); });
  }

  Footprint footprint{pick({x, scale, bias}), pick({y, mean, inverse_deviation, new_mean, new_variance}),
                      workspace};
  // Running statistics may be updated in place.
  if (tensors[old_mean].data != tensors[new_mean].data) footprint.inputs.push_back(tensors[old_mean]);
  if (tensors[old_variance].data != tensors[new_variance].data)
    footprint.inputs.push_back(tensors[old_variance]);
  const auto by_value = [&](BatchNorm::Role role) {
    if (!norm.has(role)) return 0.0;
    if (tensors[role].data == nullptr) violation(call + ": " + tensors[role].role + " is null");
    return read_element(tensors[role].type, tensors[role].data);
  };
  return submit_checked(call, stream, footprint,
                        [norm, added_variance = by_value(epsilon), factor = by_value(average_factor)] {
                          forward(norm, added_variance, factor);
                        });
}

}  // namespace tare::simulator
