// Device memory is a range of host addresses that are never reused, and that are protected except while work
// of the right device runs. So the host, another device and a dangling pointer all meet a fault.
#pragma once

#include <cstddef>
#include <map>
#include <string>

#include "simulator/runtime/submit.h"

namespace tare::simulator {

inline constexpr std::size_t host_page = 4096;

constexpr std::size_t round_up(std::size_t bytes, std::size_t unit) {
  return (bytes + unit - 1) / unit * unit;
}

/// One cudaMalloc, or one cuMemMap. What it leaves of its first and last host page is its margin.
struct Region {
  std::size_t bytes = 0;
  int device = 0;
  bool accessible = false;
  unsigned long long handle = 0;  ///< From cuMemCreate; 0 for cudaMalloc.
};

using Regions = std::map<std::byte*, Region>;
Regions& regions();

/// New addresses, with an unused page on either side.
std::byte* reserve_addresses(std::size_t bytes, std::size_t alignment);
bool is_device_address(const void* address);

/// Its bytes and margins start as 0xFF, which is NaN or -1.
void add_region(std::byte* start, const Region& region);
void remove_region(Regions::iterator region);

std::size_t& used_bytes(int device);
/// Counts the bytes, unless the device lacks them.
bool take_bytes(int device, std::size_t bytes);

/// Whether the range lies in one cudaHostAlloc.
bool is_pinned(const void* start, std::size_t bytes);

/// Runs work with the memory of its device open, and checks its ranges before and all margins after.
void execute(int device, const Work& work);
/// Before control returns to the host.
void close_memory();

}  // namespace tare::simulator
