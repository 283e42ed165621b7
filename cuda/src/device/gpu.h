#pragma once

#include <map>
#include <shared_mutex>
#include <typeindex>

#include "device/backend.h"
#include "device/staging.h"
#include "device/status_words.h"

namespace tare::cuda {

class Gpu final : public Backend {
 public:
  /// The device must be current.
  explicit Gpu(int index);
  static Gpu& of(Device device) { return static_cast<Gpu&>(backend(device)); }

  DeviceInfo info() override;
  std::optional<DeviceHealth> health() override;
  bool has_tf32() const override { return properties_.major >= 8; }
  /// Whether its tensor cores take bfloat16. cuDNN has no engine for that type otherwise.
  bool has_bfloat16() const { return properties_.major >= 8; }
  Allocator& allocator() override { return allocator_; }
  CudaStream& stream() override { return stream_; }
  std::unique_ptr<Stream> new_stream() override { return std::make_unique<CudaStream>(index()); }
  void run(const Kernel& kernel, Launch launch) override;
  std::unique_ptr<Graph> capture(const std::function<void(void*, StatusWord*)>& queue) override;
  void synchronize() override;
  void wait_for_all_streams() override;
  std::shared_ptr<std::byte> pinned_memory(std::size_t bytes) override;

  int index() const { return stream_.device(); }
  const cudaDeviceProp& properties() const { return properties_; }
  Staging& staging() { return staging_; }

  /// This GPU's one `Library(gpu)`, made on first use, since a cuBLAS or cuDNN handle is dear.
  template <class Library>
  Library& library() {
    const std::lock_guard lock(libraries_mutex_);
    std::shared_ptr<void>& slot = libraries_[typeid(Library)];
    if (slot == nullptr) {
      const OnDevice current(index());
      try {
        slot = std::make_shared<Library>(*this);
      } catch (const DeviceError&) {  // Our cache may hold the memory that it needs.
        allocator_.release_cache();
        slot = std::make_shared<Library>(*this);
      }
    }
    return *static_cast<Library*>(slot.get());
  }

 private:
  cudaDeviceProp properties_;
  CudaStream stream_;
  StatusWords status_;
  Staging staging_;
  Allocator allocator_;
  std::shared_mutex capturing_;  // Waiting for the whole device would spoil a capture on another thread.
  std::mutex libraries_mutex_;
  std::map<std::type_index, std::shared_ptr<void>> libraries_;
};

}  // namespace tare::cuda
