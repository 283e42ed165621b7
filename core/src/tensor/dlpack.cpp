#include <dlpack/dlpack.h>
#include <tare/core/dlpack.h>

#include <bit>

#include "base/fail.h"
#include "base/log.h"
#include "device/backend.h"
#include "tensor/impl.h"
#include "tensor/tracer.h"

namespace tare {
namespace {

constexpr std::uint8_t dlpack_bool = 6;  // Headers before version 0.8 lack the name.
constexpr std::array<std::pair<DType, std::uint8_t>, 8> dlpack_codes{{{float32, kDLFloat},
                                                                      {float64, kDLFloat},
                                                                      {float16, kDLFloat},
                                                                      {bfloat16, kDLBfloat},
                                                                      {int32, kDLInt},
                                                                      {int64, kDLInt},
                                                                      {uint8, kDLUInt},
                                                                      {boolean, dlpack_bool}}};

DType dtype_from(DLDataType type) {
  for (const auto& [dtype, code] : dlpack_codes) {
    if (type.code == code && type.bits == 8 * size_of(dtype) && type.lanes == 1) return dtype;
  }
  fail<TypeError>(
      "from_dlpack: Tare has no type for the DLPack type code {} with {} bits and {} lanes; convert the "
      "tensor to float32, float64, float16, bfloat16, int32, int64, uint8 or bool",
      type.code, type.bits, type.lanes);
}

Device device_from(DLDevice device) {
  if (device.device_type == kDLCPU || device.device_type == kDLCUDAHost) return Device::cpu();
  if (device.device_type == kDLCUDA || device.device_type == kDLCUDAManaged)
    return Device::cuda(device.device_id);
  fail<DeviceError>("from_dlpack: got the device type {}, expected the CPU or a CUDA GPU",
                    static_cast<int>(device.device_type));
}

/// Returns the number of elements at lower addresses than the first element, and the number from the lowest
/// address to the highest.
std::pair<std::int64_t, std::int64_t> reach_of(const TensorSpec& spec) {
  if (spec.shape.elements() == 0) return {0, 0};
  std::int64_t before = 0, span = 1;
  for (int axis = 0; axis < spec.shape.rank(); ++axis) {
    if (std::abs(static_cast<double>(spec.strides[axis])) * static_cast<double>(spec.shape[axis] - 1) >
        0x1p48)
      fail<ValueError>("from_dlpack: the strides {} of {} are too large for any real tensor", spec.strides,
                       spec.shape);
    const std::int64_t distance = spec.strides[axis] * (spec.shape[axis] - 1);
    before += std::max<std::int64_t>(-distance, 0);
    span += std::abs(distance);
  }
  return {before, span};
}

/// Called before memory returns to its owner, which could otherwise reuse it while the other library still
/// has kernels queued.
void wait_for_users(Device device) noexcept {
  try {
    if (is_open(device)) backend(device).wait_for_all_streams();
  } catch (const DeviceError& error) {  // The device has failed, or the process is ending.
    write_log(LogLevel::debug, error.what());
  }
}

struct LentTensor {
  std::shared_ptr<std::byte> memory;
  Device device;
  std::vector<std::int64_t> shape, strides;
  std::weak_ptr<Storage> block;
  TensorSpec spec;
  DLManagedTensor managed = {};
};

void take_back(DLManagedTensor* self) {
  const std::unique_ptr<LentTensor> returned(static_cast<LentTensor*>(self->manager_ctx));
  wait_for_users(returned->device);
}

}  // namespace

DLManagedTensor* to_dlpack(const Tensor& x) {
  if (this_thread.replica != nullptr) fail<ValueError>("to_dlpack: call it outside the replicas");
  stop_tracing("hands a tensor to DLPack");
  const TensorImpl& impl = TensorImpl::of(x);
  std::byte* const first = impl.data();
  backend(x.device()).synchronize();
  auto lent = std::make_unique<LentTensor>(LentTensor{impl.storage->lend(),
                                                      x.device(),
                                                      {x.shape().begin(), x.shape().end()},
                                                      {x.strides().begin(), x.strides().end()},
                                                      impl.storage,
                                                      impl.spec});
  const std::uint8_t code =
      std::ranges::find(dlpack_codes, x.dtype(), &std::pair<DType, std::uint8_t>::first)->second;
  // The standard asks for an aligned address and an offset, but PyTorch and others ignore the offset.
  lent->managed.dl_tensor = {
      .data = first,
      .device = x.device().is_cpu() ? DLDevice{kDLCPU, 0} : DLDevice{kDLCUDA, x.device().index},
      .ndim = x.rank(),
      .dtype = {code, static_cast<std::uint8_t>(8 * size_of(x.dtype())), 1},
      .shape = lent->shape.data(),
      .strides = lent->strides.data(),
      .byte_offset = 0};
  lent->managed.manager_ctx = lent.get();
  lent->managed.deleter = take_back;
  return &lent.release()->managed;
}

Tensor from_dlpack(DLManagedTensor* foreign) {
  if (foreign == nullptr) fail<ValueError>("from_dlpack: got a null pointer");
  if (foreign->deleter == take_back) {  // Our own export: a view lets ops detect overlaps.
    const LentTensor& lent = *static_cast<LentTensor*>(foreign->manager_ctx);
    if (const std::shared_ptr<Storage> block = lent.block.lock(); block != nullptr && block->has_memory()) {
      Tensor same = TensorImpl::make(block, lent.spec);
      take_back(foreign);
      return same;
    }
  }
  const DLTensor& given = foreign->dl_tensor;
  if (given.ndim < 0 || given.ndim > Shape::max_rank)
    fail<ShapeError>("from_dlpack: got {} axes, expected at most {}", given.ndim, Shape::max_rank);
  if (given.ndim > 0 && given.shape == nullptr) fail<ValueError>("from_dlpack: the tensor has no shape");
  const auto list = [&](const std::int64_t* numbers) { return Shape(std::span(numbers, given.ndim)); };
  TensorSpec spec = TensorSpec::dense(list(given.shape), dtype_from(given.dtype));
  const bool is_empty = spec.shape.elements() == 0;
  if (given.strides != nullptr && !is_empty) spec.strides = list(given.strides);

  const auto each = static_cast<std::int64_t>(size_of(spec.dtype));
  const std::uintptr_t first = std::bit_cast<std::uintptr_t>(given.data) + given.byte_offset;
  if (!is_empty && (given.data == nullptr || first % each != 0))
    fail<ValueError>(
        "from_dlpack: the data address is null, or is not a multiple of {} bytes, the size of {}", each,
        spec.dtype);
  const Device device = device_from(given.device);
  backend(device).wait_for_all_streams();

  // Kernels derive a tensor's alignment from its offset, so the block must start at a multiple of 256 bytes,
  // as Tare's own blocks do.
  const auto [before, span] = reach_of(spec);
  const std::uintptr_t lowest = first - before * each, start = is_empty ? 256 : lowest / 256 * 256;
  spec.offset = is_empty ? 0 : static_cast<std::int64_t>(first - start) / each;
  const OwnerScope owner(nullptr, device.is_cpu() ? memory::Kind::data : memory::Kind::tensor);
  auto storage = std::make_shared<Storage>(device, is_empty ? 0 : lowest - start + span * each);
  storage->borrow({std::bit_cast<std::byte*>(start), [foreign, device](std::byte* /*start*/) {
                     wait_for_users(device);
                     if (foreign->deleter != nullptr) foreign->deleter(foreign);
                   }});
  return TensorImpl::make(std::move(storage), spec);
}

}  // namespace tare
