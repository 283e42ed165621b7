#include "simulator/nccl/operation.h"

#include <array>
#include <cmath>
#include <cstring>
#include <type_traits>

#include "simulator/runtime/memory.h"

namespace tare::simulator::nccl {
namespace {

using enum Operation::Kind;

/// Calls `body` with a value of the element type.
template <class Body>
auto with_type(ncclDataType_t type, Body body) {
  if (type == ncclInt8) return body(std::int8_t{});
  if (type == ncclUint8) return body(std::uint8_t{});
  if (type == ncclInt32) return body(std::int32_t{});
  if (type == ncclInt64) return body(std::int64_t{});
  if (type == ncclFloat16) return body(__half{});
  if (type == ncclBfloat16) return body(__nv_bfloat16{});
  if (type == ncclFloat32) return body(float{});
  if (type == ncclFloat64) return body(double{});
  violation("NCCL's type " + std::to_string(type) + " is not simulated");
}

std::size_t element_bytes(ncclDataType_t type) {
  return with_type(type, [](auto element) { return sizeof element; });
}

/// Every step rounds to the type. Integers wrap, and a maximum drops NaN, as the GPU's does.
template <class T>
T reduce_pair(ncclRedOp_t reduction, T a, T b) {
  if constexpr (std::is_integral_v<T>) {
    using Unsigned = std::make_unsigned_t<T>;
    if (reduction == ncclMax) return std::max(a, b);
    return static_cast<T>(static_cast<Unsigned>(a) + static_cast<Unsigned>(b));
  } else {
    using Wide = std::conditional_t<std::is_same_v<T, double>, double, float>;
    const auto x = static_cast<Wide>(a), y = static_cast<Wide>(b);
    return static_cast<T>(reduction == ncclMax ? std::fmax(x, y) : x + y);
  }
}

/// As in a ring: each rank owns one chunk, which starts at the next rank and goes round.
template <class T>
Bytes reduce(ncclRedOp_t reduction, const std::vector<Bytes>& inputs) {
  Bytes result(inputs[0].size());
  const std::size_t ranks = inputs.size(), count = result.size() / sizeof(T);
  for (std::size_t i = 0; i < count; ++i) {
    const std::size_t owner = i * ranks / count;
    const auto from = [&](std::size_t step) {
      return reinterpret_cast<const T*>(inputs[(owner + step) % ranks].data())[i];
    };
    T total = from(1);
    for (std::size_t step = 2; step <= ranks; ++step) total = reduce_pair(reduction, total, from(step));
    reinterpret_cast<T*>(result.data())[i] = total;
  }
  return result;
}

std::uintptr_t address(const Range& range) { return reinterpret_cast<std::uintptr_t>(range.start); }

bool overlap(const Range& a, const Range& b) {
  return a.bytes > 0 && b.bytes > 0 && address(a) < address(b) + b.bytes && address(b) < address(a) + a.bytes;
}

bool is_in_place(const Operation& operation) {
  const std::uintptr_t source = address(operation.read()), target = address(operation.written());
  const std::size_t own_block = operation.rank * operation.block_bytes();
  if (operation.kind == all_gather) return source == target + own_block;
  if (operation.kind == reduce_scatter) return target == source + own_block;
  return source == target;
}

}  // namespace

const char* Operation::name() const {
  constexpr std::array names{"ncclAllReduce",     "ncclBroadcast", "ncclAllGather",
                             "ncclReduceScatter", "ncclSend",      "ncclRecv"};
  return names.at(static_cast<std::size_t>(kind));
}

std::string Operation::describe() const {
  std::string text = name() + ("(count " + std::to_string(count)) + ", type " + std::to_string(type);
  if (kind == all_reduce || kind == reduce_scatter) text += reduction == ncclMax ? ", max" : ", sum";
  if (kind == broadcast) text += ", root " + std::to_string(peer);
  if (!is_collective()) text += ", peer " + std::to_string(peer);
  return text + ") of rank " + std::to_string(rank);
}

bool Operation::matches(const Operation& other) const {
  if (count != other.count || type != other.type) return false;
  return !is_collective() || (kind == other.kind && reduction == other.reduction && peer == other.peer);
}

std::size_t Operation::block_bytes() const { return count * element_bytes(type); }

std::size_t Operation::send_buffer_bytes() const {
  return kind == receive ? 0 : block_bytes() * (kind == reduce_scatter ? ranks : 1);
}

Range Operation::read() const {
  return {source, kind == broadcast && rank != peer ? 0 : send_buffer_bytes(), "the send buffer"};
}

Range Operation::written() const {
  return {target, kind == send ? 0 : block_bytes() * (kind == all_gather ? ranks : 1), "the receive buffer"};
}

std::string refusal(const Operation& operation) {
  if (operation.peer < 0 || operation.peer >= operation.ranks) return "invalid root or peer";
  if (operation.type >= ncclNumTypes) return "invalid type";
  if (operation.reduction >= ncclNumOps) return "invalid reduction";
  if (operation.reduction != ncclSum && operation.reduction != ncclMax) {
    violation("reductions other than ncclSum and ncclMax are not simulated");
  }
  return "";
}

void check_buffers(const Operation& operation, const std::vector<Operation>& earlier) {
  const Range read = operation.read(), written = operation.written();
  for (const Range& range : {read, written}) {
    if (range.bytes == 0) continue;
    if (range.start == nullptr) violation(operation.describe() + ": " + range.role + " is null");
    if (address(range) % element_bytes(operation.type) != 0) {
      violation(operation.describe() + ": " + range.role + " is misaligned");
    }
  }
  if (overlap(read, written) && !is_in_place(operation)) {
    violation(operation.describe() + ": the buffers overlap, but not as an in-place call's do");
  }
  for (const Operation& other : earlier) {  // A group's calls run side by side.
    if (overlap(written, other.read()) || overlap(written, other.written()) ||
        overlap(read, other.written())) {
      violation(operation.describe() + " overlaps " + other.describe() + " in one group");
    }
  }
}

Bytes read_input(const Operation& operation, int device) {
  Bytes input;
  const Range read = operation.read();
  const auto* first = static_cast<const std::byte*>(read.start);
  execute(device,
          {operation.name(), {read, operation.written()}, [&] { input.assign(first, first + read.bytes); }});
  return input;
}

Bytes combine(const Operation& operation, const std::vector<Bytes>& inputs) {
  if (operation.kind == all_reduce || operation.kind == reduce_scatter) {
    return with_type(operation.type, [&]<class T>(T) { return reduce<T>(operation.reduction, inputs); });
  }
  Bytes joined;  // Of a broadcast or a send, all inputs but one are empty.
  for (const Bytes& input : inputs) joined.insert(joined.end(), input.begin(), input.end());
  return joined;
}

void deliver(const Operation& operation, const Bytes& result) {
  const std::size_t bytes = operation.written().bytes;
  const std::size_t offset = operation.kind == reduce_scatter ? operation.rank * bytes : 0;
  if (bytes > 0) std::memcpy(operation.target, result.data() + offset, bytes);
}

}  // namespace tare::simulator::nccl
