// What the descriptors of cuDNN's RNN calls hold.
#pragma once

#include <optional>

#include "simulator/libraries/cudnn_handle.h"
#include "simulator/libraries/recurrence.h"

namespace tare::simulator {

struct TensorDescriptor {
  static constexpr const char* kind = "cuDNN tensor descriptor";

  cudnnDataType_t type{};
  std::vector<int> sizes, strides;
  bool is_set = false;
};

struct RnnDescriptor {
  static constexpr const char* kind = "cuDNN RNN descriptor";

  cudnnDataType_t type{};
  Network network;
  bool takes_padding = false;
  bool is_set = false;

  std::size_t weight_bytes() const { return network.weight_count() * element_size(element_type(type)); }
};

struct DataDescriptor {
  static constexpr const char* kind = "cuDNN RNN data descriptor";

  cudnnDataType_t type{};
  Batch batch;
  std::int64_t width = 0;
  std::optional<double> padding_fill;
  bool is_set = false;
};

template <class Object>
Object& to_write(void* descriptor) {
  if (descriptor == nullptr) refuse(CUDNN_STATUS_BAD_PARAM, std::string("a ") + Object::kind + " is null");
  return *Registry<Object>::find(descriptor);
}

template <class Object>
const Object& to_read(void* descriptor) {
  const Object& object = to_write<Object>(descriptor);
  if (!object.is_set) refuse(CUDNN_STATUS_BAD_PARAM, std::string("a ") + Object::kind + " was never set");
  return object;
}

/// What the descriptor means on the current device, which only a call with a handle knows.
RnnDescriptor rnn_on_device(cudnnRNNDescriptor_t descriptor);

}  // namespace tare::simulator
