#include "collectives/rank.h"

#include <thread>

#include "base/log.h"
#include "device/backend.h"

namespace tare::cuda {
namespace {

using Kind = Collective::Kind;
using namespace std::chrono_literals;

ncclDataType_t summed_type(DType dtype) {
  return dtype == float32 ? ncclFloat32 : dtype == float64 ? ncclFloat64 : ncclInt64;
}

void check_quietly(ncclResult_t result, std::string_view call) {
  if (result != ncclSuccess && result != ncclInProgress) write_log(LogLevel::debug, describe(result, call));
}

ncclResult_t state_of(ncclComm_t handle) {
  ncclResult_t state = ncclSuccess;
  const ncclResult_t asked = nccl().ncclCommGetAsyncError(handle, &state);
  return asked != ncclSuccess ? asked : state;
}

}  // namespace

template <class Call>
void NcclRank::complete(std::string_view name, const Call& call) {
  busy_since_ = Clock::now();
  const std::unique_ptr<NcclRank, void (*)(NcclRank*)> busy(
      this, [](NcclRank* rank) { rank->busy_since_ = never; });
  for (bool is_first = true;; is_first = false, std::this_thread::yield()) {
    const std::lock_guard lock(calling_);
    if (is_aborted_) throw Stopped();
    if (failure_) throw DeviceError(*failure_);
    const ncclResult_t result = is_first ? call() : state_of(handle());
    if (result == ncclSuccess) return;
    if (is_aborted_) throw Stopped();  // Revoking the communicator makes a blocked call fail.
    if (result != ncclInProgress) throw DeviceError(failure_.emplace(describe(result, name)));
  }
}

void NcclRank::connect(const ncclUniqueId& id) {
  const NcclApi& api = nccl();
  // On a non-blocking communicator, success only means that the call has started. Its state must be polled.
  const auto polled = [](ncclResult_t result) { return result == ncclSuccess ? ncclInProgress : result; };
  ncclConfig_t config = NCCL_CONFIG_INITIALIZER;
  config.blocking = 0;
  complete("ncclCommInitRankConfig",
           [&] { return polled(api.ncclCommInitRankConfig(&non_blocking_, ranks_, id, rank_, &config)); });
  if (api.ncclCommRevoke != nullptr) {
    config.blocking = 1;
    complete("ncclCommSplit",
             [&] { return polled(api.ncclCommSplit(non_blocking_, 0, rank_, &split_, &config)); });
  }
  const std::lock_guard lock(calling_);
  blocking_ = split_;
  is_connected_ = true;
}

ncclResult_t NcclRank::all_to_all(const Collective& collective, const Communicator::Operands& operands,
                                  cudaStream_t stream) const {
  const std::size_t bytes = collective.part_bytes();
  ncclResult_t result = nccl().ncclGroupStart();
  if (result != ncclSuccess) return result;
  for (int peer = 0; peer < ranks_ && result == ncclSuccess; ++peer) {
    if (const std::size_t sent = operands.bytes_to(peer, collective)) {
      result = nccl().ncclSend(static_cast<const std::byte*>(operands.input) + peer * bytes, sent, ncclUint8,
                               peer, handle(), stream);
    }
    if (const std::size_t received = operands.bytes_from(peer, collective);
        received > 0 && result == ncclSuccess) {
      result = nccl().ncclRecv(static_cast<std::byte*>(operands.output) + peer * bytes, received, ncclUint8,
                               peer, handle(), stream);
    }
  }
  const ncclResult_t ended = nccl().ncclGroupEnd();
  return result != ncclSuccess ? result : ended;
}

// Sums or gathers tensors that are sharded across the ranks. NCCL needs equal shards, so the leftover
// elements, which belong to the last rank, take a separate call.
ncclResult_t NcclRank::on_parts(const Collective& collective, const Communicator::Operands& operands,
                                cudaStream_t stream) const {
  const NcclApi& api = nccl();
  const std::size_t each = size_of(collective.dtype);
  const ncclDataType_t type = summed_type(collective.dtype);
  const int last = ranks_ - 1;
  ncclResult_t result = api.ncclGroupStart();
  if (result != ncclSuccess) return result;
  for (std::size_t i = 0; i < collective.counts.size() && result == ncclSuccess; ++i) {
    auto *in = static_cast<std::byte*>(operands.inputs[i]),
         *out = static_cast<std::byte*>(operands.outputs[i]);
    const auto even = static_cast<std::size_t>(owned_part(collective.counts[i], 0, ranks_).count);
    const std::size_t bytes = even * each, rest = collective.counts[i] - even * ranks_,
                      rest_at = bytes * ranks_;
    const bool sums = collective.kind == Kind::sum_parts;
    result = sums ? api.ncclReduceScatter(in, out, even, type, ncclSum, handle(), stream)
                  : api.ncclAllGather(in + bytes * rank_, out, bytes, ncclUint8, handle(), stream);
    if (rest == 0 || result != ncclSuccess) continue;
    result =
        sums ? api.ncclAllReduce(in + rest_at, rank_ == last ? out + bytes : in + rest_at, rest, type,
                                 ncclSum, handle(), stream)
             : api.ncclBroadcast(in + rest_at, out + rest_at, rest * each, ncclUint8, last, handle(), stream);
  }
  const ncclResult_t ended = api.ncclGroupEnd();
  return result != ncclSuccess ? result : ended;
}

void NcclRank::enqueue(const Collective& collective, const Communicator::Operands& operands,
                       cudaStream_t stream) {
  const NcclApi& api = nccl();
  const void* in = operands.input;
  void* out = operands.output;
  const auto count = static_cast<std::size_t>(collective.count);
  const std::size_t bytes = collective.part_bytes();
  const ncclDataType_t type = summed_type(collective.dtype);
  complete("NCCL's " + collective.description, [&] {
    switch (collective.kind) {
      case Kind::all_reduce: return api.ncclAllReduce(in, out, count, type, ncclSum, handle(), stream);
      case Kind::broadcast:
        return api.ncclBroadcast(in, out, bytes, ncclUint8, collective.root, handle(), stream);
      case Kind::all_gather: return api.ncclAllGather(in, out, bytes, ncclUint8, handle(), stream);
      case Kind::reduce_scatter:
        return api.ncclReduceScatter(in, out, count, type, ncclSum, handle(), stream);
      case Kind::all_to_all: return all_to_all(collective, operands, stream);
      case Kind::sum_parts:
      case Kind::gather_parts: return on_parts(collective, operands, stream);
      case Kind::barrier: break;
    }
    std::byte* fault = reinterpret_cast<std::byte*>(operands.status) + status_fault_byte;
    return api.ncclAllReduce(fault, fault, 1, ncclUint8, ncclMax, handle(), stream);
  });
}

std::optional<std::string> NcclRank::failure() {
  const std::unique_lock lock(calling_, std::try_to_lock);
  if (!lock) return std::nullopt;
  if (!failure_ && handle() != nullptr) {
    const ncclResult_t result = state_of(handle());
    if (result != ncclSuccess && result != ncclInProgress) failure_ = describe(result, "NCCL");
  }
  return failure_;
}

bool NcclRank::stop() {
  is_aborted_ = true;
  return std::unique_lock(calling_, 1s).owns_lock();
}

void NcclRank::revoke() {
  if (ncclComm_t own = blocking_) check_quietly(nccl().ncclCommRevoke(own, 0), "ncclCommRevoke");
}

void NcclRank::abort() {
  is_aborted_ = true;
  const std::lock_guard lock(calling_);
  blocking_ = nullptr;
  // The order matters: aborting the parent during a split can still produce the split communicator.
  for (ncclComm_t* own : {&non_blocking_, &split_}) {
    if (*own != nullptr) check_quietly(nccl().ncclCommAbort(std::exchange(*own, nullptr)), "ncclCommAbort");
  }
}

void NcclRank::begin_closing() {
  if (is_connected_ && !is_aborted_)
    check_quietly(nccl().ncclCommFinalize(non_blocking_), "ncclCommFinalize");
}

void NcclRank::end_closing() {
  if (!is_connected_ || is_aborted_) return abort();
  // Wait only so long, because another process may be dead, or far from ready to close.
  const auto deadline = Clock::now() + 30s;
  while (state_of(non_blocking_) == ncclInProgress && Clock::now() < deadline) std::this_thread::yield();
  if (state_of(non_blocking_) != ncclSuccess || state_of(handle()) != ncclSuccess) return abort();
  blocking_ = nullptr;
  for (ncclComm_t* own : {&split_, &non_blocking_}) {
    if (*own != nullptr)
      check_quietly(nccl().ncclCommDestroy(std::exchange(*own, nullptr)), "ncclCommDestroy");
  }
}

}  // namespace tare::cuda
