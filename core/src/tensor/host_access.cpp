// Between tensors and C++ memory.
#include <cstring>

#include "dispatch/mode.h"
#include "memory/owner.h"
#include "replica/samples.h"
#include "runtime/fail.h"
#include "tensor/impl.h"

namespace tare {
namespace {

/// A strided view on a GPU is made dense there first. Without room for that, its whole block comes over.
Tensor on_host(const Tensor& x) {
  try {
    return x.to(Device::cpu());
  } catch (const OutOfMemory&) {
    if (x.is_contiguous()) throw;
  }
  const auto elements = static_cast<std::int64_t>(TensorImpl::of(x).storage->bytes() / size_of(x.dtype()));
  return alias(alias(x, TensorSpec::dense({elements}, x.dtype())).to(Device::cpu()), spec_of(x));
}

}  // namespace

Tensor Tensor::from_memory(const void* data, const Shape& shape, DType dtype) {
  // A recording keeps the values as a constant, which a write in place must not change for the next replay.
  if (current_mode() == Mode::record) {
    const Tensor constant = eagerly([&] { return from_memory(data, shape, dtype); });
    if (MicroBatches::active != nullptr) {
      const std::string_view bytes(static_cast<const char*>(data), spec_of(constant).bytes());
      require_same_for_micro_batches("Tensor::from",
                                     static_cast<std::int64_t>(std::hash<std::string_view>()(bytes)));
    }
    return constant.clone();
  }
  const Scoped eager(current_mode(), Mode::eager);
  Tensor x = empty(shape, {dtype, Device::cpu()});
  const std::size_t bytes = spec_of(x).bytes();
  if (bytes == 0) return x;
  if (data == nullptr) fail<ValueError>("from_memory: got a null pointer for the shape {}", shape);
  std::byte* destination = TensorImpl::of(x).data();
  std::memcpy(destination, data, bytes);
  if (dtype == boolean) {  // Kernels rely on a bool being 0 or 1.
    for (std::byte& value : std::span(destination, bytes))
      value = static_cast<std::byte>(value != std::byte{});
  }
  return x;
}

Tensor Tensor::from_values(const void* data, std::int64_t count, const std::optional<Shape>& shape,
                           DType dtype) {
  if (shape && shape->elements() != count) {
    fail<ShapeError>("Tensor::from: got {} values, but the shape {} holds {}", count, *shape,
                     shape->elements());
  }
  return from_memory(data, shape.value_or(Shape{count}), dtype);
}

void Tensor::read(void* destination, std::int64_t count, DType dtype) const {
  if (count != elements()) {
    fail<ShapeError>("copy_to: the destination holds {} elements, but the shape {} has {}", count, shape(),
                     elements());
  }
  if (current_mode() == Mode::record) {
    fail<RecordingError>(
        "the values of a {} {} tensor were read (by item, to_vector or printing) while a step was being "
        "recorded; "
        "return the tensor and read it afterwards, branch with where(), or choose Execution::eager",
        this->dtype(), shape());
  }
  const Scoped eager(current_mode(), Mode::eager);
  const OwnerScope owner(memory::Kind::data);  // Looking at a tensor must work when the cap is reached.
  const Tensor host = on_host(detach()).to(dtype).contiguous();
  if (count > 0) std::memcpy(destination, TensorImpl::of(host).data(), spec_of(host).bytes());
}

void Tensor::read_item(void* destination, DType dtype) const {
  if (elements() != 1)
    fail<ShapeError>("item: got the shape {}, expected one element; use to_vector()", shape());
  read(destination, 1, dtype);
}

void Tensor::copy_to_memory(void* destination, std::size_t bytes) const {
  if (bytes != spec_of(*this).bytes()) {
    fail<ShapeError>("copy_to_memory: the destination has {} bytes, but {} {} takes {}", bytes, dtype(),
                     shape(), spec_of(*this).bytes());
  }
  if (destination == nullptr && bytes > 0) fail<ValueError>("copy_to_memory: got a null pointer");
  read(destination, elements(), dtype());
}

}  // namespace tare
