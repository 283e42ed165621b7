// Strided arrays in device memory, and work that computes some of them from others.
#pragma once

#include <library_types.h>

#include <array>
#include <cstdint>
#include <functional>
#include <vector>

#include "simulator/control.h"
#include "simulator/runtime/submit.h"

namespace tare::simulator {

/// Bits of significand.
constexpr int float64_bits = 53, float32_bits = 24, tf32_bits = 11, float16_bits = 11, bfloat16_bits = 8;

/// An operand's elements in row-major order.
using Values = std::vector<double>;

/// Element types are CUDA_R_16F, CUDA_R_16BF, CUDA_R_32F and CUDA_R_64F. Fusions also have CUDA_R_32I, and
/// CUDA_R_8U for booleans.
std::int64_t element_size(cudaDataType type);
int significand_bits(cudaDataType type);
double read_element(cudaDataType type, const void* address);
double round_to_bits(double value, int bits);
/// Unlike round_to_bits(), it overflows and underflows as the type does.
double round_to_type(double value, cudaDataType type);

/// Ampere brought TF32 and bfloat16.
inline bool is_ampere_or_later(int device) { return compute_capability(device) >= 80; }

/// Calls `body` with a value of the type in which sums of that compute type are accumulated.
template <class Body>
auto with_accumulator(cudaDataType compute_type, Body body) {
  return compute_type == CUDA_R_64F || settings().wide_sums ? body(double{}) : body(float{});
}

template <class To, class From>
std::vector<To> converted(const std::vector<From>& values) {
  return {values.begin(), values.end()};
}

struct Operand {
  const char* role = "";
  cudaDataType type = CUDA_R_32F;
  std::array<std::int64_t, 4> sizes{}, strides{};
  const void* data = nullptr;
  std::int64_t alignment = element_size(type);

  std::int64_t count() const { return sizes[0] * sizes[1] * sizes[2] * sizes[3]; }
  /// Elements from the lowest address to the highest, gaps included.
  std::int64_t span() const;
  /// Whether some axis steps less far than the faster axes reach.
  bool overlaps_itself() const;
};

/// For use inside work. A zero beta leaves the old elements unread.
Values load(const Operand& operand, int bits = float64_bits);
void store(const Operand& operand, const Values& values, double alpha = 1, double beta = 0);

struct Workspace {
  void* start;
  std::size_t bytes;
};

/// The device memory of one call. What is both read and written is an output. Empty operands are ignored.
struct Footprint {
  std::vector<Operand> inputs, outputs;
  Workspace workspace;
  bool may_interleave = false;  ///< Whether an output may lie in the gaps of another operand.
};

/// result = alpha * multiply(left, right) + beta * result, where a zero beta leaves the old result unread.
struct Product {
  Operand left, right, result;
  double alpha, beta;
  int input_bits;  ///< What the inputs are rounded to first.
  void* workspace;
  std::size_t workspace_bytes;
  std::function<Values(const Values& left, const Values& right)> multiply;
};

constexpr std::int64_t workspace_alignment = 256;
bool is_aligned(const void* pointer, std::int64_t alignment);

/// These check the pointers and queue the work.
cudaError_t submit_checked(const std::string& call, cudaStream_t stream, const Footprint& footprint,
                           std::function<void()> compute);
cudaError_t submit_product(const std::string& call, cudaStream_t stream, const Product& product);

}  // namespace tare::simulator
