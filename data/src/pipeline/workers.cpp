#include "pipeline/workers.h"

#include <tare/core/autograd.h>

#include <condition_variable>
#include <map>
#include <thread>

#include "base/fail.h"
#include "base/thread_state.h"
#include "host/parallel.h"
#include "tensor/impl.h"

namespace tare::data {
namespace {

constexpr int most_workers = 1024;
constexpr std::chrono::milliseconds longest_turn(200);
/// The approximate overhead of a tensor besides its data. This is not a sizeof, because the order of a
/// shuffled stream depends on it.
constexpr std::size_t handle_bytes = 640;

struct Cancelled {};
thread_local std::stop_token cancellation;

class Workers {
 public:
  Workers(Claim claim, const WorkerOptions& options, const Extent& extent, const Context& context)
      : claim_(std::move(claim)),
        ordered_(options.ordered || context.needs_order),
        takes_turns_(context.threads == Context::Threads::take_turns),
        is_batched_(extent.is_batched()),
        most_bytes_(options.buffer.count()),
        working_(worker_count(options, context)),
        most_ready_(2 * working_ + (!is_batched_   ? 1024
                                    : takes_turns_ ? 64
                                                   : 4)) {
    try {
      for (int worker = 0, count = working_; worker < count; ++worker)
        threads_.emplace_back([this, worker] { work(worker); });
    } catch (const std::system_error& error) {
      stop();
      fail<ValueError>("cannot start worker {} of a data set: {}", threads_.size() + 1, error.what());
    }
  }
  ~Workers() { stop(); }
  Workers(const Workers&) = delete;
  Workers& operator=(const Workers&) = delete;

  std::optional<Element> next() {
    while (const auto entry = take()) {
      Result& result = entry.mapped();
      if (result.error) std::rethrow_exception(result.error);
      if (result.element) return std::move(result.element);
    }
    return std::nullopt;
  }

 private:
  struct Result {
    std::optional<Element> element = {};
    std::exception_ptr error = {};
    std::size_t bytes = 0;
  };

  using Results = std::map<std::int64_t, Result>;

  void stop() {
    stop_.request_stop();
    for (std::thread& thread : threads_) thread.join();
  }

  // These expect the mutex to be held.
  bool has_next() const { return !ready_.empty() && ready_.begin()->first == taken_; }
  bool is_full() const { return bytes_ >= most_bytes_ || std::ssize(ready_) >= most_ready_; }
  bool has_room_for(std::int64_t ticket) const {
    if (takes_turns_ && !reader_waits_) return false;
    if (!ordered_) return ready_.empty() || !is_full();
    return ticket == taken_ || (!is_full() && ticket - taken_ < most_ready_);
  }
  bool reader_may_go() const { return working_ == 0 || (has_next() && (!fills_up_ || is_full())); }

  Results::node_type take() {
    std::unique_lock lock(mutex_);
    if (!has_next() && working_ > 0) wait_for_workers(lock);
    if (ready_.empty()) return {};
    Results::node_type entry = ready_.extract(ready_.begin());
    bytes_ -= entry.mapped().bytes;
    ++taken_;
    // Waking a thread costs more than reading a small sample, so wait until the buffer is half empty.
    const bool is_low = bytes_ <= most_bytes_ / 2 && std::ssize(ready_) <= most_ready_ / 2;
    if (!takes_turns_ && (is_batched_ || is_low)) room_.notify_all();
    return entry;
  }

  void wait_for_workers(std::unique_lock<std::mutex>& lock) {
    const Scoped waiting(reader_waits_, true);
    room_.notify_all();
    const auto may_go = [this] { return reader_may_go(); };
    if (takes_turns_) {
      dismiss_helper_threads();
      const Scoped filling(fills_up_, true);
      arrival_.wait_for(lock, cancellation, longest_turn, may_go);
    }
    if (!arrival_.wait(lock, cancellation, may_go)) throw Cancelled();
  }

  void work(int worker) {
    cancellation = stop_.get_token();
    this_thread.device = Device::cpu();
    this_thread.threads = 1;
    const NoGrad no_grad;
    const OwnerScope owner(nullptr, memory::Kind::data);
    std::unique_lock lock(mutex_, std::defer_lock);
    while (const std::optional<Task> task = claim_(worker)) {
      lock.lock();
      const bool may_run = room_.wait(lock, cancellation, [&] { return has_room_for(task->ticket); });
      if (!may_run || cancellation.stop_requested()) return;
      lock.unlock();
      Result result = outcome(*task);
      lock.lock();
      bytes_ += result.bytes;
      ready_.emplace(ordered_ ? task->ticket : arrivals_++, std::move(result));
      if (reader_may_go()) arrival_.notify_one();
      lock.unlock();
    }
    lock.lock();
    --working_;
    arrival_.notify_one();
  }

  static Result outcome(const Task& task) {
    try {
      Result result{task.run()};
      if (result.element) result.bytes = compact(*result.element);
      return result;
    } catch (...) {
      return {.error = std::current_exception()};
    }
  }

  const Claim claim_;
  const bool ordered_, takes_turns_, is_batched_;
  const std::size_t most_bytes_;

  std::mutex mutex_;  // Guards the members below.
  int working_;
  const std::int64_t most_ready_;
  Results ready_;
  std::size_t bytes_ = 0;
  std::int64_t taken_ = 0, arrivals_ = 0;
  bool reader_waits_ = false, fills_up_ = false;
  std::condition_variable_any room_, arrival_;
  std::stop_source stop_;
  std::vector<std::thread> threads_;
};

}  // namespace

void check(std::string_view call, const WorkerOptions& options) {
  if (options.workers < 0 || options.workers > most_workers)
    fail<ValueError>("{}: got {} workers, expected 1 to {}, or every_core", call, options.workers,
                     most_workers);
}

int worker_count(const WorkerOptions& options, const Context& context) {
  if (context.threads == Context::Threads::none) return 1;
  if (options.workers != every_core) return options.workers;
  return context.cores > 0 ? context.cores : usable_cores();
}

WorkerOptions workers_for(const Stage& stage, const Context& context) {
  WorkerOptions most = stage.workers.value_or(WorkerOptions());
  most.workers = worker_count(most, context);
  for (const Dataset& source : stage.sources) {
    const WorkerOptions asked = workers_for(Stage::of(source), context);
    if (asked.workers > most.workers) most = asked;
  }
  return most;
}

Claim claims_on(Cursor source, std::function<Element(Element, std::int64_t number)> apply) {
  struct Shared {
    Cursor source;
    decltype(apply) function;
    std::mutex mutex = {};
    std::int64_t tickets = 0, elements = 0;
  };
  return [shared =
              std::make_shared<Shared>(std::move(source), std::move(apply))](int) -> std::optional<Task> {
    const std::lock_guard lock(shared->mutex);
    try {
      std::optional<Element> element = shared->source();
      if (!element) return std::nullopt;
      return Task{shared->tickets++,
                  [&function = shared->function, element = std::move(*element),
                   number = shared->elements++]() mutable { return function(std::move(element), number); }};
    } catch (...) {  // Deliver the error at the failed element's position.
      return Task{shared->tickets++,
                  [error = std::current_exception()]() -> Element { std::rethrow_exception(error); }};
    }
  };
}

Cursor on_threads(Claim claim, const WorkerOptions& options, const Extent& extent, const Context& context) {
  return [workers = std::make_shared<Workers>(std::move(claim), options, extent, context)] {
    return workers->next();
  };
}

Cursor share_out(Claim claim, const WorkerOptions& options, const Extent& extent, const Context& context) {
  if (worker_count(options, context) > 1) return on_threads(std::move(claim), options, extent, context);
  return [claim = std::move(claim)]() -> std::optional<Element> {
    while (const std::optional<Task> task = claim(0)) {
      stop_if_cancelled();
      if (std::optional<Element> element = task->run()) return element;
    }
    return std::nullopt;
  };
}

void stop_if_cancelled() {
  if (cancellation.stop_requested()) throw Cancelled();
}

std::size_t compact(Element& element) {
  std::size_t bytes = 0;
  const auto is_wasteful = [](const Tensor& x) {
    const TensorImpl& impl = TensorImpl::of(x);
    return impl.storage->bytes() > 2 * round_up(impl.spec.bytes());
  };
  for (const auto part : parts) {
    Fields& fields = element.batch.*part;
    for (const auto& [name, x] : fields) {
      if (is_wasteful(x)) fields.set(name, x.clone());
      bytes += handle_bytes + round_up(TensorImpl::of(x).storage->bytes());
    }
  }
  return std::max(bytes, handle_bytes);
}

}  // namespace tare::data
