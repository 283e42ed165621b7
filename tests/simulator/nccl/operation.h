// One rank's call of a collective, a send or a receive: its buffers and its arithmetic.
#pragma once

#include <nccl.h>

#include <cstdint>
#include <string>
#include <vector>

#include "simulator/runtime/submit.h"

namespace tare::simulator::nccl {

using Bytes = std::vector<std::byte>;

struct Operation {
  enum class Kind : std::uint8_t { all_reduce, broadcast, all_gather, reduce_scatter, send, receive };

  Kind kind;
  const void* source;
  void* target;
  std::size_t count;
  ncclDataType_t type;
  cudaStream_t stream;
  ncclRedOp_t reduction = ncclSum;
  int peer = 0;             ///< Or the root.
  int rank = 0, ranks = 0;  ///< From the communicator.

  bool is_collective() const { return kind != Kind::send && kind != Kind::receive; }
  const char* name() const;
  /// With the arguments that all ranks must agree on.
  std::string describe() const;
  bool matches(const Operation& other) const;

  /// Of `count` elements.
  std::size_t block_bytes() const;
  /// As the call gives it, though only the root of a broadcast reads it.
  std::size_t send_buffer_bytes() const;
  /// Either may be empty.
  Range read() const;
  Range written() const;
};

/// Why NCCL refuses the arguments, or nothing.
std::string refusal(const Operation& operation);
/// Against itself, and against the earlier calls of its group.
void check_buffers(const Operation& operation, const std::vector<Operation>& earlier);

/// Reads the send buffer as work of the device, which must own both buffers.
Bytes read_input(const Operation& operation, int device);
/// The whole result, from what each rank has read.
Bytes combine(const Operation& operation, const std::vector<Bytes>& inputs);
/// Writes one rank's share of it.
void deliver(const Operation& operation, const Bytes& result);

}  // namespace tare::simulator::nccl
