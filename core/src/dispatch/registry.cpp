#include "dispatch/registry.h"

#include <tare/core/runtime.h>

#include <atomic>
#include <list>
#include <map>
#include <mutex>
#include <shared_mutex>
#include <typeindex>
#include <unordered_map>

#include "base/fail.h"

namespace tare {
namespace {

struct Registration {
  Prepare prepare;
  KernelOptions options;
};

struct Registry {
  std::shared_mutex mutex;
  std::map<std::pair<DeviceType, std::type_index>, Registration> kernels;
};

Registry& registry() {
  static auto* registry = new Registry;
  return *registry;
}

std::optional<Registration> find_registration(const Op& op, Device device) {
  // Map lookups compare type names, which is slow. Consecutive ops often have the same type, so the last hit
  // is remembered.
  static std::atomic<const decltype(Registry::kernels)::value_type*> last_found = nullptr;
  const std::shared_lock lock(registry().mutex);
  const std::pair asked(device.type, std::type_index(typeid(op)));
  if (const auto* last = last_found.load(std::memory_order_relaxed); last != nullptr && last->first == asked)
    return last->second;
  const auto found = registry().kernels.find(asked);
  if (found == registry().kernels.end()) return std::nullopt;
  last_found.store(&*found, std::memory_order_relaxed);
  return found->second;
}

/// Keeps the most recently used kernels, so that ever-changing shapes cannot exhaust memory.
class KernelCache {
 public:
  std::optional<std::shared_ptr<const Kernel>> find(const std::string& key) {
    const std::lock_guard lock(mutex_);
    const auto found = index_.find(key);
    if (found == index_.end()) return std::nullopt;
    recent_.splice(recent_.begin(), recent_, found->second);
    return found->second->second;
  }

  void add(const std::string& key, const std::shared_ptr<const Kernel>& kernel) {
    const std::lock_guard lock(mutex_);
    if (index_.contains(key)) return;
    recent_.emplace_front(key, kernel);
    index_.emplace(recent_.front().first, recent_.begin());
    if (recent_.size() > capacity) {
      index_.erase(recent_.back().first);
      recent_.pop_back();
    }
  }

  void forget(std::string_view prefix) {
    const std::lock_guard lock(mutex_);
    std::erase_if(index_, [&](const auto& entry) { return entry.first.starts_with(prefix); });
    recent_.remove_if([&](const auto& entry) { return entry.first.starts_with(prefix); });
  }

 private:
  static constexpr std::size_t capacity = 1024;
  std::mutex mutex_;
  std::list<std::pair<std::string, std::shared_ptr<const Kernel>>> recent_;
  std::unordered_map<std::string_view, decltype(recent_)::iterator> index_;
};

KernelCache& cache() {
  static auto* one = new KernelCache;
  return *one;
}

std::string cache_key(const Op& op, const Signature& signature) {
  std::string key = text("{} {} {} {} {}", signature.device, typeid(op).name(), op.settings(), thread_count(),
                         signature.saves_workspace);
  for (const Specs* specs : {&signature.inputs, &signature.outputs}) {
    for (const TensorSpec& spec : *specs) {
      key += text(" {}{}{}{}", spec.dtype, spec.shape, spec.strides, spec.alignment());
    }
  }
  return key;
}

}  // namespace

KernelRegistration::KernelRegistration(const std::type_info& op, DeviceType device, Prepare prepare,
                                       KernelOptions options) {
  const std::lock_guard lock(registry().mutex);
  registry().kernels.insert_or_assign({device, op}, Registration{prepare, options});
}

std::shared_ptr<const Kernel> prepare(const Op& op, const Signature& signature) {
  std::shared_ptr<const Kernel> kernel = try_prepare(op, signature);
  if (kernel == nullptr) fail<DeviceError>("{}: the op has no kernel for {}", op.name(), signature.device);
  return kernel;
}

void forget_kernels(Device device) { cache().forget(text("{} ", device)); }

std::shared_ptr<const Kernel> try_prepare(const Op& op, const Signature& signature) {
  const std::optional<Registration> registration = find_registration(op, signature.device);
  if (!registration) return nullptr;
  const auto make = [&]() -> std::shared_ptr<const Kernel> {
    return prepare_widened(registration->prepare, registration->options.widen, op, signature);
  };
  if (!registration->options.cached) return make();

  const std::string key = cache_key(op, signature);
  if (const auto known = cache().find(key)) return *known;
  std::shared_ptr<const Kernel> kernel = make();
  cache().add(key, kernel);
  return kernel;
}

}  // namespace tare
