// The calls that move data. They only add to the thread's group.
#include "simulator/nccl/errors.h"
#include "simulator/nccl/group.h"

namespace tare::simulator::nccl {
namespace {

using enum Operation::Kind;

void check_stream(const Operation& operation, const Request& request) {
  const int device = stream_of(operation.stream)->device;
  if (device != request.communicator->device) {
    violation(operation.describe() + " on device " + std::to_string(request.communicator->device) +
              " is given a stream of device " + std::to_string(device));
  }
  if (is_capturing(operation.stream)) {
    violation(operation.describe() + " is given a stream that is being captured");
  }
  if (!request.operations.empty() && request.operations[0].stream != operation.stream) {
    violation("several streams for one communicator in one group are not simulated");
  }
}

ncclResult_t add(ncclComm_t handle, Operation operation) {
  const std::string call = operation.name();
  if (handle == nullptr) {
    injected_result(operation.name());
    return fail_group(fail(ncclInvalidArgument, call + ": the communicator is null"));
  }
  return grouped_call(operation.name(), handle, [&](Request& request) {
    const Communicator& own = *request.communicator;
    if (own.revoked) return fail(ncclInvalidUsage, call + ": the communicator was revoked");
    if (const ncclResult_t result = own.readiness(); result != ncclSuccess) return result;
    if (own.is_finalized() || request.task == Task::finalize) {
      violation(call + ": the communicator is used after ncclCommFinalize");
    }
    if (request.task == Task::initialize) violation(call + " is in the group that creates its communicator");
    if (request.task == Task::split) violation(call + " is in the group that splits its communicator");
    operation.rank = own.rank;
    operation.ranks = own.clique->size();
    if (const std::string why = refusal(operation); !why.empty()) {
      return fail(ncclInvalidArgument, call + ": " + why);
    }
    check_stream(operation, request);
    check_buffers(operation, request.operations);
    request.task = Task::launch;
    request.operations.push_back(operation);
    return ncclSuccess;
  });
}

}  // namespace
}  // namespace tare::simulator::nccl

using namespace tare::simulator::nccl;

ncclResult_t ncclAllReduce(const void* sendbuff, void* recvbuff, size_t count, ncclDataType_t datatype,
                           ncclRedOp_t op, ncclComm_t comm, cudaStream_t stream) {
  return add(comm, {all_reduce, sendbuff, recvbuff, count, datatype, stream, op});
}

ncclResult_t ncclBroadcast(const void* sendbuff, void* recvbuff, size_t count, ncclDataType_t datatype,
                           int root, ncclComm_t comm, cudaStream_t stream) {
  return add(comm, {broadcast, sendbuff, recvbuff, count, datatype, stream, ncclSum, root});
}

ncclResult_t ncclAllGather(const void* sendbuff, void* recvbuff, size_t sendcount, ncclDataType_t datatype,
                           ncclComm_t comm, cudaStream_t stream) {
  return add(comm, {all_gather, sendbuff, recvbuff, sendcount, datatype, stream});
}

ncclResult_t ncclReduceScatter(const void* sendbuff, void* recvbuff, size_t recvcount,
                               ncclDataType_t datatype, ncclRedOp_t op, ncclComm_t comm,
                               cudaStream_t stream) {
  return add(comm, {reduce_scatter, sendbuff, recvbuff, recvcount, datatype, stream, op});
}

ncclResult_t ncclSend(const void* sendbuff, size_t count, ncclDataType_t datatype, int peer, ncclComm_t comm,
                      cudaStream_t stream) {
  return add(comm, {Operation::Kind::send, sendbuff, nullptr, count, datatype, stream, ncclSum, peer});
}

ncclResult_t ncclRecv(void* recvbuff, size_t count, ncclDataType_t datatype, int peer, ncclComm_t comm,
                      cudaStream_t stream) {
  return add(comm, {receive, nullptr, recvbuff, count, datatype, stream, ncclSum, peer});
}
