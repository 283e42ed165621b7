// cuDNN's graph API, through its C interface: every object is a descriptor that is given attributes, then
// finalised.
#pragma once

#include <cudnn.h>

#include <cstdint>
#include <memory>
#include <span>
#include <string_view>
#include <vector>

namespace tare::cuda {

void check(cudnnStatus_t result, std::string_view call);

/// A shared handle to a cuDNN descriptor. It keeps alive the descriptors set as its attributes, because cuDNN
/// may still refer to them.
class Descriptor {
 public:
  explicit Descriptor(cudnnBackendDescriptorType_t type);

  cudnnBackendDescriptor_t get() const { return state_->handle; }

  Descriptor& set(cudnnBackendAttributeName_t name, cudnnBackendAttributeType_t type, std::size_t count,
                  const void* values);
  template <class T>
  Descriptor& set(cudnnBackendAttributeName_t name, cudnnBackendAttributeType_t type, const T& value) {
    return set(name, type, 1, static_cast<const void*>(&value));
  }
  Descriptor& set(cudnnBackendAttributeName_t name, std::initializer_list<std::int64_t> values) {
    return set(name, CUDNN_TYPE_INT64, values.size(), values.begin());
  }
  Descriptor& set(cudnnBackendAttributeName_t name, const Descriptor& part);
  Descriptor& set(cudnnBackendAttributeName_t name, const std::vector<Descriptor>& parts);

  Descriptor& finalize();
  /// Like finalize(), but returns false on failure. Many engines and plans turn out not to support a given
  /// problem.
  bool try_finalize() const;

  /// Reads up to `capacity` values, and returns how many there are.
  std::int64_t read(cudnnBackendAttributeName_t name, cudnnBackendAttributeType_t type, std::size_t capacity,
                    void* values) const;
  /// Reads an attribute whose values are descriptors of `type`.
  std::vector<Descriptor> read(cudnnBackendAttributeName_t name, cudnnBackendDescriptorType_t type,
                               std::size_t capacity) const;

 private:
  struct State {
    State() = default;
    ~State();
    State(const State&) = delete;
    State& operator=(const State&) = delete;

    cudnnBackendDescriptor_t handle = nullptr;
    std::vector<Descriptor> parts;
  };
  std::shared_ptr<State> state_ = std::make_shared<State>();
};

}  // namespace tare::cuda
