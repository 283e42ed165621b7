// The calls that create, watch and end communicators.
#include <cstring>

#include "simulator/libraries/registry.h"
#include "simulator/nccl/errors.h"
#include "simulator/nccl/group.h"
#include "simulator/runtime/call.h"

namespace tare::simulator::nccl {
namespace {

/// By the bytes of an id. Null until a rank has given its size.
std::map<std::string, std::shared_ptr<Clique>>& cliques() {
  static auto* all = new std::map<std::string, std::shared_ptr<Clique>>;
  return *all;
}

std::string key_of(const ncclUniqueId& id) { return {id.internal, sizeof id.internal}; }

std::shared_ptr<Clique> clique_of(const ncclUniqueId& id, int ranks) {
  if (stem_of(id)) return std::make_shared<Clique>(ranks);  // Between processes each rank has its own.
  const auto found = cliques().find(key_of(id));
  if (found == cliques().end()) violation("ncclCommInitRankConfig: the id is not from ncclGetUniqueId");
  if (found->second == nullptr) found->second = std::make_shared<Clique>(ranks);
  if (found->second->size() != ranks) violation("ncclCommInitRankConfig: ranks disagree on their number");
  return found->second;
}

bool is_valid(const ncclConfig_t& config) {
  const ncclConfig_t fresh = NCCL_CONFIG_INITIALIZER;
  return config.size == fresh.size && config.magic == fresh.magic && config.version == fresh.version &&
         (config.blocking == 0 || config.blocking == 1 || config.blocking == fresh.blocking);
}

/// The object stays in the registry, so that a later use is told what ended it.
void end(Request& request, const char* call) {
  Communicator& own = *request.communicator;
  if (own.visitors > 0) violation(std::string(call) + ": two threads use a NCCL communicator at once");
  own.ended_by = call;
  own.abandon();
  request.task = Task::none;
  own.peers = nullptr;
  own.last = {};
  --live_count();
  note_change();
}

/// For the calls that any thread may make, even during another's, but not while the communicator is freed.
ncclResult_t visit(const char* call, ncclComm_t handle,
                   const std::function<ncclResult_t(Communicator&)>& body) {
  const auto own = communicator_of(handle);
  ++own->visitors;
  const std::lock_guard lock(mutex());
  --own->visitors;  // Already, since it may be aborted while this thread sleeps.
  own->require_alive(call);
  return body(*own);
}

ncclResult_t advance(Communicator& own) {
  if (own.error != ncclSuccess || own.blocking || own.task == Task::none) return own.error;
  const Goal goal = own.goal();
  if (!goal.reached()) {
    poll(goal);
    if (goal.is_remote) return ncclInProgress;  // Another thread may have finished or aborted the task.
  }
  if (!goal.reached() || random_bits()() % 2 == 0) return ncclInProgress;
  return own.finish();
}

}  // namespace
}  // namespace tare::simulator::nccl

using namespace tare::simulator;
using namespace tare::simulator::nccl;

int tare::simulator::live_communicators() {
  const std::lock_guard lock(mutex());
  return live_count();
}

ncclResult_t ncclGetVersion(int* version) {
  if (const ncclResult_t result = injected_result(__func__); result != ncclSuccess) return result;
  if (version == nullptr) return ncclInvalidArgument;
  *version = NCCL_VERSION_CODE;
  return ncclSuccess;
}

ncclResult_t ncclGetUniqueId(ncclUniqueId* uniqueId) {
  const std::lock_guard lock(mutex());
  if (const ncclResult_t result = injected_result(__func__); result != ncclSuccess) return result;
  if (uniqueId == nullptr) return ncclInvalidArgument;
  if (!settings().nccl_folder.empty()) {
    *uniqueId = new_id_for_processes();
    return ncclSuccess;
  }
  // Zeros come first and the number last, so that an id that was copied as a string, or in part, is unknown.
  const std::size_t number = cliques().size() + 1;
  *uniqueId = {};
  std::memcpy(std::end(uniqueId->internal) - sizeof number, &number, sizeof number);
  cliques()[key_of(*uniqueId)] = nullptr;
  return ncclSuccess;
}

ncclResult_t ncclCommInitRankConfig(ncclComm_t* comm, int nranks, ncclUniqueId commId, int rank,
                                    ncclConfig_t* config) {
  const std::lock_guard lock(mutex());
  if (comm != nullptr) *comm = nullptr;
  if (comm == nullptr || rank < 0 || rank >= nranks || (config != nullptr && !is_valid(*config))) {
    injected_result(__func__);
    return fail_group(fail(ncclInvalidArgument, "ncclCommInitRankConfig: invalid handle, rank or config"));
  }
  const auto own = std::make_shared<Communicator>();
  own->clique = clique_of(commId, nranks);
  own->stem = stem_of(commId);
  own->rank = rank;
  own->device = use_current_device();
  own->blocking = config == nullptr || config->blocking != 0;
  auto* handle = static_cast<ncclComm_t>(Registry<Communicator>::add(own));
  return grouped_call(__func__, handle, [&](Request& request) {
    *comm = handle;  // From here on the caller must end it, even if the ranks fail to meet.
    ++live_count();
    request.task = Task::initialize;
    return ncclSuccess;
  });
}

ncclResult_t ncclCommSplit(ncclComm_t comm, int color, int key, ncclComm_t* newcomm, ncclConfig_t* config) {
  if (comm == nullptr || newcomm == nullptr) {
    injected_result(__func__);
    return fail_group(fail(ncclInvalidArgument, "ncclCommSplit: an argument is null"));
  }
  return grouped_call(__func__, comm, [&](Request& request) {
    Communicator& parent = *request.communicator;
    if (const ncclResult_t result = parent.readiness(); result != ncclSuccess) return result;
    if (parent.is_finalized()) violation("ncclCommSplit: the communicator is used after ncclCommFinalize");
    if (color == NCCL_SPLIT_NOCOLOR || parent.revoked || request.task != Task::none) {
      violation("ncclCommSplit with no colour, after ncclCommRevoke or beside other calls is not simulated");
    }
    *newcomm = nullptr;
    if (config != nullptr && !is_valid(*config))
      return fail(ncclInvalidArgument, "ncclCommSplit: invalid config");
    parent.child = std::make_shared<Communicator>();
    parent.child->blocking = config == nullptr ? parent.blocking : config->blocking != 0;
    parent.child->placement = {color, key};
    parent.child_handle = newcomm;
    request.task = Task::split;
    return ncclSuccess;
  });
}

ncclResult_t ncclCommGetAsyncError(ncclComm_t comm, ncclResult_t* asyncError) {
  if (comm == nullptr || asyncError == nullptr) {
    injected_result(__func__);
    return fail(ncclInvalidArgument, "ncclCommGetAsyncError: an argument is null");
  }
  return visit(__func__, comm, [&](Communicator& own) {
    const ncclResult_t result = injected_result("ncclCommGetAsyncError");
    if (result != ncclSuccess && result != ncclInProgress) own.error = result;
    *asyncError = result != ncclSuccess ? result : advance(own);
    return ncclSuccess;
  });
}

ncclResult_t ncclCommFinalize(ncclComm_t comm) {
  if (comm == nullptr) return injected_result(__func__);
  return grouped_call(__func__, comm, [](Request& request) {
    if (const ncclResult_t result = request.communicator->readiness(); result != ncclSuccess) return result;
    if (request.communicator->revoked) return fail(ncclInvalidArgument, "finalized after it was revoked");
    if (request.communicator->is_finalized()) return fail(ncclInvalidArgument, "finalized twice");
    if (request.task != Task::none)
      violation("ncclCommFinalize: its group has other calls on the communicator");
    request.task = Task::finalize;
    return ncclSuccess;
  });
}

ncclResult_t ncclCommDestroy(ncclComm_t comm) {
  if (comm == nullptr) return injected_result(__func__);
  return grouped_call(__func__, comm, [](Request& request) {
    Communicator& own = *request.communicator;
    if (own.revoked) violation("ncclCommDestroy after ncclCommRevoke is not simulated: abort it");
    if (const ncclResult_t result = own.readiness(); result != ncclSuccess) return result;
    if (request.task != Task::none)
      violation("ncclCommDestroy: its group has other calls on the communicator");
    own.close("ncclCommDestroy");
    note_change();
    run_until({[&] { return own.last.passed(); },
               [&] {
                 return "ncclCommDestroy of rank " + std::to_string(own.rank) + " waits for unmatched work";
               }});
    end(request, "ncclCommDestroy");
    return ncclSuccess;
  });
}

// It names its linkage, since headers before 2.28 do not declare it.
extern "C" ncclResult_t ncclCommRevoke(ncclComm_t comm, int revokeFlags) {
  if (comm == nullptr) return injected_result(__func__);
  return visit(__func__, comm, [&](Communicator& own) {
    if (const ncclResult_t result = injected_result("ncclCommRevoke"); result != ncclSuccess) return result;
    if (revokeFlags != 0 || own.revoked || own.is_finalized()) {
      return fail(ncclInvalidArgument,
                  "ncclCommRevoke: invalid flags, or it is revoked or finalized already");
    }
    own.revoked = true;
    own.error = ncclSuccess;
    own.abort();
    note_change();
    if (own.blocking) return ncclSuccess;  // A thread that is blocked in a call abandons its own task.
    own.abandon();
    own.begin(Task::revoke, {});
    return ncclInProgress;
  });
}

ncclResult_t ncclCommAbort(ncclComm_t comm) {
  if (comm == nullptr) return injected_result(__func__);
  return grouped_call(__func__, comm, [](Request& request) {
    request.communicator->abort();
    end(request, "ncclCommAbort");
    return ncclSuccess;
  });
}
