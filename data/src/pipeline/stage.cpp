#include "pipeline/stage.h"

#include "base/fail.h"
#include "pipeline/assembly.h"
#include "pipeline/workers.h"
#include "profile/watch.h"
#include "random/keys.h"

namespace tare::data {
namespace {

Cursor deferred_reads(Reader reader, std::int64_t next, std::int64_t end) {
  return [=, shared = std::make_shared<const Reader>(std::move(reader))]() mutable -> std::optional<Element> {
    if (next >= end) return std::nullopt;
    Element unread;
    unread.deferred = [shared, position = next++](const Element&) { return shared->get(position); };
    return unread;
  };
}

}  // namespace

Element completed(Element element) {
  const auto rest = std::exchange(element.deferred, nullptr);
  if (!rest) return element;
  const std::uint64_t members = element.members;
  Element done = rest(std::move(element));
  done.members = members;
  return done;
}

std::string to_string(const Batch& batch) {
  std::string all;
  for (std::size_t i = 0; i < parts.size(); ++i) {
    if (!(batch.*parts[i]).empty())
      all += text("{}{} {}", all.empty() ? "" : ", ", part_names[i], batch.*parts[i]);
  }
  return all.empty() ? "no tensors" : all;
}

std::string to_string(const Origin& origin) {
  const std::string place = origin.unit != nullptr ? text("{} {}", origin.unit, origin.place) : "";
  if (origin.file == nullptr) return place.empty() ? "an element" : place;
  return place.empty() ? *origin.file : text("{}, {}", *origin.file, place);
}

void Reader::fill(std::span<Pick> picks, Assembly& batch) const {
  if (copy) {
    copy(picks, batch);
    return;
  }
  for (const Pick& pick : picks) {
    stop_if_cancelled();
    batch.put(pick.row, get(pick.position));
  }
}

Extent Extent::subset(std::optional<std::int64_t> count) const {
  if (!is_batched()) return of(count);
  if (count && count == elements) return *this;
  const bool are_full = elements && samples && *samples / batch_size == *elements;
  return {count, count && (are_full || count == 0) ? std::optional(*count * batch_size) : std::nullopt,
          batch_size};
}

Cursor Stage::open(Context context, std::int64_t first) const {
  if (std::exchange(context.defers, false)) {
    if (index) return deferred_reads(index(context), first, extent.elements.value());
    context.defers = handling == Handling::passes_on || handling == Handling::maps;
  }
  // Stages that only change the context have no description, and get no profiling span.
  const Label name = description.empty() ? nullptr : intern(description.substr(0, description.find(' ')));
  if (stream && name == nullptr) return stream(context, first);
  if (stream) {
    return [name, next = stream(context, first)] {
      const profiling::Span span(profiling::Category::input, *name);
      return next();
    };
  }
  struct Shared {
    Reader reader;
    std::atomic<std::int64_t> tickets = 0;
  };
  const auto shared = std::make_shared<Shared>(index(context));
  const auto claim = [shared, name, first,
                      size = extent.elements.value()](int /*worker*/) -> std::optional<Task> {
    const std::int64_t ticket = shared->tickets++;
    if (ticket >= size - first) return std::nullopt;
    return Task{ticket, [&reader = shared->reader, name, position = first + ticket] {
                  const profiling::Span span(profiling::Category::input, name != nullptr ? *name : "read");
                  return reader.get(position);
                }};
  };
  return share_out(claim, workers_for(*this, context), extent, context);
}

void Stage::visit(const std::function<void(const Stage&)>& function) const {
  for (const Dataset& source : sources) of(source).visit(function);
  function(*this);
}

void Stage::forget_skipped() const {
  visit([](const Stage& stage) {
    if (stage.skipped != nullptr && stage.stream) *stage.skipped = 0;
  });
}

void fail_as_a_whole(const Context& context, const std::string& message) {
  if (context.skips_errors) throw Unskippable(message);
  throw ValueError(message);
}

std::string with_seed(std::string_view name, std::optional<std::uint64_t> given) {
  return given ? text("{} with the seed {}", name, *given) : std::string(name);
}

const Stage* random_stage(const Stage& last) {
  const Stage* found = nullptr;
  last.visit([&](const Stage& stage) {
    if (stage.randomness != nullptr && stage.randomness->has_drawn) found = &stage;
  });
  return found;
}

std::shared_ptr<Randomness> seeded(std::optional<std::uint64_t> seed, bool is_declared) {
  return std::make_shared<Randomness>(seed ? *seed : next_seed(), is_declared, seed.has_value());
}

std::vector<Randomness*> randomness_of(const Stage& last) {
  std::vector<Randomness*> all;
  last.visit([&](const Stage& stage) {
    if (stage.randomness != nullptr) all.push_back(stage.randomness.get());
  });
  return all;
}

std::vector<std::int64_t> random_state(const Dataset& data) {
  std::vector<std::int64_t> state;
  for (const Randomness* stage : randomness_of(Stage::of(data)))
    state.insert(state.end(),
                 {static_cast<std::int64_t>(stage->seed), static_cast<std::int64_t>(stage->epochs)});
  return state;
}

bool restore_random_state(const Dataset& data, const std::vector<std::int64_t>& state) {
  const std::vector<Randomness*> stages = randomness_of(Stage::of(data));
  if (state.size() != 2 * stages.size()) return false;
  for (std::size_t i = 0; i < stages.size(); ++i) {
    if (stages[i]->is_given && stages[i]->seed != static_cast<std::uint64_t>(state[2 * i])) return false;
  }
  for (std::size_t i = 0; i < stages.size(); ++i) {
    stages[i]->seed = state[2 * i];
    stages[i]->epochs = state[2 * i + 1];
  }
  return true;
}

Provenance provenance_of(const Dataset& data) {
  Provenance provenance;
  Stage::of(data).visit([&](const Stage& stage) {
    if (!stage.description.empty()) provenance.stages.push_back(stage.description);
    if (stage.calls_user_code) provenance.unkeyed_code = stage.description;
    if (stage.sign) stage.sign(provenance);
  });
  return provenance;
}

void require_samples(std::string_view call, const Dataset& data) {
  if (data.is_batched())
    fail<ValueError>("{}: the data set is batched already; call this before batching, or after unbatch()",
                     call);
}

void require_at_least(std::string_view call, std::string_view what, std::int64_t value, std::int64_t least) {
  if (value < least) fail<ValueError>("{}: got a {} of {}, expected at least {}", call, what, value, least);
}

std::int64_t samples_in(std::string_view call, const Batch& batch) {
  const std::int64_t samples = batch.inputs.samples();
  for (std::size_t i = 1; i < parts.size(); ++i) {
    const Fields& part = batch.*parts[i];
    if (part.empty() || part.samples() == samples) continue;
    fail<ShapeError>("{}: got the {} {} for the inputs {}, expected {} samples in each", call, part_names[i],
                     part, batch.inputs, samples);
  }
  return samples;
}

Cursor without_first(std::int64_t count, Cursor cursor) {
  if (count == 0) return cursor;
  return [count, cursor = std::move(cursor)]() mutable {
    while (count > 0) count = cursor() ? count - 1 : 0;
    return cursor();
  };
}

Reader reordered(Reader source, Order order) {
  const auto both = std::make_shared<const std::pair<Reader, Order>>(std::move(source), std::move(order));
  return {[both](std::int64_t position) { return both->first.get(both->second(position)); },
          [both](std::span<Pick> picks, Assembly& batch) {
            for (Pick& pick : picks) pick.position = both->second(pick.position);
            both->first.fill(picks, batch);
          }};
}

}  // namespace tare::data
