#include "memory/host_pages.h"

#include <sys/mman.h>
#include <sys/resource.h>

#include <algorithm>
#include <atomic>

#include "base/fail.h"

#if __has_include(<sanitizer/asan_interface.h>)
#include <sanitizer/asan_interface.h>  // Its macros do nothing in a build without AddressSanitizer.

#include "host/host.h"
#else
#define ASAN_POISON_MEMORY_REGION(address, size) ((void)(address), (void)(size))
#define ASAN_UNPOISON_MEMORY_REGION(address, size) ((void)(address), (void)(size))
#endif

namespace tare {
namespace {

// Pages are small so that a cap is precise. Linux still uses a huge page wherever all of its 2 MiB are
// mapped.
constexpr std::size_t page = (64_KiB).count();

/// Picks an address range without reserving it, because `ulimit -v` would count reserved addresses. Linux
/// places programs, heaps and mappings far above this range.
std::span<std::byte> unreserved_addresses(std::size_t size) {
  static std::atomic<std::uintptr_t> next = 0x2000'0000'0000;
  return {reinterpret_cast<std::byte*>(next.fetch_add(size)), size};  // NOLINT(performance-no-int-to-ptr)
}

class HostPages final : public PageProvider {
 public:
  explicit HostPages(Bytes total) {
    std::size_t size = round_up(4 * total.count(), page);
    if (rlimit limit{}; getrlimit(RLIMIT_AS, &limit) == 0 && limit.rlim_cur != RLIM_INFINITY) {
      addresses_ = unreserved_addresses(size);
      return;
    }
    for (; size >= page && addresses_.empty(); size /= 2) reserve(round_up(size, page));
    if (addresses_.empty()) fail<DeviceError>("cpu: the system refused to reserve any addresses for tensors");
    madvise(addresses_.data(), addresses_.size(), MADV_HUGEPAGE);
  }

  ~HostPages() override {
    annotate(addresses_.first(touched_), true);
    const std::span<std::byte> own = is_reserved() ? mapping_ : addresses_.first(touched_);
    munmap(own.data(), own.size());
  }
  HostPages(const HostPages&) = delete;
  HostPages& operator=(const HostPages&) = delete;

  std::size_t page_size() const override { return page; }
  std::span<std::byte> addresses() const override { return addresses_; }

  bool map(std::span<std::byte> pages) override {
    if (!has_room_for(pages.size())) return false;
    touched_ = std::max<std::size_t>(touched_, pages.data() + pages.size() - addresses_.data());
    if (is_reserved()) return mprotect(pages.data(), pages.size(), PROT_READ | PROT_WRITE) == 0;
    void* start =
        mmap(pages.data(), pages.size(), PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (start == pages.data()) madvise(start, pages.size(), MADV_HUGEPAGE);
    if (start != pages.data() && start != MAP_FAILED) munmap(start, pages.size());  // The address was in use.
    return start == pages.data();
  }

  void unmap(std::span<std::byte> pages) override {
    if (!is_reserved()) return void(munmap(pages.data(), pages.size()));
    madvise(pages.data(), pages.size(), MADV_DONTNEED);
    mprotect(pages.data(), pages.size(), PROT_NONE);
  }

  void annotate(std::span<std::byte> bytes, bool live) noexcept override {
    ASAN_POISON_MEMORY_REGION(bytes.data(), live ? 0 : bytes.size());
    ASAN_UNPOISON_MEMORY_REGION(bytes.data(), live ? bytes.size() : 0);
  }

 private:
  bool is_reserved() const { return !mapping_.empty(); }

  /// Returns whether the system has `bytes` available. Linux overcommits memory, and kills the process that
  /// then uses it. The query is slow, so one answer also covers up to 64 MiB of later requests.
  bool has_room_for(std::size_t bytes) {
    constexpr Bytes ahead = 64_MiB;
    if (Bytes(bytes) > known_free_) {
      const Bytes free = host_info().free_memory;
      if (Bytes(bytes) > free) return false;
      known_free_ = std::min(free, Bytes(bytes) + ahead);
    }
    known_free_ = known_free_ - Bytes(bytes);
    return true;
  }

  void reserve(std::size_t size) {
    void* start = mmap(nullptr, size + page, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (start == MAP_FAILED) return;
    mapping_ = {static_cast<std::byte*>(start), size + page};
    const auto address = reinterpret_cast<std::uintptr_t>(start);
    addresses_ = mapping_.subspan(round_up(address, page) - address, size);
  }

  std::span<std::byte> mapping_;
  std::span<std::byte> addresses_;
  std::size_t touched_ = 0;
  Bytes known_free_;
};

}  // namespace

std::unique_ptr<PageProvider> host_pages(Bytes total) { return std::make_unique<HostPages>(total); }

}  // namespace tare
