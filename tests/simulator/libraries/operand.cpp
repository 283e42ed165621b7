#include "simulator/libraries/operand.h"

#include <cuda_bf16.h>
#include <cuda_fp16.h>

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstring>

namespace tare::simulator {
namespace {

/// Calls `body` with a value of the element type.
template <class Body>
auto with_type(cudaDataType type, Body body) {
  if (type == CUDA_R_16F) return body(__half{});
  if (type == CUDA_R_16BF) return body(__nv_bfloat16{});
  if (type == CUDA_R_32F) return body(float{});
  if (type == CUDA_R_32I) return body(std::int32_t{});
  if (type == CUDA_R_8U) return body(std::uint8_t{});
  return body(double{});
}

/// Visits the elements in row-major order.
template <class Visit>
void for_each_element(const Operand& operand, Visit visit) {
  with_type(operand.type, [&]<class T>(T) {
    T* const data = static_cast<T*>(const_cast<void*>(operand.data));
    const auto& step = operand.strides;
    for (std::int64_t i = 0; i < operand.sizes[0]; ++i) {
      for (std::int64_t j = 0; j < operand.sizes[1]; ++j) {
        for (std::int64_t k = 0; k < operand.sizes[2]; ++k) {
          for (std::int64_t l = 0; l < operand.sizes[3]; ++l) {
            visit(data[i * step[0] + j * step[1] + k * step[2] + l * step[3]]);
          }
        }
      }
    }
  });
}

/// Leaves NaNs in whatever else lives there. Only at the ends, as cuBLAS's workspace has many megabytes.
void scribble(void* workspace, std::size_t bytes) {
  if (bytes == 0) return;
  const std::size_t end = std::min<std::size_t>(bytes, 4096);
  std::memset(workspace, 0xff, end);
  std::memset(static_cast<char*>(workspace) + bytes - end, 0xff, end);
}

Range range_of(const Operand& operand) {
  const std::int64_t size = element_size(operand.type);
  const char* start = static_cast<const char*>(operand.data);
  for (int axis = 0; axis < 4; ++axis) {
    if (operand.strides[axis] < 0) start += (operand.sizes[axis] - 1) * operand.strides[axis] * size;
  }
  return {start, static_cast<std::size_t>(operand.span() * size), operand.role};
}

bool overlap(const Range& first, const Range& second) {
  const auto a = reinterpret_cast<std::uintptr_t>(first.start);
  const auto b = reinterpret_cast<std::uintptr_t>(second.start);
  return a < b + second.bytes && b < a + first.bytes;
}

/// Whether the two keep to different parts of some stride, as Q, K and V do in one projection's output.
bool interleave(const Operand& first, const Operand& second) {
  return std::ranges::any_of(first.strides, [&](std::int64_t stride) {
    const std::int64_t period = stride * element_size(first.type);
    if (period <= 0) return false;
    const auto width = [&](Operand operand) {
      const std::int64_t size = element_size(operand.type);
      for (std::int64_t& step : operand.strides) step = step * size % period == 0 ? 0 : step;
      return operand.span() * size;
    };
    const auto distance = std::bit_cast<std::int64_t>(second.data) - std::bit_cast<std::int64_t>(first.data);
    const std::int64_t offset = (distance % period + period) % period;
    return offset >= width(first) && offset + width(second) <= period;
  });
}

}  // namespace

std::int64_t element_size(cudaDataType type) {
  return with_type(type, [](auto element) { return sizeof element; });
}

int significand_bits(cudaDataType type) {
  if (type == CUDA_R_16F) return float16_bits;
  if (type == CUDA_R_16BF) return bfloat16_bits;
  return type == CUDA_R_32F ? float32_bits : float64_bits;
}

double read_element(cudaDataType type, const void* address) {
  return with_type(type, [&]<class T>(T) { return static_cast<double>(*static_cast<const T*>(address)); });
}

double round_to_bits(double value, int bits) {
  if (bits == float64_bits || !std::isfinite(value)) return value;
  // A tie goes to the even neighbour, and a carry out of the significand raises the exponent.
  const int dropped = float64_bits - bits;
  const auto word = std::bit_cast<std::uint64_t>(value);
  const std::uint64_t half = std::uint64_t{1} << (dropped - 1), odd = (word >> dropped) & 1U;
  return std::bit_cast<double>((word + half - 1 + odd) >> dropped << dropped);
}

double round_to_type(double value, cudaDataType type) {
  return with_type(type, [&]<class T>(T) { return static_cast<double>(static_cast<T>(value)); });
}

Values load(const Operand& operand, int bits) {
  Values values;
  values.reserve(operand.count());
  for_each_element(operand, [&](auto element) { values.push_back(static_cast<double>(element)); });
  if (bits < significand_bits(operand.type)) {
    for (double& value : values) value = round_to_bits(value, bits);
  }
  return values;
}

void store(const Operand& operand, const Values& values, double alpha, double beta) {
  auto next = values.begin();
  for_each_element(operand, [&]<class T>(T& element) {
    element = static_cast<T>(alpha * *next++ + (beta == 0 ? 0 : beta * static_cast<double>(element)));
  });
}

std::int64_t Operand::span() const {
  std::int64_t elements = 1;
  for (int axis = 0; axis < 4; ++axis) elements += (sizes[axis] - 1) * std::abs(strides[axis]);
  return elements;
}

bool Operand::overlaps_itself() const {
  std::array axes{0, 1, 2, 3};
  std::ranges::sort(axes, {}, [&](int axis) { return std::abs(strides[axis]); });
  std::int64_t reach = 0;
  for (const int axis : axes) {
    if (sizes[axis] > 1 && std::abs(strides[axis]) <= reach) return true;
    reach += (sizes[axis] - 1) * std::abs(strides[axis]);
  }
  return false;
}

bool is_aligned(const void* pointer, std::int64_t alignment) {
  return reinterpret_cast<std::uintptr_t>(pointer) % alignment == 0;
}

cudaError_t submit_checked(const std::string& call, cudaStream_t stream, const Footprint& footprint,
                           std::function<void()> compute) {
  std::vector<Range> ranges;
  std::vector<const Operand*> earlier;
  const auto add = [&](const Operand& operand, bool written) {
    if (operand.count() == 0) return;
    const std::string subject = call + ": " + operand.role;
    if (operand.data == nullptr) violation(subject + " is null");
    if (!is_aligned(operand.data, operand.alignment)) {
      violation(subject + " is not aligned to " + std::to_string(operand.alignment) + " bytes");
    }
    const Range range = range_of(operand);
    if (written && operand.overlaps_itself()) violation(subject + " overlaps itself");
    for (const Operand* other : earlier) {
      if (written && overlap(range, range_of(*other)) &&
          !(footprint.may_interleave && interleave(operand, *other)))
        violation(subject + " overlaps " + other->role);
    }
    earlier.push_back(&operand);
    ranges.push_back(range);
  };
  for (const Operand& input : footprint.inputs) add(input, false);
  for (const Operand& output : footprint.outputs) add(output, true);

  const Workspace workspace = footprint.workspace;
  if (workspace.bytes > 0) {
    const Range range{workspace.start, workspace.bytes, "the workspace"};
    if (range.start == nullptr) violation(call + ": the workspace is null");
    if (!is_aligned(range.start, workspace_alignment)) violation(call + ": the workspace is misaligned");
    for (const Range& other : ranges) {
      if (overlap(range, other)) violation(call + ": the workspace overlaps " + other.role);
    }
    ranges.push_back(range);
  }

  const auto work = [workspace, compute = std::move(compute)] {
    scribble(workspace.start, workspace.bytes);
    compute();
  };
  return submit(stream, {call, std::move(ranges), work});
}

cudaError_t submit_product(const std::string& call, cudaStream_t stream, const Product& product) {
  const Footprint footprint{
      {product.left, product.right}, {product.result}, {product.workspace, product.workspace_bytes}};
  return submit_checked(call, stream, footprint, [p = product] {
    store(p.result, p.multiply(load(p.left, p.input_bits), load(p.right, p.input_bits)), p.alpha, p.beta);
  });
}

}  // namespace tare::simulator
