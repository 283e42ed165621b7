#include "simulator/libraries/batch_norm.h"

#include <cmath>
#include <initializer_list>
#include <utility>

namespace tare::simulator {
namespace {

using enum BatchNorm::Role;

/// Calls `visit(index)` for each element of one channel of x, as load() orders them.
template <class Visit>
void for_each_element(const BatchNorm& norm, std::size_t channel, Visit visit) {
  const auto [batch, channels, height, width] = norm.tensors[x].sizes;
  for (std::int64_t n = 0; n < batch; ++n) {
    const std::int64_t first = (n * channels + channel) * height * width;
    for (std::int64_t i = first; i < first + height * width; ++i) visit(i);
  }
}

/// In blocks, as on a GPU. One running sum over a large batch would lose far more than cuDNN does.
template <class T, class Term>
T channel_sum(const BatchNorm& norm, std::size_t channel, Term term) {
  constexpr int block_size = 256;
  T total = 0, block = 0;
  std::int64_t count = 0;
  for_each_element(norm, channel, [&](auto i) {
    block += term(i);
    if (++count % block_size == 0) total += std::exchange(block, 0);
  });
  return total + block;
}

std::int64_t channel_size(const BatchNorm& norm) {
  return norm.tensors[x].count() / norm.tensors[x].sizes[1];
}

template <class T>
void run_forward(const BatchNorm& norm, T added_variance, double factor) {
  const auto& tensors = norm.tensors;
  const auto scales = converted<T>(load(tensors[scale])), biases = converted<T>(load(tensors[bias]));
  const auto count = static_cast<T>(channel_size(norm));
  Values values = load(tensors[x]), means, squares, inverses;
  for (std::size_t c = 0; c < scales.size(); ++c) {
    const T average = channel_sum<T>(norm, c, [&](auto i) { return static_cast<T>(values[i]); }) / count;
    const auto deviation = [&](auto i) { return static_cast<T>(values[i]) - average; };
    const T square = channel_sum<T>(norm, c, [&](auto i) { return deviation(i) * deviation(i); });
    const T inverse = 1 / std::sqrt(square / count + added_variance);
    for_each_element(norm, c, [&](auto i) { values[i] = deviation(i) * inverse * scales[c] + biases[c]; });
    means.push_back(average);
    squares.push_back(square);
    inverses.push_back(inverse);
  }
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

template <class T>
void backward(const BatchNorm& norm) {
  const auto& tensors = norm.tensors;
  const auto scales = converted<T>(load(tensors[scale])), means = converted<T>(load(tensors[mean])),
             inverses = converted<T>(load(tensors[inverse_deviation]));
  const auto count = static_cast<T>(channel_size(norm));
  const Values values = load(tensors[x]);
  Values gradient = load(tensors[y]), d_scales, d_biases;
  for (std::size_t c = 0; c < scales.size(); ++c) {
    const auto normalized = [&](auto i) { return (static_cast<T>(values[i]) - means[c]) * inverses[c]; };
    const auto dy = [&](auto i) { return static_cast<T>(gradient[i]); };
    const T d_scale = channel_sum<T>(norm, c, [&](auto i) { return dy(i) * normalized(i); });
    const T d_bias = channel_sum<T>(norm, c, dy);
    for_each_element(norm, c, [&](auto i) {
      gradient[i] = scales[c] * inverses[c] * (dy(i) - (d_bias + normalized(i) * d_scale) / count);
    });
    d_scales.push_back(d_scale);
    d_biases.push_back(d_bias);
  }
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
    return submit_checked(call, stream, footprint, [norm] {
      with_accumulator(norm.tensors[mean].type, [&]<class T>(T) { backward<T>(norm); });
    });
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
                          with_accumulator(norm.tensors[mean].type,
                                           [&]<class T>(T) { run_forward<T>(norm, added_variance, factor); });
                        });
}

}  // namespace tare::simulator
