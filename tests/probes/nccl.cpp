#include <nccl.h>
#include <tare/tare.h>

#include "probes/probe.h"
#include "tensor/impl.h"

namespace tare::probe {
namespace {

/// Tare's tensors lie in virtual memory that only their own GPU may access, and that NCCL is not told about.
TEST(Probe, NcclSumsUnregisteredVirtualMemory) {
  const int ranks = static_cast<int>(devices().size()) - 1;
  if (ranks < 2) GTEST_SKIP() << "with one rank, a sum is only a copy";
  constexpr std::int64_t count = 3 << 20;  // Several pages.
  std::vector<ncclComm_t> communicators(ranks);
  OK(ncclCommInitAll(communicators.data(), ranks, nullptr));
  Tensors parts;
  for (int rank = 0; rank < ranks; ++rank) {
    parts.push_back(full({count}, rank + 1, {.device = Device::cuda(rank)}));
    synchronize(Device::cuda(rank));
  }
  OK(ncclGroupStart());
  for (int rank = 0; rank < ranks; ++rank) {
    void* values = TensorImpl::of(parts[rank]).data();
    OK(cudaSetDevice(rank));
    OK(ncclAllReduce(values, values, count, ncclFloat, ncclSum, communicators[rank], nullptr));
  }
  OK(ncclGroupEnd());
  for (int rank = 0; rank < ranks; ++rank) {
    OK(cudaSetDevice(rank));
    OK(cudaDeviceSynchronize());
  }
  const int total = ranks * (ranks + 1) / 2;
  for (const Tensor& part : parts) EXPECT_EQ(sum(part == total).item<std::int64_t>(), count);
}

}  // namespace
}  // namespace tare::probe
