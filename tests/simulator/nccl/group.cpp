#include "simulator/nccl/group.h"

#include <algorithm>
#include <utility>

#include "simulator/nccl/errors.h"
#include "simulator/runtime/call.h"

namespace tare::simulator::nccl {
namespace {

struct Group {
  int depth = 0;
  ncclResult_t error = ncclSuccess;
  std::vector<Request> requests = {};
};

/// A plain pointer, since communicators may be destroyed after the thread's own objects.
thread_local Group* open_group = nullptr;

void start_group() {
  if (open_group == nullptr) open_group = new Group;
  ++open_group->depth;
}

Request& take(const char* call, const std::shared_ptr<Communicator>& communicator) {
  std::vector<Request>& requests = open_group->requests;
  const auto known = std::ranges::find(requests, communicator, &Request::communicator);
  if (known != requests.end()) return *known;
  if (communicator->user.exchange(thread_number()) != 0) {
    violation(std::string(call) + ": two threads use a NCCL communicator at once");
  }
  return requests.emplace_back(Request{communicator});
}

ncclResult_t carry_out(const std::vector<Request>& requests) {
  if (requests.empty()) return ncclSuccess;
  const bool blocking = requests[0].communicator->blocking;
  for (const Request& request : requests) {
    if (request.communicator->blocking != blocking) {
      return fail(ncclInvalidArgument, "a group has both blocking and non-blocking communicators");
    }
    if (request.communicator->revoked) return interrupted();
  }
  for (const Request& request : requests) request.communicator->begin(request.task, request.operations);
  const auto is_ready = [](const Request& request) { return request.communicator->goal().reached(); };
  if (!blocking && (random_bits()() % 2 == 0 || !std::ranges::all_of(requests, is_ready))) {
    return ncclInProgress;
  }
  ncclResult_t result = ncclSuccess;
  for (const Request& request : requests) {
    run_until(request.communicator->goal());
    const ncclResult_t finished = request.communicator->finish();
    if (result == ncclSuccess) result = finished;
  }
  for (const Request& request : requests) {
    const Communicator& own = *request.communicator;
    if (!blocking || request.task != Task::launch) continue;
    if (!own.revoked) wait_for_room(own.last.stream);
    if (own.revoked) result = interrupted();
  }
  return result;
}

ncclResult_t end_group() {
  if (--open_group->depth > 0) return ncclSuccess;
  const std::unique_ptr<Group> group(std::exchange(open_group, nullptr));
  std::vector<Request> tasks;
  for (const Request& request : group->requests) {
    if (request.task != Task::none) tasks.push_back(request);
  }
  const ncclResult_t result = group->error != ncclSuccess ? group->error : carry_out(tasks);
  for (const auto& [communicator, task, operations] : tasks) {
    const bool stays = !communicator->blocking || task == Task::initialize;
    if (stays && result != ncclSuccess && result != ncclInProgress) communicator->error = result;
  }
  for (const Request& request : group->requests) request.communicator->user = 0;
  return result;
}

}  // namespace

ncclResult_t grouped_call(const char* call, ncclComm_t handle,
                          const std::function<ncclResult_t(Request&)>& body) {
  start_group();
  Request& request = take(call, communicator_of(handle));
  const std::lock_guard lock(mutex());
  request.communicator->require_alive(call);
  ncclResult_t result = injected_result(call);
  if (result == ncclSuccess) result = body(request);
  if (fail_group(result) != ncclSuccess && !request.communicator->blocking)
    request.communicator->error = result;
  const ncclResult_t ended = end_group();
  return result != ncclSuccess ? result : ended;
}

ncclResult_t fail_group(ncclResult_t error) {
  if (open_group != nullptr && error != ncclSuccess) open_group->error = error;
  return error;
}

}  // namespace tare::simulator::nccl

using namespace tare::simulator;
using namespace tare::simulator::nccl;

ncclResult_t ncclGroupStart() {
  const ncclResult_t result = injected_result(__func__);
  if (result == ncclSuccess) start_group();
  return result;
}

ncclResult_t ncclGroupEnd() {
  const std::lock_guard lock(mutex());
  const ncclResult_t result = fail_group(injected_result(__func__));  // The group ends all the same.
  if (open_group == nullptr) return fail(ncclInvalidUsage, "ncclGroupEnd: not in a group");
  const ncclResult_t ended = end_group();
  return result != ncclSuccess ? result : ended;
}
