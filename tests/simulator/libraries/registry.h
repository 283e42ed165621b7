// The objects behind the libraries' opaque pointers.
#pragma once

#include <atomic>
#include <bit>
#include <cstdint>
#include <memory>
#include <mutex>
#include <string>
#include <unordered_map>

#include "simulator/runtime/submit.h"

namespace tare::simulator {

/// Callers get numbers that are never reused, not addresses, so a stale one cannot pass for a newer object.
inline void* new_token() {
  static std::atomic<std::uintptr_t> last = 0;
  return std::bit_cast<void*>(last += 16);
}

/// The live objects of one type. `Object::kind` names it in messages.
template <class Object>
class Registry {
 public:
  static void* add(std::shared_ptr<Object> object) {
    const std::lock_guard lock(instance().mutex_);
    return instance().objects_.emplace(new_token(), std::move(object)).first->first;
  }

  static std::shared_ptr<Object> find(void* token) {
    const std::lock_guard lock(instance().mutex_);
    const auto found = instance().objects_.find(token);
    if (found == instance().objects_.end()) {
      violation(std::string("use of a ") + Object::kind + " that was destroyed or never created");
    }
    return found->second;
  }

  static bool contains(void* token) {
    const std::lock_guard lock(instance().mutex_);
    return instance().objects_.contains(token);
  }

  static void remove(void* token) {
    const auto object = find(token);
    const std::lock_guard lock(instance().mutex_);
    instance().objects_.erase(token);
  }

 private:
  static Registry& instance() {
    static auto* const registry = new Registry;  // Leaked: callers destroy objects while the process exits.
    return *registry;
  }

  std::mutex mutex_;
  std::unordered_map<void*, std::shared_ptr<Object>> objects_;
};

/// What the handles of cuBLAS and cuDNN have.
struct Handle {
  int device = current_device();
  cudaStream_t stream = nullptr;
  std::atomic<bool> busy = false;
};

template <class Object>
void expect_current_device(const Object& handle) {
  if (handle.device == current_device()) return;
  violation(std::string("a ") + Object::kind + " of device " + std::to_string(handle.device) +
            " is used while device " + std::to_string(current_device()) + " is current");
}

/// One call's use of a handle, which belongs to one device and serves one thread at a time.
template <class Object>
class Use {
 public:
  explicit Use(void* token) : handle_(Registry<Object>::find(token)) {
    expect_current_device(*handle_);
    if (handle_->busy.exchange(true))
      violation(std::string("two threads use a ") + Object::kind + " at once");
  }
  Use(const Use&) = delete;
  Use& operator=(const Use&) = delete;
  ~Use() { handle_->busy = false; }

  Object& operator*() const { return *handle_; }
  Object* operator->() const { return handle_.get(); }

 private:
  std::shared_ptr<Object> handle_;
};

}  // namespace tare::simulator
