// Note [8-bit weights]
//
// Each row of a quantized matrix is a float32 scale times integers from -127 to 127. The parameter's value is
// a uint8 matrix of those integers plus 128. The scales follow the matrix in the same block of memory, so
// that they are copied and freed with it.
//
// Files hold the dequantized float32 values. A scale has only 16 significant bits, so its products are exact,
// and quantizing them again gives the same integers and the same scale.
#pragma once

#include <tare/ops/view.h>

#include "model/state.h"

namespace tare::nn {

inline bool can_be_quantized(const ParameterState& parameter) {
  return parameter.may_stay_narrow && parameter.options.dtype == float32 && parameter.table == nullptr;
}

/// Returns whether values assigned to the parameter are quantized to 8 bits.
inline bool stays_in_8_bits(const ParameterState& parameter) {
  return parameter.is_frozen && can_be_quantized(parameter) && parameter.stored_type == uint8;
}

bool is_quantized(const Tensor& value);
/// Returns an uninitialised quantized matrix.
Tensor new_quantized(const Shape& shape, Device device);
/// Returns the scales of a quantized matrix, one for each row.
Tensor scales_of(const Tensor& quantized);
/// Quantizes `rows`, of any floating-point type, into the rows of `quantized` that start at `first`.
void quantize_into(const Tensor& quantized, std::int64_t first, const Tensor& rows);
/// Returns `rows` quantized and dequantized again, in float32 on the host.
Tensor rounded_to_8_bits(const Tensor& rows);
/// Returns the float32 values of 8-bit `numbers`, given a scale for each row.
Tensor dequantized(const Tensor& numbers, const Tensor& scales);
/// Returns a quantized matrix in float32, and any other tensor unchanged.
Tensor dequantized(const Tensor& value);

/// Splits the rows of a matrix into chunks of a convenient size to copy.
std::vector<Slice> row_chunks(const Shape& matrix);
/// Returns some rows of a matrix on the host. Quantized rows are returned in float32.
Tensor rows_on_host(const Tensor& value, const Slice& rows);

}  // namespace tare::nn
