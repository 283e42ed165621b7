#include "model/quantized.h"

#include <tare/nn/quantize.h>
#include <tare/ops/math.h>
#include <tare/ops/reduce.h>

#include <cmath>

#include "base/fail.h"
#include "replica/holders.h"
#include "tensor/tracer.h"

namespace tare::nn {
namespace {

constexpr double most_levels = 127, level_of_zero = 128;

std::int64_t bytes_before_scales(const Shape& shape) {
  return static_cast<std::int64_t>(round_up(shape.elements()));
}

Tensor with_16_bits(const Tensor& scales) {
  std::vector<float> all = scales.to_vector<float>();
  for (float& scale : all) {
    int exponent = 0;
    const float fraction = std::frexp(scale, &exponent);
    scale = std::ldexp(std::nearbyint(std::ldexp(fraction, 16)), exponent - 16);
  }
  return Tensor::from(all);
}

/// Returns the 8-bit numbers and the scales. A NaN or infinity makes the scale of its row non-finite.
std::pair<Tensor, Tensor> rounded(const Tensor& rows) {
  const Tensor scales = with_16_bits(max(abs(rows), 1) / most_levels);
  const Tensor levels = round(rows / expand_dims(scales, 1));
  return {(clip(where(isfinite(levels), levels, 0), -most_levels, most_levels) + level_of_zero).to(uint8),
          scales};
}

void quantize_value(ParameterState& parameter) {
  const std::lock_guard lock(parameter.mutex);
  const Tensor& old = parameter.value;
  if (old.defined() && !is_quantized(old) && !TensorImpl::of(old).storage->is_released()) {
    const OwnerScope owner(TensorImpl::of(old).storage->owner().layer, memory::Kind::parameter);
    const Tensor value = new_quantized(old.shape(), old.device());
    quantize_into(value, 0, old);
    std::exchange(parameter.value, value).release();  // Frees its optimizer state too.
  }
  parameter.stored_type = uint8;
  if (const auto module = parameter.module.lock()) ++module->changes;
}

}  // namespace

bool is_quantized(const Tensor& value) {
  const TensorImpl& impl = TensorImpl::of(value);
  return impl.spec.dtype == uint8 && impl.storage->owner().kind == memory::Kind::parameter &&
         impl.storage->bytes() > impl.spec.bytes();
}

Tensor new_quantized(const Shape& shape, Device device) {
  const std::int64_t bytes = bytes_before_scales(shape) + shape[0] * std::int64_t{sizeof(float)};
  return alias(empty({bytes}, {uint8, device}), TensorSpec::dense(shape, uint8));
}

Tensor scales_of(const Tensor& quantized) {
  return alias(quantized, {float32,
                           {quantized.shape()[0]},
                           {1},
                           bytes_before_scales(quantized.shape()) / std::int64_t{sizeof(float)}});
}

void quantize_into(const Tensor& quantized, std::int64_t first, const Tensor& rows) {
  const HostWork work;
  for (const Slice& chunk : row_chunks(rows.shape())) {
    const auto [numbers, scales] = rounded(rows_on_host(rows, chunk).to(float32));
    const Slice place{first + *chunk.start, first + *chunk.stop};
    slice(quantized, 0, place).copy_from(numbers);
    slice(scales_of(quantized), 0, place).copy_from(scales);
  }
}

Tensor rounded_to_8_bits(const Tensor& rows) {
  const auto [numbers, scales] = rounded(rows);
  return dequantized(numbers, expand_dims(scales, 1));
}

Tensor dequantized(const Tensor& numbers, const Tensor& scales) {
  return (numbers.to(float32) - level_of_zero) * scales;
}

Tensor dequantized(const Tensor& value) {
  return is_quantized(value) ? dequantized(value, expand_dims(scales_of(value), 1)) : value;
}

std::vector<Slice> row_chunks(const Shape& matrix) {
  constexpr std::int64_t elements = 1 << 18;
  const std::int64_t rows = elements / std::max<std::int64_t>(matrix[1], 1) + 1;
  std::vector<Slice> all;
  for (std::int64_t first = 0; first < matrix[0]; first += rows)
    all.push_back({first, std::min(first + rows, matrix[0])});
  return all;
}

Tensor rows_on_host(const Tensor& value, const Slice& rows) {
  const auto of = [&](const Tensor& x) { return slice(x.detach(), 0, rows).to(Device::cpu()); };
  return is_quantized(value) ? dequantized(of(value), expand_dims(of(scales_of(value)), 1)) : of(value);
}

// The smallest matrices are quantized first, which frees memory for the largest.
void quantize(const Module& model) {
  stop_tracing("quantizes weights");
  if (this_replica() != nullptr)
    fail<ValueError>("quantize: a replica cannot quantize weights; call it outside the replicas");
  std::vector<std::pair<std::int64_t, ParameterState*>> all;
  for (const auto& [name, parameter] : model.parameters()) {
    ParameterState& state = ParameterState::of(parameter);
    if (state.is_frozen && can_be_quantized(state))
      all.emplace_back(parameter.is_built() ? parameter.shape().elements() : 0, &state);
  }
  if (all.empty())
    fail<ValueError>(
        "quantize: the model has no frozen float32 Dense or Embedding layer; call freeze() or add_lora() "
        "first");
  std::ranges::stable_sort(all, {}, [](const auto& each) { return each.first; });
  for (const auto& [elements, state] : all) quantize_value(*state);
}

}  // namespace tare::nn
