// The thread that runs one replica of a MirroredStrategy.
#pragma once

#include <tare/core/precision.h>

#include <exception>
#include <functional>
#include <thread>

#include "device/account.h"
#include "mirrors.h"
#include "replica/context.h"

namespace tare::distributed {

/// The description of one run, which all replicas share.
struct Job {
  std::function<void()> work;
  bool waits_for_devices;
  // The settings that the replicas inherit from the thread that started the run.
  bool grad, training;
  PrecisionPolicy precision;
  int threads;
  RandomStream random;
  std::shared_ptr<Account> account;
};

/// The mailbox through which workers receive jobs and report outcomes. The mutex guards all members.
struct Board {
  struct Post {
    std::shared_ptr<const Job> job = {};  ///< Null once the worker has taken the job.
    bool is_busy = false;
    bool has_failed = false;
    std::exception_ptr error = {};  ///< Null if the replica stopped only because another failed.
    RandomStream random = {};
  };

  std::mutex mutex;
  std::condition_variable has_work, has_news;
  std::vector<Post> posts;
  bool is_closed = false;
  bool has_connected = true;  ///< False once any replica has failed to connect.
};

/// Runs the jobs of replica `index` until the board is closed. The thread shares ownership of everything that
/// it uses, because it is abandoned if it stalls.
void serve(const std::shared_ptr<MirroredGroup>& group, int index, const std::shared_ptr<Board>& board);

}  // namespace tare::distributed
