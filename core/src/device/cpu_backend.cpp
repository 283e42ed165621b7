// The CPU's Backend. Kernels run on the calling thread, so its streams never have work pending.
#include <pthread.h>

#include "device/backend.h"
#include "device/limit.h"
#include "host/host.h"
#include "memory/host_pages.h"
#include "memory/paged_heap.h"

namespace tare {
namespace {

class ImmediateStream final : public Stream {
  struct Passed final : Event {
    bool passed() const override { return true; }
    void synchronize() const override {}
  };

 public:
  void* handle() const override { return nullptr; }
  std::unique_ptr<Event> record() override { return std::make_unique<Passed>(); }
  void wait(const Event& event) override { event.synchronize(); }
  void synchronize() override {}
};

class CpuBackend final : public Backend {
 public:
  CpuBackend() {
    tensors_.set_limit(limit_for(Device::cpu()));
    static CpuBackend* const self = this;
    const auto unlock = [] {
      self->data_.mutex().unlock();
      self->tensors_.mutex().unlock();
    };
    pthread_atfork([] { std::lock(self->tensors_.mutex(), self->data_.mutex()); }, unlock, unlock);
  }

  DeviceInfo info() override { return host_info(); }
  Allocator& allocator() override { return tensors_; }
  Allocator& data() { return data_; }
  Stream& stream() override { return stream_; }
  std::unique_ptr<Stream> new_stream() override { return std::make_unique<ImmediateStream>(); }

  void run(const Kernel& kernel, Launch launch) override {
    StatusWord status{};
    launch.status.word = &status;
    kernel.run(launch);
    if (status.site != 0) throw_status(status);
  }

  std::unique_ptr<Graph> capture(const std::function<void(void*, StatusWord*)>& /*queue*/) override {
    return nullptr;
  }
  void synchronize() override {}
  std::shared_ptr<std::byte> pinned_memory(std::size_t /*bytes*/) override { return nullptr; }

 private:
  Allocator make_allocator() {
    return {
        {.device = Device::cpu(), .total = total_}, std::make_unique<PagedHeap>(host_pages(total_)), stream_};
  }

  Bytes total_ = host_info().total_memory;
  ImmediateStream stream_;
  Allocator tensors_ = make_allocator();
  Allocator data_ = make_allocator();
};

CpuBackend& the_cpu() {
  static auto* cpu = new CpuBackend;
  return *cpu;
}

}  // namespace

Backend& cpu_backend() { return the_cpu(); }
Allocator& data_allocator() { return the_cpu().data(); }

}  // namespace tare
