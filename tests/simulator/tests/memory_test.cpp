#include <cuda.h>
#include <bit>

#include "simulator/tests/fixture.h"

namespace tare::simulator {
namespace {

TEST_F(Simulator, MemoryStartsPoisoned) { EXPECT_EQ(read(ints(3), 3), std::vector(3, -1)); }

TEST_F(Simulator, OnlyItsOwnDeviceTouchesMemory) {
  int* memory = ints(1);
  EXPECT_VIOLATION(*static_cast<volatile int*>(memory) = 1, "the host touched memory of device 0");
  ASSERT_OK(cudaSetDevice(1));
  EXPECT_EQ(launch(stream, 1, 1, store, memory, 1), cudaErrorInvalidResourceHandle);
  stream = new_stream();
  EXPECT_VIOLATION(read(memory, 1), "on device 1.*memory of device 0");
}

TEST_F(Simulator, OverrunsAndDanglingPointersEndTheProcess) {
  int* memory = ints(64);
  EXPECT_VIOLATION((launch(stream, 1, 65, store, memory, 1), read(memory, 1)), "outside any allocation");
  EXPECT_DEATH((launch(stream, 1, 4, store, ints(3), 1), read(memory, 1)), "just outside|use-after-poison");
  ASSERT_OK(cudaFree(memory));
  EXPECT_VIOLATION(read(memory, 1), "outside any allocation");
}

TEST_F(Simulator, VirtualMemoryFollowsTheDriversRules) {
  CUmemAllocationProp properties{};
  properties.type = CU_MEM_ALLOCATION_TYPE_PINNED;
  properties.location.type = CU_MEM_LOCATION_TYPE_DEVICE;
  std::size_t page = 0;
  CUdeviceptr address = 0;
  CUmemGenericAllocationHandle memory = 0;
  ASSERT_OK(cuMemGetAllocationGranularity(&page, &properties, CU_MEM_ALLOC_GRANULARITY_MINIMUM));
  ASSERT_OK(cuMemAddressReserve(&address, 4 * page, page, 0, 0));
  EXPECT_NE(cuMemCreate(&memory, page / 2, &properties, 0), CUDA_SUCCESS);
  ASSERT_OK(cuMemCreate(&memory, 2 * page, &properties, 0));
  ASSERT_OK(cuMemMap(address, 2 * page, 0, memory, 0));

  auto* first = std::bit_cast<int*>(address);
  EXPECT_VIOLATION(read(first, 1), "no access");
  const CUmemAccessDesc access{properties.location, CU_MEM_ACCESS_FLAGS_PROT_READWRITE};
  ASSERT_OK(cuMemSetAccess(address, 2 * page, &access, 1));
  EXPECT_NE(cuMemUnmap(address, page), CUDA_SUCCESS);

  // Unmapping does not wait for queued work.
  EXPECT_VIOLATION(
      (launch(stream, 1, 1, store, first, 1), cuMemUnmap(address, 2 * page), cudaStreamSynchronize(stream)),
      "outside any allocation");

  const auto free_bytes = [] {
    std::size_t free = 0;
    std::size_t total = 0;
    cudaMemGetInfo(&free, &total);
    return free;
  };
  const std::size_t mapped = free_bytes();
  ASSERT_OK(cuMemUnmap(address, 2 * page));
  EXPECT_EQ(free_bytes(), mapped);
  ASSERT_OK(cuMemRelease(memory));
  EXPECT_EQ(free_bytes(), mapped + 2 * page);
}

}  // namespace
}  // namespace tare::simulator
