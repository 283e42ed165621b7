// Maps GPU memory into one reserved address range. Each page is a separate allocation, because CUDA cannot
// unmap part of an allocation.
#include <bit>

#include "base/log.h"
#include "device/check.h"
#include "device/driver.h"
#include "device/heaps.h"

namespace tare::cuda {
namespace {

CUdeviceptr address_of(const std::byte* pointer) { return std::bit_cast<CUdeviceptr>(pointer); }

class DevicePages final : public PageProvider {
 public:
  DevicePages(CudaStream& main, Bytes total) : main_(main) {
    properties_.type = CU_MEM_ALLOCATION_TYPE_PINNED;
    properties_.location.type = CU_MEM_LOCATION_TYPE_DEVICE;
    properties_.location.id = main.device();
    const OnDevice current(main_.device());
    check(driver().cuMemGetAllocationGranularity(&page_, &properties_, CU_MEM_ALLOC_GRANULARITY_MINIMUM),
          "cuMemGetAllocationGranularity");
    const std::size_t size = round_up(4 * total.count(), page_);
    CUdeviceptr start = 0;
    check(driver().cuMemAddressReserve(&start, size, page_, 0, 0), "cuMemAddressReserve");
    addresses_ = {std::bit_cast<std::byte*>(start), size};
  }
  ~DevicePages() override {
    if (driver().cuMemAddressFree(address_of(addresses_.data()), addresses_.size()) != CUDA_SUCCESS) {
      write_log(LogLevel::warning, "cuMemAddressFree failed");
    }
  }
  DevicePages(const DevicePages&) = delete;
  DevicePages& operator=(const DevicePages&) = delete;

  std::size_t page_size() const override { return page_; }
  std::span<std::byte> addresses() const override { return addresses_; }

  bool map(std::span<std::byte> pages) override {
    const OnDevice current(main_.device());
    std::size_t mapped = 0;
    try {
      while (mapped < pages.size() && map_page(&pages[mapped])) mapped += page_;
      if (mapped == pages.size() && grant_access(pages)) return true;
    } catch (...) {
      unmap_idle(pages.first(mapped));
      throw;
    }
    unmap_idle(pages.first(mapped));
    return false;
  }

  void unmap(std::span<std::byte> pages) override {
    const OnDevice current(main_.device());
    main_.synchronize();
    unmap_idle(pages);
  }

 private:
  static bool had_room(CUresult result, std::string_view call) {
    if (result != CUDA_ERROR_OUT_OF_MEMORY) check(result, call);
    return result == CUDA_SUCCESS;
  }

  bool map_page(const std::byte* page) const {
    CUmemGenericAllocationHandle memory = 0;
    if (!had_room(driver().cuMemCreate(&memory, page_, &properties_, 0), "cuMemCreate")) return false;
    const CUresult result = driver().cuMemMap(address_of(page), page_, 0, memory, 0);
    // The mapping keeps the memory alive until it is unmapped, so the handle can be released now.
    check(driver().cuMemRelease(memory), "cuMemRelease");
    return had_room(result, "cuMemMap");
  }

  bool grant_access(std::span<std::byte> pages) const {
    const CUmemAccessDesc access{properties_.location, CU_MEM_ACCESS_FLAGS_PROT_READWRITE};
    return had_room(driver().cuMemSetAccess(address_of(pages.data()), pages.size(), &access, 1),
                    "cuMemSetAccess");
  }

  void unmap_idle(std::span<std::byte> pages) const {
    for (std::size_t offset = 0; offset < pages.size(); offset += page_) {
      check(driver().cuMemUnmap(address_of(&pages[offset]), page_), "cuMemUnmap");
    }
  }

  CudaStream& main_;
  CUmemAllocationProp properties_{};
  std::size_t page_ = 0;
  std::span<std::byte> addresses_;
};

}  // namespace

std::unique_ptr<PageProvider> device_pages(CudaStream& main, Bytes total) {
  return std::make_unique<DevicePages>(main, total);
}

}  // namespace tare::cuda
