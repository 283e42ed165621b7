#include "format/graph.h"

#include <tare/core/autograd.h>
#include <tare/ops/math.h>
#include <tare/ops/view.h>

#include "base/fail.h"
#include "files/files.h"
#include "tensor/impl.h"

namespace tare::onnx {
namespace {

constexpr std::array<std::pair<int, DType>, 8> type_codes{{{1, float32},
                                                           {2, uint8},
                                                           {6, int32},
                                                           {7, int64},
                                                           {9, boolean},
                                                           {10, float16},
                                                           {11, float64},
                                                           {16, bfloat16}}};

Tensor read_part(const SourceFile& file, std::uint64_t offset, const Shape& shape, DType dtype) {
  const OwnerScope owner(memory::Kind::data);
  const Tensor part = empty(shape, {dtype == boolean ? uint8 : dtype, Device::cpu()});
  if (part.elements() > 0) file.read(offset, {TensorImpl::of(part).data(), spec_of(part).bytes()});
  return dtype == boolean ? part != 0 : part;
}

}  // namespace

std::optional<DType> dtype_of_code(std::int64_t code) {
  const auto* found = std::ranges::find(type_codes, code, &std::pair<int, DType>::first);
  return found != type_codes.end() ? std::optional(found->second) : std::nullopt;
}

int code_of(DType dtype) {
  return std::ranges::find(type_codes, dtype, &std::pair<int, DType>::second)->first;
}

std::string name_of_code(std::int64_t code) {
  static const std::map<std::int64_t, std::string_view> others{{no_tensor, "sequence, map or optional"},
                                                               {0, "undefined"},
                                                               {3, "int8"},
                                                               {4, "uint16"},
                                                               {5, "int16"},
                                                               {8, "string"},
                                                               {12, "uint32"},
                                                               {13, "uint64"},
                                                               {14, "complex64"},
                                                               {15, "complex128"}};
  if (const auto dtype = dtype_of_code(code)) return to_string(*dtype);
  return others.contains(code) ? std::string(others.at(code)) : text("number {}", code);
}

Tensor StoredTensor::read() const {
  return values.defined() ? values : read_part(SourceFile(path), offset, shape, dtype());
}

double StoredTensor::first_element() const {
  return (values.defined() ? flatten(values)[0] : read_part(SourceFile(path), offset, {}, dtype()))
      .item<double>();
}

void StoredTensor::read_into(const Tensor& target) const {
  const NoGrad no_grad;
  const auto put = [](const Tensor& place, const Tensor& part) {
    const OwnerScope passing(memory::Kind::data);
    place.copy_from(part.to(place.dtype()));
  };
  constexpr std::uint64_t part_bytes = 4 << 20;
  if (values.defined() || bytes() <= part_bytes) return put(target, read());
  const SourceFile file(path);
  const std::uint64_t row_bytes = bytes() / shape[0];
  const auto at_once = static_cast<std::int64_t>(std::max<std::uint64_t>(part_bytes / row_bytes, 1));
  for (std::int64_t first = 0; first < shape[0]; first += at_once) {
    const Tensor place = slice(target, 0, {first, first + at_once});
    put(place, read_part(file, offset + first * row_bytes, place.shape(), dtype()));
  }
}

const Attribute* Node::find(std::string_view attribute) const {
  const auto found = std::ranges::find(attributes, attribute, &Attribute::name);
  return found != attributes.end() ? &*found : nullptr;
}

}  // namespace tare::onnx
