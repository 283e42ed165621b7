// What the passes of cuDNN's RNNs demand of their arguments.
#pragma once

#include "simulator/libraries/cudnn_rnn_descriptors.h"

namespace tare::simulator {

enum class Pass : std::uint8_t { forward, backward_data };

/// A view of the reserve space. All that it holds is on the device, so a copy serves as well as the original.
struct Reserve {
  void* start;
  Operand tape;  ///< It follows the stamp.

  std::uint64_t& stamp() const { return *static_cast<std::uint64_t*>(start); }
};

/// One call's problem. It holds copies, as the descriptors may change once the call has returned.
class RnnCall : public Recurrence {
 public:
  RnnCall(cudnnRNNDescriptor_t rnn_descriptor, cudnnRNNDataDescriptor_t x_descriptor,
          cudnnForwardMode_t mode);

  std::size_t workspace_bytes() const;
  std::size_t reserve_bytes() const;

  void check_y(cudnnRNNDataDescriptor_t descriptor) const;
  void check_state(cudnnTensorDescriptor_t descriptor) const;

  /// These serve for the gradients too. A state may be left out, which makes it empty and read as zeros.
  Operand x(const char* role, const void* data) const;
  Operand y(const char* role, const void* data) const;
  Operand h(const char* role, const void* data) const;
  Operand c(const char* role, const void* data) const;
  Values load_state(const Operand& state) const;

  /// These cover all the bytes that the caller claims to have.
  Operand weights(const void* start, std::size_t bytes) const;
  Operand reserve(const void* start, std::size_t bytes) const;
  Workspace workspace(void* start, std::size_t bytes) const;

  Reserve view_reserve(void* start) const;
  /// Tells which pass last wrote a reserve space, and for what problem.
  std::uint64_t stamp(Pass pass) const;

  /// Lengths on the device are optional, but have to be those of the descriptors.
  void submit(const std::string& name, cudaStream_t stream, const std::int32_t* lengths, Footprint footprint,
              const std::function<void()>& compute) const;

 private:
  std::int64_t state_size() const { return network.directions * batch.size() * network.hidden; }
  Operand space(const char* role, const void* start, std::size_t bytes, std::size_t needed) const;

  cudaDataType type_;
  bool trains_;
};

}  // namespace tare::simulator
