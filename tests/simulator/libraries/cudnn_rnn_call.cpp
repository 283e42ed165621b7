#include "simulator/libraries/cudnn_rnn_call.h"

#include <algorithm>

namespace tare::simulator {
namespace {

/// Of the weight and reserve spaces.
constexpr std::int64_t space_alignment = 16;

Operand flat(const char* role, cudaDataType type, const void* data, std::int64_t count) {
  return {role, type, {1, 1, 1, count}, {0, 0, 0, 1}, data};
}

}  // namespace

RnnCall::RnnCall(cudnnRNNDescriptor_t rnn_descriptor, cudnnRNNDataDescriptor_t x_descriptor,
                 cudnnForwardMode_t mode)
    : trains_(mode == CUDNN_FWD_MODE_TRAINING) {
  const RnnDescriptor rnn = rnn_on_device(rnn_descriptor);
  const auto& x = to_read<DataDescriptor>(x_descriptor);
  require(rnn.takes_padding, "unpacked layouts need CUDNN_RNN_PADDED_IO_ENABLED");
  require(x.type == rnn.type && x.width == rnn.network.inputs, "x has the wrong type or width");
  network = rnn.network;
  batch = x.batch;
  type_ = element_type(rnn.type);
}

std::size_t RnnCall::workspace_bytes() const {
  const std::int64_t gates = state_size() * batch.steps * network.gates();
  return gates * element_size(type_) + (trains_ ? 3000 : 1000);
}

std::size_t RnnCall::reserve_bytes() const {
  return trains_ ? sizeof(std::uint64_t) + tape_size() * element_size(network.storage) : 0;
}

void RnnCall::check_y(cudnnRNNDataDescriptor_t descriptor) const {
  const auto& y = to_read<DataDescriptor>(descriptor);
  require(element_type(y.type) == type_, "y has the wrong type");
  require(y.width == network.directions * network.hidden, "y has the wrong width");
  require(y.batch == batch, "x and y differ in layout or lengths");
}

void RnnCall::check_state(cudnnTensorDescriptor_t descriptor) const {
  const auto& state = to_read<TensorDescriptor>(descriptor);
  const std::array<std::int64_t, 3> sizes{network.directions, batch.size(), network.hidden};
  const std::array<std::int64_t, 3> strides{sizes[1] * sizes[2], sizes[2], 1};
  require(element_type(state.type) == type_, "a state has the wrong type");
  require(std::ranges::equal(state.sizes, sizes), "a state is not (directions, batch, hidden)");
  require(std::ranges::equal(state.strides, strides), "a state is not fully packed");
}

Operand RnnCall::x(const char* role, const void* data) const {
  require(data != nullptr, "x or dx is null");
  return flat(role, type_, data, batch.rows() * network.inputs);
}

Operand RnnCall::y(const char* role, const void* data) const {
  require(data != nullptr, "y or dy is null");
  return flat(role, type_, data, batch.steps * state_size());
}

Operand RnnCall::h(const char* role, const void* data) const {
  return flat(role, type_, data, data == nullptr ? 0 : state_size());
}

Operand RnnCall::c(const char* role, const void* data) const {
  return h(role, network.is_lstm ? data : nullptr);
}

Values RnnCall::load_state(const Operand& state) const {
  return state.count() == 0 ? Values(state_size()) : load(state);
}

Operand RnnCall::space(const char* role, const void* start, std::size_t bytes, std::size_t needed) const {
  if (start == nullptr || bytes < needed)
    refuse(CUDNN_STATUS_BAD_PARAM, role + std::string(" is null or too small"));
  Operand operand = flat(role, type_, start, bytes / element_size(type_));
  operand.alignment = space_alignment;
  return operand;
}

Operand RnnCall::weights(const void* start, std::size_t bytes) const {
  return space("the weight space", start, bytes, network.weight_count() * element_size(type_));
}

Operand RnnCall::reserve(const void* start, std::size_t bytes) const {
  return trains_ ? space("the reserve space", start, bytes, reserve_bytes()) : Operand{};
}

Workspace RnnCall::workspace(void* start, std::size_t bytes) const {
  require(start != nullptr && bytes >= workspace_bytes(), "the workspace is null or too small");
  return {start, bytes};
}

Reserve RnnCall::view_reserve(void* start) const {
  return {start, flat("the tape", network.storage, static_cast<std::uint64_t*>(start) + 1, tape_size())};
}

std::uint64_t RnnCall::stamp(Pass pass) const {
  std::uint64_t hash = static_cast<std::uint64_t>(pass) + 1;
  const auto mix = [&](std::uint64_t value) { hash = hash * 0x9e3779b97f4a7c15 + value; };
  for (const std::int64_t size : {network.directions, network.inputs, network.hidden, batch.steps}) mix(size);
  for (const int kind : {network.gates(), static_cast<int>(type_), int{batch.batch_major}}) mix(kind);
  for (const int length : batch.lengths) mix(length);
  return hash;
}

void RnnCall::submit(const std::string& name, cudaStream_t stream, const std::int32_t* lengths,
                     Footprint footprint, const std::function<void()>& compute) const {
  // Only the size of the elements matters.
  if (lengths != nullptr)
    footprint.inputs.push_back(flat("devSeqLengths", CUDA_R_32F, lengths, batch.size()));
  require_launched(
      submit_checked(name, stream, footprint, [name, lengths, compute, expected = batch.lengths] {
        if (lengths != nullptr && !std::equal(expected.begin(), expected.end(), lengths)) {
          violation(name + ": devSeqLengths differs from the lengths in the descriptors");
        }
        compute();
      }));
}

}  // namespace tare::simulator
