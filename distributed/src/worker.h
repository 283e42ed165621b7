// The thread of one replica.
#pragma once

#include <tare/core/precision.h>

#include <exception>
#include <functional>
#include <thread>

#include "device/account.h"
#include "mirrors.h"
#include "replica/context.h"

namespace tare::distributed {

/// One run, as every replica gets it.
struct Job {
  std::function<void()> work;
  bool waits_for_devices;
  // What the replicas take over from the thread that started it.
  bool grad, training;
  PrecisionPolicy precision;
  int threads;
  RandomStream random;
  std::shared_ptr<Account> account;
};

/// Where workers get their jobs and leave their outcomes. The mutex guards all of it.
struct Board {
  struct Post {
    std::shared_ptr<const Job> job = {};  ///< Until it is taken.
    bool is_busy = false;
    bool has_failed = false;
    std::exception_ptr error = {};  ///< Null if it only failed because another did.
    RandomStream random = {};
  };

  std::mutex mutex;
  std::condition_variable has_work, has_news;
  std::vector<Post> posts;
  bool is_closed = false;
  bool has_connected = true;  ///< False once a replica has failed to.
};

/// Does the jobs for replica `index` until the board is closed. It shares in owning all that it uses, as it
/// is left behind if it stalls.
void serve(const std::shared_ptr<MirroredGroup>& group, int index, const std::shared_ptr<Board>& board);

}  // namespace tare::distributed
