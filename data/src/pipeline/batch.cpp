#include "pipeline/batch.h"

#include "base/fail.h"
#include "pipeline/assembly.h"
#include "pipeline/shares.h"
#include "pipeline/workers.h"

namespace tare::data {
namespace {

Element stacked(std::span<const Element> samples, const Context& context) {
  Assembly batch(std::ssize(samples), context.pinned);
  for (std::int64_t row = 0; row < std::ssize(samples); ++row) batch.put(row, samples[row]);
  return batch.finish();
}

/// The samples of a batch that this rank reads. A rank that owns none still reads one, to learn the shapes.
struct Share {
  Share(std::int64_t samples, const Context& context)
      : own(Shard::of(samples, context.rank, context.ranks)),
        first(std::min(own.first, samples - 1)),
        count(std::max<std::int64_t>(own.count, 1)) {}

  Element trimmed(Element read) const {
    if (own.count == 0) read.batch = samples_of(read.batch, {});
    return read;
  }

  Shard own;
  std::int64_t first, count;
};

Context for_samples(const Context& of_batches) {
  Context context = of_batches.unpinned();
  context.rank = 0;
  context.ranks = 1;
  return context;
}

Element read_batch(const Reader& reader, std::int64_t first, std::int64_t count, const Collate& collate,
                   const Context& context) {
  if (collate) {
    std::vector<Element> samples;
    for (std::int64_t row = 0; row < count; ++row) {
      stop_if_cancelled();
      samples.push_back(reader.get(first + row));
    }
    return collate(samples, context);
  }
  std::vector<Pick> picks(count);
  for (std::int64_t row = 0; row < count; ++row) picks[row] = {first + row, row};
  Assembly batch(count, context.pinned);
  reader.fill(picks, batch);
  return batch.finish();
}

Cursor stream_batches(Cursor next, std::int64_t size, bool drop_remainder, Collate collate,
                      const Context& context) {
  // `samples` lives outside the call, so that an error from the source does not lose the samples read so far.
  return [=, next = std::move(next), collate = std::move(collate),
          samples = std::vector<Element>()]() mutable -> std::optional<Element> {
    while (std::ssize(samples) < size) {
      std::optional<Element> sample = next();
      if (!sample) break;
      samples.push_back(std::move(*sample));
    }
    if (samples.empty() || (drop_remainder && std::ssize(samples) < size)) return std::nullopt;
    return collated(collate, std::exchange(samples, {}), context);
  };
}

/// Returns this rank's share of each batch of a stream. A batch may turn out to be short, so a sample's owner
/// is known only once its batch is complete. All work on the samples is deferred until then.
Cursor stream_shares(const Stage& source, std::int64_t first, const Extent& extent, bool drop_remainder,
                     const Collate& collate, const Context& context) {
  const auto later = [collate](std::span<const Element> all, const Context& context) {
    const Share share(std::ssize(all), context);
    const auto read = all.subspan(share.first, share.count);
    return Element{{}, {}, [=, samples = std::vector(read.begin(), read.end())](const Element&) {
                     std::vector<Element> ready;
                     for (const Element& sample : samples) {
                       stop_if_cancelled();
                       ready.push_back(completed(sample));
                     }
                     return share.trimmed(collate(ready, context));
                   }};
  };
  Context deferring = for_samples(context);
  deferring.defers = true;
  Cursor batches =
      stream_batches(source.open(deferring, first), extent.batch_size, drop_remainder, later, context);
  return share_out(
      claims_on(std::move(batches), [](Element batch, std::int64_t) { return completed(std::move(batch)); }),
      workers_for(source, context), extent, context);
}

Cursor whole_batches(const Stage& source, const Context& context) {
  return [context, next = source.open(context)] {
    try {
      return next();
    } catch (const Error& error) {
      if (!context.skips_errors) throw;
      fail_as_a_whole(context, text("{}\nskip_errors() must come before batching, because otherwise one bad "
                                    "sample would lose a whole batch",
                                    error.what()));
    }
  };
}

}  // namespace

Element collated(const Collate& collate, std::span<const Element> samples, const Context& context) {
  Element batch = collate(samples, context);
  for (const Element& sample : samples) batch.members = 1'000'003 * batch.members + sample.origin.place;
  return batch;
}

Dataset batched(std::string_view call, const Dataset& source, std::int64_t size, bool drop_remainder,
                const Collate& collate) {
  require_at_least(call, "size", size, 1);
  require_samples(call, source);
  Extent extent{.batch_size = size, .is_endless = Stage::of(source).extent.is_endless};
  if (source.has_size()) {
    const std::int64_t rest = source.size() % size;
    extent.samples = source.size() - (drop_remainder ? rest : 0);
    extent.elements = source.size() / size + (rest != 0 && !drop_remainder ? 1 : 0);
  }
  Stage stage{text("{} {}{}", call, size, drop_remainder ? " without the remainder" : ""), {source}, extent};
  stage.handling = Handling::batches;
  if (source.is_indexed()) {
    stage.index = [=, samples = source.size()](const Context& context) {
      return Reader{[=, reader = Stage::of(source).index(for_samples(context))](std::int64_t batch) {
        const Share share(std::min(size, samples - batch * size), context);
        return share.trimmed(read_batch(reader, batch * size + share.first, share.count, collate, context));
      }};
    };
  } else {
    stage.stream = [=](const Context& context, std::int64_t first) {
      const std::int64_t samples = first <= INT64_MAX / size ? first * size : INT64_MAX;
      const Collate join = collate ? collate : stacked;
      if (context.ranks > 1)
        return stream_shares(Stage::of(source), samples, extent, drop_remainder, join, context);
      return stream_batches(Stage::of(source).open(context.unpinned(), samples), size, drop_remainder, join,
                            context);
    };
  }
  return Stage::make(std::move(stage));
}

Dataset Dataset::batch(std::int64_t size, const BatchOptions& options) const {
  return batched("batch", *this, size, options.drop_remainder);
}

Dataset Dataset::unbatch() const {
  if (!is_batched()) fail<ValueError>("unbatch: the data set is not batched");
  // A map() may have changed the size of the batches, so the number of samples is unknown.
  Stage stage{"unbatch", {*this}, {.is_endless = stage_->extent.is_endless}};
  stage.stream = [source = stage_](const Context& context, std::int64_t first) {
    return without_first(first,
                         [next = whole_batches(*source, context.unpinned()), batch = Batch(),
                          row = std::int64_t{0}, rows = std::int64_t{0}]() mutable -> std::optional<Element> {
                           while (row == rows) {
                             std::optional<Element> element = next();
                             if (!element) return std::nullopt;
                             rows = samples_in("unbatch", element->batch);
                             row = 0;
                             batch = std::move(element->batch);
                           }
                           return Element{sample_at(batch, row++)};
                         });
  };
  return Stage::make(std::move(stage));
}

}  // namespace tare::data
