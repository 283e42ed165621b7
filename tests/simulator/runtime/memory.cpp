#include "simulator/runtime/memory.h"

#include <sanitizer/asan_interface.h>
#include <sys/mman.h>

#include <algorithm>
#include <array>
#include <csignal>
#include <cstring>
#include <span>
#include <utility>

#include "simulator/runtime/call.h"

namespace tare::simulator {
namespace {

constexpr std::size_t address_space = std::size_t{1} << 40U;
constexpr int none = -1;

std::byte* first_address = nullptr;
int open_device = none;
thread_local const Work* running = nullptr;
struct sigaction previous_handler;

std::span<std::byte> pages_of(std::byte* start, std::size_t bytes) {
  const std::size_t before = reinterpret_cast<std::uintptr_t>(start) % host_page;
  return {start - before, round_up(before + bytes, host_page)};
}

Regions::iterator region_at(const std::byte* address) {
  const auto after = regions().upper_bound(const_cast<std::byte*>(address));
  if (after == regions().begin()) return regions().end();
  const auto region = std::prev(after);
  return address < region->first + region->second.bytes ? region : regions().end();
}

std::string describe(const std::byte* address) {
  const auto region = region_at(address);
  if (region == regions().end()) return "an address outside any allocation";
  return "memory of device " + std::to_string(region->second.device) +
         (region->second.accessible ? "" : " that was given no access");
}

void explain_fault(int /*signal*/, siginfo_t* info, void* /*context*/) {
  if (!is_device_address(info->si_addr)) {
    sigaction(SIGSEGV, &previous_handler, nullptr);  // The access is repeated, and faults again.
    return;
  }
  const std::string who =
      running != nullptr ? running->name + " on device " + std::to_string(open_device) : "the host";
  violation(who + " touched " + describe(static_cast<std::byte*>(info->si_addr)));
}

void protect(int device, int protection) {
  std::span<std::byte> run;  // Neighbouring regions take one call.
  for (const auto& [start, region] : regions()) {
    if (region.device != device || !region.accessible) continue;
    const std::span<std::byte> pages = pages_of(start, region.bytes);
    if (pages.data() == run.data() + run.size()) {
      run = {run.data(), run.size() + pages.size()};
      continue;
    }
    if (!run.empty()) mprotect(run.data(), run.size(), protection);
    run = pages;
  }
  if (!run.empty()) mprotect(run.data(), run.size(), protection);
}

void require_owned(int device, const Work& work, const Range& range) {
  const auto* at = static_cast<const std::byte*>(range.start);
  for (const std::byte* end = at + range.bytes; at < end;) {
    const auto region = region_at(at);
    if (region == regions().end() || region->second.device != device || !region->second.accessible) {
      violation(work.name + " on device " + std::to_string(device) + ": " + range.role + " reaches " +
                describe(at));
    }
    at = region->first + region->second.bytes;
  }
}

/// The allocations of cudaMalloc are aligned, so up to 255 bytes lie between one and its guard page.
[[gnu::no_sanitize_address]] bool margins_are_intact(std::byte* start, std::size_t bytes) {
  const std::span<std::byte> pages = pages_of(start, bytes);
  std::byte all{0xFF};
  for (const std::byte* at = std::max(start - 256, pages.data()); at < start; ++at) all &= *at;
  for (const std::byte* at = start + bytes; at < pages.data() + pages.size(); ++at) all &= *at;
  return all == std::byte{0xFF};
}

}  // namespace

Regions& regions() {
  static auto* all = new Regions;
  return *all;
}

std::byte* reserve_addresses(std::size_t bytes, std::size_t alignment) {
  static std::size_t used = 0;
  if (first_address == nullptr) {
    void* mapping =
        mmap(nullptr, address_space, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (mapping == MAP_FAILED) violation("the system refused to reserve addresses");
    first_address = static_cast<std::byte*>(mapping);
    madvise(mapping, address_space, MADV_HUGEPAGE);  // They are far quicker to protect.
    struct sigaction handler{};
    handler.sa_sigaction = explain_fault;
    handler.sa_flags = SA_SIGINFO;
    sigaction(SIGSEGV, &handler, &previous_handler);
  }
  const auto base = reinterpret_cast<std::uintptr_t>(first_address);
  const std::size_t offset = round_up(base + used + host_page, alignment) - base;
  used = offset + round_up(bytes, host_page);
  if (used >= address_space) violation("the simulator has run out of addresses");
  return first_address + offset;
}

bool is_device_address(const void* address) {
  return first_address != nullptr && address >= first_address && address < first_address + address_space;
}

void add_region(std::byte* start, const Region& region) {
  regions()[start] = region;
  if (!settings().compute) return;
  const std::span<std::byte> pages = pages_of(start, region.bytes);
  mprotect(pages.data(), pages.size(), PROT_READ | PROT_WRITE);
  std::memset(pages.data(), 0xFF, pages.size());
  mprotect(pages.data(), pages.size(), PROT_NONE);
  ASAN_POISON_MEMORY_REGION(pages.data(), start - pages.data());
  ASAN_POISON_MEMORY_REGION(start + region.bytes, pages.data() + pages.size() - start - region.bytes);
}

void remove_region(Regions::iterator region) {
  const std::span<std::byte> pages = pages_of(region->first, region->second.bytes);
  madvise(pages.data(), pages.size(), MADV_DONTNEED);
  regions().erase(region);
}

std::size_t& used_bytes(int device) {
  static std::array<std::size_t, 64> used{};
  return used.at(device);
}

bool take_bytes(int device, std::size_t bytes) {
  if (bytes > settings().memory || used_bytes(device) > settings().memory - bytes) return false;
  used_bytes(device) += bytes;
  return true;
}

void execute(int device, const Work& work) {
  for (const Range& range : work.ranges) require_owned(device, work, range);
  if (!settings().compute || !work.compute) return;
  if (open_device != device) {
    close_memory();
    protect(open_device = device, PROT_READ | PROT_WRITE);
  }
  running = &work;
  work.compute();
  running = nullptr;
  for (const auto& [start, region] : regions()) {
    if (region.device == device && region.handle == 0 && !margins_are_intact(start, region.bytes)) {
      violation(work.name + " wrote just outside an allocation of " + std::to_string(region.bytes) +
                " bytes");
    }
  }
}

void close_memory() {
  if (open_device != none) protect(std::exchange(open_device, none), PROT_NONE);
}

}  // namespace tare::simulator
