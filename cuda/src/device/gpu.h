#pragma once

#include <map>
#include <shared_mutex>
#include <typeindex>

#include "device/backend.h"
#include "device/staging.h"
#include "device/status_words.h"

namespace tare::cuda {

/// The back end for one GPU. It owns the main stream, the allocator and the library handles.
class Gpu final : public Backend {
 public:
  /// The device must be current.
  explicit Gpu(int index);
  static Gpu& of(Device device) { return static_cast<Gpu&>(backend(device)); }

  DeviceInfo info() override;
  std::optional<DeviceHealth> health() override;
  bool has_tf32() const override { return properties_.major >= 8; }
  /// Returns whether the tensor cores support bfloat16. If they do not, cuDNN has no bfloat16 engines.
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

  /// Returns this GPU's instance of `Library`. It is created on first use, because cuBLAS and cuDNN handles
  /// are expensive.
  template <class Library>
  Library& library() {
    const std::lock_guard lock(libraries_mutex_);
    std::shared_ptr<void>& slot = libraries_[typeid(Library)];
    if (slot == nullptr) {
      const OnDevice current(index());
      try {
        slot = std::make_shared<Library>(*this);
      } catch (const DeviceError&) {  // The allocator's cache may hold the memory that the library needs.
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
  // Synchronising the whole device would invalidate another thread's graph capture.
  std::shared_mutex capturing_;
  std::mutex libraries_mutex_;
  std::map<std::type_index, std::shared_ptr<void>> libraries_;
};

}  // namespace tare::cuda
