// The driver's virtual memory. Unmapping does not wait, so work that is still queued finds the pages gone.
#include <algorithm>
#include <bit>
#include <utility>
#include <vector>

#include "simulator/runtime/call.h"
#include "simulator/runtime/joint.h"
#include "simulator/runtime/memory.h"

using namespace tare::simulator;

namespace {

constexpr std::size_t granule = std::size_t{2} << 20U;

/// Its memory returns once it is both released and unmapped.
struct Allocation {
  int device;
  std::size_t bytes;
  bool released = false, mapped = false;
};

struct State {
  std::map<CUmemGenericAllocationHandle, Allocation> allocations;
  CUmemGenericAllocationHandle last_handle = 0;
  std::map<CUdeviceptr, std::size_t> reservations;
};

State& address_space() {
  static auto* one = new State;
  return *one;
}

std::byte* pointer(CUdeviceptr address) { return std::bit_cast<std::byte*>(address); }
bool is_whole(std::size_t bytes) { return bytes > 0 && bytes % granule == 0; }

bool is_valid(const CUmemAllocationProp& properties) {
  return settings().virtual_memory && properties.type == CU_MEM_ALLOCATION_TYPE_PINNED &&
         properties.location.type == CU_MEM_LOCATION_TYPE_DEVICE && exists(properties.location.id);
}

bool is_reserved(CUdeviceptr start, std::size_t bytes) {
  return std::ranges::any_of(address_space().reservations, [&](const auto& range) {
    return start >= range.first && start + bytes <= range.first + range.second;
  });
}

bool overlaps_a_mapping(CUdeviceptr start, std::size_t bytes) {
  const auto after = regions().lower_bound(pointer(start + bytes));
  return after != regions().begin() &&
         std::prev(after)->first + std::prev(after)->second.bytes > pointer(start);
}

/// The mappings that make up exactly this range, or none.
std::vector<Regions::iterator> mappings_of(CUdeviceptr start, std::size_t bytes) {
  std::vector<Regions::iterator> found;
  for (std::size_t done = 0; done < bytes; done += found.back()->second.bytes) {
    const auto region = regions().find(pointer(start + done));
    if (region == regions().end() || region->second.handle == 0 || done + region->second.bytes > bytes)
      return {};
    found.push_back(region);
  }
  return found;
}

void collect(CUmemGenericAllocationHandle handle) {
  const Allocation& allocation = address_space().allocations.at(handle);
  if (!allocation.released || allocation.mapped) return;
  used_bytes(allocation.device) -= allocation.bytes;
  address_space().allocations.erase(handle);
}

}  // namespace

CUresult cuMemGetAllocationGranularity(size_t* granularity, const CUmemAllocationProp* prop,
                                       CUmemAllocationGranularity_flags /*option*/) {
  return driver_call(__func__, [&] {
    *granularity = granule;
    return is_valid(*prop) ? CUDA_SUCCESS : CUDA_ERROR_INVALID_VALUE;
  });
}

CUresult cuMemAddressReserve(CUdeviceptr* ptr, size_t size, size_t alignment, CUdeviceptr /*addr*/,
                             unsigned long long flags) {
  return driver_call(__func__, [&] {
    if (!is_whole(size) || flags != 0 || std::popcount(alignment) > 1) return CUDA_ERROR_INVALID_VALUE;
    *ptr = std::bit_cast<CUdeviceptr>(reserve_addresses(size, std::max(alignment, granule)));
    address_space().reservations[*ptr] = size;
    return CUDA_SUCCESS;
  });
}

CUresult cuMemAddressFree(CUdeviceptr ptr, size_t size) {
  return driver_call(__func__, [&] {
    const auto found = address_space().reservations.find(ptr);
    if (found == address_space().reservations.end() || found->second != size ||
        overlaps_a_mapping(ptr, size)) {
      return CUDA_ERROR_INVALID_VALUE;
    }
    address_space().reservations.erase(found);
    return CUDA_SUCCESS;
  });
}

CUresult cuMemCreate(CUmemGenericAllocationHandle* handle, size_t size, const CUmemAllocationProp* prop,
                     unsigned long long flags) {
  return driver_call(__func__, [&] {
    if (!is_whole(size) || !is_valid(*prop) || flags != 0) return CUDA_ERROR_INVALID_VALUE;
    if (!take_bytes(prop->location.id, size)) return CUDA_ERROR_OUT_OF_MEMORY;
    *handle = ++address_space().last_handle;
    address_space().allocations.emplace(*handle, Allocation{prop->location.id, size});
    return CUDA_SUCCESS;
  });
}

CUresult cuMemRelease(CUmemGenericAllocationHandle handle) {
  return driver_call(__func__, [&] {
    const auto found = address_space().allocations.find(handle);
    if (found == address_space().allocations.end() || found->second.released) return CUDA_ERROR_INVALID_VALUE;
    found->second.released = true;
    collect(handle);
    return CUDA_SUCCESS;
  });
}

CUresult cuMemMap(CUdeviceptr ptr, size_t size, size_t offset, CUmemGenericAllocationHandle handle,
                  unsigned long long flags) {
  return driver_call(__func__, [&] {
    const auto found = address_space().allocations.find(handle);
    if (found == address_space().allocations.end() || found->second.released || size != found->second.bytes ||
        offset != 0 || flags != 0 || !is_whole(ptr) || !is_reserved(ptr, size) ||
        overlaps_a_mapping(ptr, size)) {
      return CUDA_ERROR_INVALID_VALUE;
    }
    if (std::exchange(found->second.mapped, true))
      violation("cuMemMap: two mappings of a handle are not simulated");
    add_region(pointer(ptr), {.bytes = size, .device = found->second.device, .handle = handle});
    return CUDA_SUCCESS;
  });
}

CUresult cuMemSetAccess(CUdeviceptr ptr, size_t size, const CUmemAccessDesc* desc, size_t count) {
  return driver_call(__func__, [&] {
    const auto mappings = mappings_of(ptr, size);
    if (mappings.empty() || count != 1 || desc->location.type != CU_MEM_LOCATION_TYPE_DEVICE) {
      return CUDA_ERROR_INVALID_VALUE;
    }
    for (const auto& mapping : mappings) {
      if (desc->location.id != mapping->second.device) return CUDA_ERROR_INVALID_DEVICE;
      mapping->second.accessible = desc->flags == CU_MEM_ACCESS_FLAGS_PROT_READWRITE;
    }
    return CUDA_SUCCESS;
  });
}

CUresult cuMemUnmap(CUdeviceptr ptr, size_t size) {
  return driver_call(__func__, [&] {
    require_whole_launches("cuMemUnmap");
    const auto mappings = mappings_of(ptr, size);
    for (const auto& mapping : mappings) {
      const CUmemGenericAllocationHandle handle = mapping->second.handle;
      remove_region(mapping);
      address_space().allocations.at(handle).mapped = false;
      collect(handle);
    }
    return mappings.empty() ? CUDA_ERROR_INVALID_VALUE : CUDA_SUCCESS;
  });
}
