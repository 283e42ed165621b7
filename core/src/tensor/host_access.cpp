// Copies values between tensors and ordinary C++ memory.
#include <cstring>

#include "base/fail.h"
#include "base/owner.h"
#include "tensor/impl.h"
#include "tensor/split.h"
#include "tensor/tracer.h"

namespace tare {
namespace {

/// Copies `x` to the host. A strided view on a GPU is first made contiguous there. If the GPU has no room for
/// that, the view's whole block is copied instead.
Tensor on_host(const Tensor& x) {
  try {
    return x.to(Device::cpu());
  } catch (const OutOfMemory&) {
    if (x.is_contiguous()) throw;
  }
  const auto elements = static_cast<std::int64_t>(TensorImpl::of(x).storage->bytes() / size_of(x.dtype()));
  return alias(alias(x, TensorSpec::dense({elements}, x.dtype())).to(Device::cpu()), spec_of(x));
}

/// Hashes the values. If they are all equal, the hash does not depend on how many there are, so a constant
/// tensor hashes alike for any batch size.
std::uint64_t digest_of(std::string_view bytes, DType dtype) {
  const std::size_t each = std::min(size_of(dtype), bytes.size());
  const bool is_uniform = bytes.substr(each) == bytes.substr(0, bytes.size() - each);
  return std::hash<std::string_view>()(is_uniform ? bytes.substr(0, each) : bytes);
}

}  // namespace

Tensor Tensor::from_memory(const void* data, const Shape& shape, DType dtype) {
  if (BatchSplit* split = this_thread.split; split != nullptr || current_mode() == Mode::trace) {
    const Scoped<BatchSplit*> noted_once(this_thread.split, nullptr);
    const Tensor values = eagerly([&] { return from_memory(data, shape, dtype); });
    // A compiled program that skips tracing reuses `values`, so a write in place must go to a copy.
    Tensor made = current_mode() == Mode::trace ? values.clone() : values;
    if (split != nullptr) {
      this_thread.split = split;
      split->note_new_tensor(made, digest_of({static_cast<const char*>(data), spec_of(made).bytes()}, dtype));
    }
    return made;
  }
  const Scoped eager(this_thread.mode, Mode::eager);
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
  stop_tracing("reads the values of a tensor (by item, to_vector or printing)");
  const Scoped eager(this_thread.mode, Mode::eager);
  const OwnerScope owner(memory::Kind::data);  // Reading a tensor must work even when the cap is reached.
  const Scoped<BatchSplit*> no_part_of_the_model(this_thread.split, nullptr);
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
