// The kernel registry, which turns an op and a signature into a kernel that is ready to run.
#pragma once

#include <tare/core/op.h>

#include <memory>

namespace tare {

/// Returns the op's kernel. Throws a DeviceError if none is registered for the signature's type of device.
TARE_BACK_END_API std::shared_ptr<const Kernel> prepare(const Op& op, const Signature& signature);

/// Like prepare(), but returns null if no kernel is registered or its Prepare returns null. It is for ops
/// that only some libraries support.
std::shared_ptr<const Kernel> try_prepare(const Op& op, const Signature& signature);

/// Prepares the kernel, gives it a workspace and runs it. `operands` are the inputs, then the outputs.
void run_kernel(const Op& op, const Signature& signature, std::span<void* const> operands,
                unsigned long long site);

/// Removes a device's kernels from the cache.
void forget_kernels(Device device);

/// Implements KernelOptions::widen: wraps the kernel that `prepare` creates in the type conversions that it
/// needs.
TARE_BACK_END_API std::unique_ptr<Kernel> prepare_widened(Prepare prepare, Widen widen, const Op& op,
                                                          const Signature& signature);

}  // namespace tare
