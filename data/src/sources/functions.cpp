// Data sets whose samples come from the user's functions.
#include <tare/data/sources.h>

#include <mutex>

#include "base/fail.h"
#include "files/host_tensor.h"
#include "pipeline/user_code.h"
#include "pipeline/workers.h"

namespace tare::data {
namespace {

using Build = std::function<Generator(Worker)>;

/// Runs one generator per worker. Worker w produces the samples w, w + count and so on. After its generator
/// has ended, a worker's turns produce nothing.
class Generators {
 public:
  Generators(std::shared_ptr<const Build> build, std::shared_ptr<Randomness> randomness, std::uint64_t epoch,
             int count)
      : build_(std::move(build)),
        randomness_(std::move(randomness)),
        epoch_(epoch),
        workers_(count),
        running_(count) {}

  std::optional<Task> claim(int worker, bool keeps_turns) {
    State& own = workers_[worker];
    const std::int64_t ticket = worker + own.turns++ * std::ssize(workers_);
    const std::lock_guard lock(mutex_);
    // A worker that has ended must still claim its tickets, or the consumer would wait for ever at the gap.
    const bool is_awaited = keeps_turns && (running_ > 0 || ticket < highest_ticket_);
    if (own.has_ended && !is_awaited) return std::nullopt;
    highest_ticket_ = std::max(highest_ticket_, ticket);
    return Task{ticket, [this, worker, ticket] { return generate(worker, ticket); }};
  }

 private:
  struct State {
    Generator next;
    std::int64_t turns = 0;
    bool has_ended = false;
  };

  std::optional<Element> generate(int worker, std::int64_t number) {
    State& own = workers_[worker];
    if (own.has_ended) return std::nullopt;
    const Origin origin{{}, "generated sample", number};
    std::optional<Sample> sample = call_for(origin, [&] {
      if (!own.next) {
        const Draws seeds(*randomness_, epoch_, -1 - worker);
        own.next = (*build_)({worker, static_cast<int>(workers_.size())});
      }
      return own.next(Draws(*randomness_, epoch_, number).numbers());
    });
    if (sample) return Element{std::move(*sample), origin};
    own.has_ended = true;
    --running_;
    return std::nullopt;
  }

  std::shared_ptr<const Build> build_;
  std::shared_ptr<Randomness> randomness_;
  std::uint64_t epoch_;
  std::vector<State> workers_;
  std::atomic<int> running_;
  std::mutex mutex_;  // Guards highest_ticket_.
  std::int64_t highest_ticket_ = 0;
};

}  // namespace

Dataset generate(Build build, const WorkerOptions& options) {
  if (!build) fail<ValueError>("generate: got an empty function");
  check("generate", options);
  Stage stage{with_seed("generate", options.seed)};
  stage.workers = options;
  stage.randomness = seeded(options.seed);
  stage.chooses = true;
  stage.calls_user_code = true;
  stage.stream = [options, randomness = stage.randomness,
                  build = std::make_shared<const Build>(std::move(build))](const Context& context,
                                                                           std::int64_t first) {
    const auto all =
        std::make_shared<Generators>(build, randomness, context.epoch, worker_count(options, context));
    const auto claim = [all, ordered = options.ordered || context.needs_order](int worker) {
      return all->claim(worker, ordered);
    };
    return without_first(first, share_out(claim, options, {}, context));
  };
  return Stage::make(std::move(stage));
}

Dataset detail::generate_from_copies(Generator generator, bool may_have_state, const WorkerOptions& options) {
  if (!generator) fail<ValueError>("generate: got an empty function");
  if (may_have_state && options.workers != 1) {
    fail<ValueError>(
        "generate: the generator is mutable or a std::function, so it may have state, and its copies on "
        "several workers would give the same samples; draw from the Random that it is handed, or pass a "
        "function that takes a data::Worker and returns a separate generator for that worker");
  }
  return generate([generator = std::move(generator)](Worker) { return generator; }, options);
}

Dataset range(std::int64_t count) {
  require_at_least("range", "count", count, 0);
  Stage stage{text("range {}", count), {}, Extent::of(count)};
  stage.index = [](const Context&) {
    return Reader{
        [](std::int64_t position) { return Element{{host_integer(position)}, {{}, "sample", position}}; }};
  };
  return Stage::make(std::move(stage));
}

Dataset from_function(std::int64_t size, std::function<Sample(std::int64_t, Random&)> get,
                      const WorkerOptions& options) {
  if (!get) fail<ValueError>("from_function: got an empty function");
  require_at_least("from_function", "size", size, 0);
  return range(size).map(
      [get = std::move(get)](const Sample& index, Random& random) {
        return get(memory_of<std::int64_t>(index.inputs)[0], random);
      },
      options);
}

}  // namespace tare::data
