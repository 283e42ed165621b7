// The prefetch() stage, and the choice of how Trainer reads ahead.
#include <chrono>

#include "device/pinned.h"
#include "host/parallel.h"
#include "pipeline/workers.h"

namespace tare::data {
namespace {

Stage same_elements(const Dataset& source) {
  return {.description = "",
          .sources = {source},
          .extent = Stage::of(source).extent,
          .handling = Handling::passes_on};
}

Cursor read_ahead(Cursor source, Bytes buffer, const Extent& extent, const Context& context) {
  struct Shared {
    Cursor source;
    std::int64_t tickets = 0;
    bool has_ended = false;
  };
  const auto claim = [shared = std::make_shared<Shared>(std::move(source))](int) -> std::optional<Task> {
    if (shared->has_ended) return std::nullopt;
    return Task{shared->tickets++, [&state = *shared] {
                  std::optional<Element> element = state.source();
                  state.has_ended = !element;
                  return element;
                }};
  };
  return on_threads(claim, {.buffer = buffer}, extent, context);
}

/// Wraps `source` so that it holds a CoreLoan while reading takes more than a quarter of the time.
Dataset borrowing_a_core(const Dataset& source) {
  using Clock = std::chrono::steady_clock;
  Stage stage = same_elements(source);
  stage.stream = [source](const Context& context, std::int64_t first) -> Cursor {
    return [next = Stage::of(source).open(context, first), loan = std::shared_ptr<CoreLoan>(),
            since = Clock::now(), busy = Clock::duration(), count = 0]() mutable {
      const Clock::time_point start = Clock::now();
      if (constexpr int window = 64; ++count == window) {
        loan = 4 * busy > start - since ? std::make_shared<CoreLoan>() : nullptr;
        since = start;
        busy = {};
        count = 0;
      }
      std::optional<Element> element = next();
      busy += Clock::now() - start;
      return element;
    };
  };
  return Stage::make(std::move(stage));
}

/// Wraps `source` so that it is read with a Context that `change` has modified.
Dataset within(const Dataset& source, std::function<void(Context&)> change) {
  Stage stage = same_elements(source);
  stage.stream = [source, change = std::move(change)](Context context, std::int64_t first) {
    if (context.threads != Context::Threads::none) change(context);
    return Stage::of(source).open(context, first);
  };
  return Stage::make(std::move(stage));
}

Dataset prefetched(const Dataset& source, Bytes buffer, Device device, PinnedPool::Growth growth) {
  const auto pinned = device.is_cpu() ? nullptr : std::make_shared<PinnedPool>(device, growth);
  Stage stage = same_elements(source);
  stage.stream = [=](Context context, std::int64_t first) -> Cursor {
    const Stage& from = Stage::of(source);
    if (context.threads == Context::Threads::none) return from.open(context, first);
    context.threads = Context::Threads::overlap;
    if (pinned != nullptr && context.may_add_pools) context.pinned = pinned;
    context.may_add_pools &= growth == PinnedPool::Growth::at_once;
    return [pinned, next = read_ahead(from.open(context, first), buffer, from.extent, context)] {
      if (pinned != nullptr) pinned->catch_up();
      return next();
    };
  };
  return Stage::make(std::move(stage));
}

}  // namespace

Dataset Dataset::prefetch(const PrefetchOptions& options) const {
  return prefetched(*this, options.buffer, options.pin_for.value_or(Device::cpu()),
                    PinnedPool::Growth::at_once);
}

Dataset in_order(const Dataset& data) {
  return within(data, [](Context& context) { context.needs_order = true; });
}

Dataset feeding(const Dataset& batches, const std::vector<Device>& devices) {
  const bool on_cpu = devices[0].is_cpu();
  const int spare = usable_cores() - std::max(static_cast<int>(devices.size()), on_cpu ? thread_count() : 0);
  if (on_cpu && spare < 1) {  // See Note [Sharing the cores].
    bool has_workers = false;
    Stage::of(batches).visit([&](const Stage& stage) { has_workers |= stage.workers.has_value(); });
    if (has_workers || devices.size() > 1 || usable_cores() == 1)
      return within(batches, [](Context& context) { context.threads = Context::Threads::take_turns; });
    return borrowing_a_core(batches).prefetch();
  }
  const auto growth = devices.size() > 1 ? PinnedPool::Growth::deferred : PinnedPool::Growth::at_once;
  // A thread that drives a GPU mostly waits, so allow at least two workers even if no core is spare.
  return within(prefetched(batches, PrefetchOptions().buffer, devices[0], growth),
                [cores = on_cpu ? spare : std::max(spare, 2)](Context& context) { context.cores = cores; });
}

}  // namespace tare::data
