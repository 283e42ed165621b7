#include "libraries/cudnn_descriptor.h"

#include <array>

#include "base/fail.h"
#include "base/log.h"

namespace tare::cuda {

void check(cudnnStatus_t result, std::string_view call) {
  if (result == CUDNN_STATUS_SUCCESS) return;
  std::array<char, 512> detail{};
  cudnnGetLastErrorString(detail.data(), detail.size());
  fail<DeviceError>("{} failed with {}: {}", call, cudnnGetErrorString(result), detail.data());
}

Descriptor::Descriptor(cudnnBackendDescriptorType_t type) {
  check(cudnnBackendCreateDescriptor(type, &state_->handle), "cudnnBackendCreateDescriptor");
}

Descriptor::State::~State() {
  if (handle != nullptr && cudnnBackendDestroyDescriptor(handle) != CUDNN_STATUS_SUCCESS) {
    write_log(LogLevel::warning, "cudnnBackendDestroyDescriptor failed");
  }
}

Descriptor& Descriptor::set(cudnnBackendAttributeName_t name, cudnnBackendAttributeType_t type,
                            std::size_t count, const void* values) {
  check(cudnnBackendSetAttribute(get(), name, type, static_cast<std::int64_t>(count), values),
        "cudnnBackendSetAttribute");
  return *this;
}

Descriptor& Descriptor::set(cudnnBackendAttributeName_t name, const Descriptor& part) {
  state_->parts.push_back(part);
  return set(name, CUDNN_TYPE_BACKEND_DESCRIPTOR, part.get());
}

Descriptor& Descriptor::set(cudnnBackendAttributeName_t name, const std::vector<Descriptor>& parts) {
  std::vector<cudnnBackendDescriptor_t> handles;
  for (const Descriptor& part : parts) handles.push_back(state_->parts.emplace_back(part).get());
  return set(name, CUDNN_TYPE_BACKEND_DESCRIPTOR, handles.size(), static_cast<const void*>(handles.data()));
}

Descriptor& Descriptor::finalize() {
  check(cudnnBackendFinalize(get()), "cudnnBackendFinalize");
  return *this;
}

bool Descriptor::try_finalize() const { return cudnnBackendFinalize(get()) == CUDNN_STATUS_SUCCESS; }

std::int64_t Descriptor::read(cudnnBackendAttributeName_t name, cudnnBackendAttributeType_t type,
                              std::size_t capacity, void* values) const {
  std::int64_t count = 0;
  check(cudnnBackendGetAttribute(get(), name, type, static_cast<std::int64_t>(capacity), &count, values),
        "cudnnBackendGetAttribute");
  return count;
}

std::vector<Descriptor> Descriptor::read(cudnnBackendAttributeName_t name, cudnnBackendDescriptorType_t type,
                                         std::size_t capacity) const {
  if (capacity == 0) return {};
  std::vector<Descriptor> results;  // cuDNN fills in descriptors that the caller has made.
  std::vector<cudnnBackendDescriptor_t> handles;
  for (std::size_t i = 0; i < capacity; ++i) {
    results.emplace_back(type).state_->parts.push_back(*this);
    handles.push_back(results.back().get());
  }
  const std::int64_t count =
      read(name, CUDNN_TYPE_BACKEND_DESCRIPTOR, capacity, static_cast<void*>(handles.data()));
  results.erase(results.begin() + std::min(count, std::ssize(results)), results.end());
  return results;
}

}  // namespace tare::cuda
