#include "worker.h"

#include <sched.h>

#include "base/fail.h"
#include "base/thread_state.h"
#include "device/account.h"
#include "tensor/tracer.h"

namespace tare::distributed {
namespace {

/// Gives the thread, and the OpenMP threads that it will start, cores of their own.
void take_share_of_cores(int replica, int replicas) {
  cpu_set_t allowed;
  if (sched_getaffinity(0, sizeof(allowed), &allowed) != 0 || CPU_COUNT(&allowed) < replicas) return;
  const Shard share = Shard::of(CPU_COUNT(&allowed), replica, replicas);
  cpu_set_t own{};
  for (int core = 0, place = 0; core < CPU_SETSIZE; ++core) {
    if (!CPU_ISSET(core, &allowed)) continue;
    if (place >= share.first && place < share.first + share.count) CPU_SET(core, &own);
    ++place;
  }
  sched_setaffinity(0, sizeof(own), &own);  // A failure only makes the replicas slower.
}

/// Returns the current exception, wrapped if necessary so that it names the replica. Returns null if the
/// exception was only caused by another replica's failure.
std::exception_ptr own_error(int replica) {
  const auto named = [&](const char* what) {
    try {
      std::throw_with_nested(ReplicaError(replica, what));
    } catch (...) {
      return std::current_exception();
    }
  };
  try {
    throw;
  } catch (const Stopped&) {
    return nullptr;
  } catch (const Error& error) {
    const bool names_one = std::string_view(error.what()).find("replica ") != std::string_view::npos;
    return names_one ? std::current_exception() : named(error.what());
  } catch (const std::exception& error) {
    return named(error.what());
  } catch (...) {
    return named("an exception was thrown that does not derive from std::exception");
  }
}

class Worker {
 public:
  Worker(const std::shared_ptr<MirroredGroup>& group, int index) : group_(*group), replica_(group, index) {}

  bool has_connected() const { return has_connected_; }

  Board::Post attempt(const Job& job) {
    Board::Post outcome;
    try {
      run(job);
    } catch (...) {
      outcome = {.has_failed = true, .error = own_error(replica_.index)};
      replica_.group->rendezvous.stop();
    }
    outcome.random = replica_.random;
    return outcome;
  }

  /// Waits for the device and clears its status word. Returns any error that this reveals, which may be the
  /// error that stopped the other replicas.
  std::exception_ptr settle() const {
    try {
      replica_.group->communicator->finish(replica_.index);
      synchronize(replica_.device());
      return nullptr;
    } catch (...) {
      return own_error(replica_.index);
    }
  }

 private:
  void run(const Job& job) {
    const Scoped budget(this_thread.account, job.account.get());
    replica_.shard = {};
    replica_.answered.clear();
    replica_.random = job.random;
    this_thread.threads = std::max(job.threads / replica_.count(), 1);
    if (!has_connected_) group_.communicator->connect(replica_.index);
    has_connected_ = true;
    group_.mirrors.catch_up(replica_.index);
    {
      const Scoped grad(this_thread.grad, job.grad);
      const Scoped training(this_thread.training, job.training);
      const PrecisionScope precision(job.precision);
      job.work();
    }
    if (job.waits_for_devices) synchronize(replica_.device());
    group_.rendezvous.meet(replica_.index, "the end of its work");
  }

  MirroredGroup& group_;
  ReplicaContext replica_;
  OnReplica here_{replica_};
  bool has_connected_ = false;
};

}  // namespace

void serve(const std::shared_ptr<MirroredGroup>& group, int index, const std::shared_ptr<Board>& board) {
  if (group->devices[index].is_cpu()) take_share_of_cores(index, static_cast<int>(group->devices.size()));
  Worker worker(group, index);
  Board::Post& post = board->posts[index];
  std::unique_lock lock(board->mutex);
  while (true) {
    board->has_work.wait(lock, [&] { return post.job != nullptr || board->is_closed; });
    if (board->is_closed) return;
    std::shared_ptr<const Job> job = std::move(post.job);
    lock.unlock();
    const Board::Post outcome = worker.attempt(*job);
    job = nullptr;

    // Post the error before waiting for the device, which may never respond.
    lock.lock();
    post = outcome;
    post.is_busy = outcome.has_failed;
    board->has_connected &= worker.has_connected();
    if (outcome.has_failed) {
      board->has_news.notify_one();
      lock.unlock();
      const std::exception_ptr late = worker.settle();
      lock.lock();
      if (post.error == nullptr) post.error = late;
      post.is_busy = false;
    }
    if (outcome.has_failed || std::ranges::none_of(board->posts, &Board::Post::is_busy))
      board->has_news.notify_one();
  }
}

}  // namespace tare::distributed
