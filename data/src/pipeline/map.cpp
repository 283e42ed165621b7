// The stage that applies the user's function to each element.
#include <mutex>

#include "base/fail.h"
#include "pipeline/user_code.h"
#include "pipeline/workers.h"
#include "profile/watch.h"

namespace tare::data {
namespace {

using Function = std::function<Sample(const Sample&, Random&)>;

class Mapping {
 public:
  Mapping(Function function, std::shared_ptr<Randomness> randomness, bool is_serial)
      : function_(std::move(function)), randomness_(std::move(randomness)), is_serial_(is_serial) {}

  Element apply(Element element, std::uint64_t epoch, std::int64_t number) {
    // Even with one worker, a lock is needed: the workers of a later map() may call this concurrently.
    const auto lock = is_serial_ ? std::unique_lock(mutex_) : std::unique_lock<std::mutex>();
    if (element.origin.file == nullptr && element.origin.unit == nullptr)
      element.origin = {{}, "element", number};
    const profiling::Span span(profiling::Category::input, "map's function");
    Draws draws(*randomness_, epoch, number);
    element.batch = call_for(element.origin, [&] { return function_(element.batch, draws.numbers()); });
    return element;
  }

 private:
  Function function_;
  std::shared_ptr<Randomness> randomness_;
  bool is_serial_;
  std::mutex mutex_;
};

/// Attaches `function` to each element instead of calling it. See Note [Shares].
Cursor deferring(Cursor source, std::function<Element(Element, std::int64_t number)> function) {
  return [source = std::move(source), apply = std::make_shared<const decltype(function)>(std::move(function)),
          count = std::int64_t{0}]() mutable {
    std::optional<Element> element = source();
    if (!element) return element;
    element->deferred = [apply, earlier = std::move(element->deferred), number = count++](Element raw) {
      raw.deferred = earlier;
      return (*apply)(completed(std::move(raw)), number);
    };
    return element;
  };
}

Dataset mapped(const Dataset& source, Function function, const WorkerOptions& options, bool is_random) {
  check("map", options);
  Stage stage{with_seed("map", options.seed), {source}, Stage::of(source).extent};
  stage.randomness = seeded(options.seed, is_random);
  const auto mapping = std::make_shared<Mapping>(std::move(function), stage.randomness, options.workers == 1);
  stage.workers = options;
  stage.handling = Handling::maps;
  stage.calls_user_code = true;
  if (source.is_indexed()) {
    stage.index = [=](const Context& context) {
      return Reader{[mapping, epoch = context.epoch,
                     reader = Stage::of(source).index(context.unpinned())](std::int64_t position) {
        return mapping->apply(reader.get(position), epoch, position);
      }};
    };
  } else {
    stage.stream = [=](const Context& context, std::int64_t first) {
      const auto apply = [mapping, first, epoch = context.epoch](Element element, std::int64_t number) {
        return mapping->apply(std::move(element), epoch, first + number);
      };
      const Stage& from = Stage::of(source);
      if (context.defers) return deferring(from.open(context, first), apply);
      return share_out(claims_on(from.open(context.unpinned(), first), apply), options, from.extent, context);
    };
  }
  return Stage::make(std::move(stage));
}

}  // namespace

Dataset Dataset::map(Function function, const WorkerOptions& options) const {
  if (!function) fail<ValueError>("map: got an empty function");
  return mapped(*this, std::move(function), options, true);
}

Dataset Dataset::map(std::function<Sample(const Sample&)> function, const WorkerOptions& options) const {
  if (!function) fail<ValueError>("map: got an empty function");
  return mapped(
      *this, [function = std::move(function)](const Sample& sample, Random&) { return function(sample); },
      options, false);
}

}  // namespace tare::data
