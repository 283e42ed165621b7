#include "team.h"

#include <tare/core/runtime.h>

#include <future>

#include "base/fail.h"
#include "base/log.h"
#include "base/thread_state.h"
#include "device/account.h"
#include "device/backend.h"
#include "shared_memory.h"
#include "tensor/tracer.h"

namespace tare::distributed {
namespace {

using Clock = std::chrono::steady_clock;
using Seconds = std::chrono::duration<double>;

constexpr Seconds longest_between_looks(0.1);
/// How long to wait for the healthy replicas of a broken team to return.
constexpr Seconds grace(1);

}  // namespace

Team::Team(const MirroredOptions& options)
    : timeout_(options.timeout),
      group_(std::make_shared<MirroredGroup>(options.devices, options.bucket_size.count())) {
  const std::vector<Device>& devices = options.devices;
  group_->communicator = devices[0].is_cpu()
                             ? shared_memory_communicator(std::ssize(devices), group_->rendezvous)
                             : gpus().driver->communicator(*group_);
  board_->posts.resize(devices.size());
  try {
    for (int index = 0; index < std::ssize(devices); ++index)
      threads_.emplace_back(serve, group_, index, board_);
  } catch (...) {
    dismiss();
    throw;
  }
}

Team::~Team() { dismiss(); }

void Team::dismiss() {
  std::vector<bool> is_busy;
  {
    const std::lock_guard lock(board_->mutex);
    board_->is_closed = true;
    for (const Board::Post& post : board_->posts) is_busy.push_back(post.is_busy);
  }
  board_->has_work.notify_all();
  for (int index = 0; index < std::ssize(threads_); ++index) {
    if (is_busy[index]) {
      threads_[index].detach();
    } else {
      threads_[index].join();
      group_->mirrors.release(index);
    }
  }
  threads_.clear();
  group_ = nullptr;
}

void Team::break_up(int stalled) {
  group_->rendezvous.stop();
  // Abort on another thread, because aborting can itself block on a hung device.
  std::packaged_task<void()> abort([group = group_] { group->communicator->abort(); });
  const std::future<void> aborted = abort.get_future();
  std::thread aborting(std::move(abort));
  const bool has_aborted = aborted.wait_for(grace) == std::future_status::ready;
  has_aborted ? aborting.join() : aborting.detach();
  wait_until_idle(grace, stalled);
  group_->is_retired = true;
  try {
    if (!has_aborted) throw DeviceError("NCCL could not be aborted, so the other GPUs cannot be read");
    group_->mirrors.collect_parts(stalled);
  } catch (const DeviceError& error) {  // Only log this, since the caller will throw the original error.
    write_log(LogLevel::warning,
              text("sharded weights may hold only a part of the last update: {}", error.what()));
  }
  dismiss();
}

bool Team::wait_until_idle(Seconds most, int but) const {
  std::unique_lock lock(board_->mutex);
  return board_->has_news.wait_for(lock, most, [&] {
    return std::ranges::none_of(board_->posts, [&](const Board::Post& post) {
      return post.is_busy && &post - board_->posts.data() != but;
    });
  });
}

std::optional<ReplicaError> Team::stall() const {
  const std::optional<Delay> device = group_->communicator->delay();
  const std::optional<Delay> host = group_->rendezvous.delay();
  const auto is_over = [&](const std::optional<Delay>& delay) {
    return delay && Clock::now() - delay->since > timeout_;
  };
  if (!is_over(device) && !is_over(host)) return std::nullopt;
  // Prefer to blame a device, because a late thread may itself be waiting for another replica's device. But a
  // device that began its collective only recently is still working through its queue, and is not the cause.
  const bool is_the_device = device && Clock::now() - device->since > timeout_ / 2;
  const Delay& cause = is_the_device ? *device : *host;
  return ReplicaError(
      cause.replica,
      text("{} has stalled: the others have waited for it for {} s, at {}; if it is only slow, "
           "raise the strategy's timeout",
           replica_name(cause.replica, group_->devices[cause.replica]), timeout_.count(), cause.awaited_at));
}

std::optional<ReplicaError> Team::watch() {
  std::optional<Clock::time_point> stopped_at;
  while (!wait_until_idle(std::min(timeout_ / 4, longest_between_looks))) {
    if (auto trouble = group_->communicator->failure()) return trouble;
    if (auto trouble = stall()) return trouble;
    if (!stopped_at && group_->rendezvous.is_stopped()) stopped_at = Clock::now();

    const std::lock_guard lock(board_->mutex);
    const auto late = std::ranges::find_if(board_->posts, &Board::Post::is_busy);
    const bool is_too_late = stopped_at && Clock::now() - *stopped_at > timeout_;
    if (late != board_->posts.end() && (is_too_late || !board_->has_connected)) {
      const auto index = static_cast<int>(late - board_->posts.begin());
      return ReplicaError(
          index, text("{} did not stop after the step failed", replica_name(index, group_->devices[index])));
    }
  }
  return std::nullopt;
}

std::exception_ptr Team::first_error() const {
  const std::lock_guard lock(board_->mutex);
  const auto failed =
      std::ranges::find_if(board_->posts, [](const Board::Post& post) { return post.error != nullptr; });
  if (failed != board_->posts.end()) return failed->error;
  return nullptr;
}

void Team::run(std::function<void()> work, nn::Strategy::Runner::Wait wait) {
  const RandomKey next = take_process_draws(0);
  const auto job = std::make_shared<const Job>(
      Job{.work = std::move(work),
          .waits_for_devices = wait == decltype(wait)::for_devices,
          .grad = this_thread.grad,
          .training = this_thread.training,
          .precision = current_precision(),
          .threads = thread_count(),
          .random = {next.seed, next.stream},
          .account = this_thread.account != nullptr ? this_thread.account->shared_from_this() : nullptr});
  if (group_->devices[0].is_cpu()) dismiss_helper_threads();
  group_->rendezvous.reopen();
  group_->mirrors.before_run();
  {
    const std::lock_guard lock(board_->mutex);
    std::ranges::fill(board_->posts, Board::Post{.job = job, .is_busy = true});
  }
  board_->has_work.notify_all();

  std::optional<ReplicaError> trouble = watch();
  const std::exception_ptr error = first_error();
  const bool has_failed = trouble || group_->rendezvous.is_stopped();
  if (has_failed && !trouble) trouble = group_->communicator->failure();
  if (trouble || !board_->has_connected) {
    break_up(trouble && !group_->communicator->failure() ? trouble->replica() : -1);
  } else {
    group_->mirrors.after_run(!has_failed);
    const RandomStream& reached = board_->posts[0].random;
    if (!has_failed && (reached.seed != next.seed || reached.draws != next.stream))
      set_process_stream(reached);
  }

  if (error != nullptr) std::rethrow_exception(error);
  if (trouble) throw ReplicaError(*trouble);
  if (has_failed) {
    const auto sound = std::ranges::find(board_->posts, nullptr, &Board::Post::error);
    throw ReplicaError(static_cast<int>(sound - board_->posts.begin()),
                       "a replica caught an error from its device without rethrowing it, so all replicas "
                       "skipped their update");
  }
}

}  // namespace tare::distributed
