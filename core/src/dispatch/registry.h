// From an op and a signature to a kernel that is ready to run.
#pragma once

#include <tare/core/op.h>

#include <memory>

namespace tare {

/// Throws DeviceError if no kernel is registered for the op on the signature's type of device.
TARE_BACK_END_API std::shared_ptr<const Kernel> prepare(const Op& op, const Signature& signature);

/// For ops that only some libraries offer. Null if no kernel is registered, or if its Prepare gives none.
std::shared_ptr<const Kernel> try_prepare(const Op& op, const Signature& signature);

/// Prepares the kernel, gives it a workspace and runs it. `operands` are the inputs, then the outputs.
void run_kernel(const Op& op, const Signature& signature, std::span<void* const> operands,
                unsigned long long site);

/// Drops those of a device from the cache.
void forget_kernels(Device device);

/// The kernel of KernelOptions::widen, around the one that `prepare` makes.
TARE_BACK_END_API std::unique_ptr<Kernel> prepare_widened(Prepare prepare, Widen widen, const Op& op,
                                                          const Signature& signature);

}  // namespace tare
