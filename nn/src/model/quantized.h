// Note [8-bit weights]
//
// Each row is a float32 scale times whole numbers from -127 to 127. The value of such a parameter is a uint8
// matrix of those numbers plus 128, and the scales follow it in the same block, so that they are copied and
// freed with it.
//
// Files hold the float32 values that the numbers stand for. A scale has only 16 significant bits, so its
// products are exact, and rounding them again gives the same numbers and the same scale.
#pragma once

#include <tare/ops/view.h>

#include "model/state.h"

namespace tare::nn {

inline bool can_be_quantized(const ParameterState& parameter) {
  return parameter.may_stay_narrow && parameter.options.dtype == float32 && parameter.table == nullptr;
}

/// Whether the values that it is given are rounded.
inline bool stays_in_8_bits(const ParameterState& parameter) {
  return parameter.is_frozen && can_be_quantized(parameter) && parameter.stored_type == uint8;
}

bool is_quantized(const Tensor& value);
/// Its elements are not yet set.
Tensor new_quantized(const Shape& shape, Device device);
/// One for each row.
Tensor scales_of(const Tensor& quantized);
/// Rounds `rows`, of any floating-point type, into those of `quantized` from `first` on.
void quantize_into(const Tensor& quantized, std::int64_t first, const Tensor& rows);
/// The float32 values that quantize_into() would make of `rows` on the host.
Tensor rounded_to_8_bits(const Tensor& rows);
/// The float32 values that some numbers stand for, with a scale for each of their rows.
Tensor dequantized(const Tensor& numbers, const Tensor& scales);
/// Any other value is returned as it is.
Tensor dequantized(const Tensor& value);

/// Stretches of the rows of a matrix that are convenient to move.
std::vector<Slice> row_chunks(const Shape& matrix);
/// Of any value that is a matrix. Those in 8 bits come in float32.
Tensor rows_on_host(const Tensor& value, const Slice& rows);

}  // namespace tare::nn
