#pragma once

#include <tare/core/device.h>

#include <atomic>
#include <cstddef>
#include <cstdint>

#include "memory/owner.h"

namespace tare {

class Allocator;

/// A block of memory, shared by a tensor and its views.
class Storage {
 public:
  Storage(Device device, std::size_t bytes) : device_(device), bytes_(bytes) {}
  ~Storage();
  Storage(const Storage&) = delete;
  Storage& operator=(const Storage&) = delete;

  /// Takes the memory, in the name of the owner that was current at construction. Under ShapesOnly this is
  /// never called.
  void allocate();
  /// Undoes that, for memory that will never be filled.
  void discard() noexcept;
  bool has_memory() const { return allocator_ != nullptr; }

  Device device() const { return device_; }
  std::size_t bytes() const { return bytes_; }
  OwnerTag owner() const { return owner_; }
  std::byte* data() const { return data_; }

  std::atomic<std::uint64_t> version = 0;  ///< Counts writes in place.
  std::atomic<int> tensors = 0;            ///< Counts the tensors that show this memory. Saved ones do not.

 private:
  Device device_;
  std::size_t bytes_;
  OwnerTag owner_ = current_owner();
  Allocator* allocator_ = nullptr;
  std::byte* data_ = nullptr;
};

}  // namespace tare
