// The stages that batch sequences: padded_batch() and bucket_by_length().
#include "base/fail.h"
#include "files/host_tensor.h"
#include "pipeline/assembly.h"
#include "pipeline/batch.h"
#include "tensor/axes.h"

namespace tare::data {
namespace {

class Padding {
 public:
  Padding(std::string_view call, PaddingOptions options) : call_(call), options_(std::move(options)) {}

  Element operator()(std::span<const Element> samples, const Context& context) const {
    const Element& first = samples[0];
    require_fixed_fields(first.batch);
    for (const Element& sample : samples) {
      const auto fits = [](const Tensor& a, const Tensor& b) {
        return a.rank() == b.rank() &&
               (a.rank() == 0 || std::equal(a.shape().begin() + 1, a.shape().end(), b.shape().begin() + 1));
      };
      if (!is_alike(first.batch, sample.batch, fits)) reject(first, sample);
    }
    Element batch;
    for (std::size_t part = 0; part < parts.size(); ++part) {
      for (const auto& field : first.batch.*parts[part])
        (batch.batch.*parts[part]).set(field.name, column(samples, part, field, context));
    }
    return batch;
  }

  std::int64_t longest_in(const Sample& sample) const {
    std::int64_t longest = 0;
    for (std::size_t part = 0; part < parts.size(); ++part) {
      for (const auto& field : sample.*parts[part])
        longest = std::max(longest, is_sequence(part, field) ? field.tensor.shape()[0] : 0);
    }
    return longest;
  }

 private:
  static bool is_named(std::string_view name, std::size_t part, const Fields::Field& field) {
    return name == field.name || name == part_names[part];
  }

  bool is_sequence(std::size_t part, const Fields::Field& field) const {
    return field.tensor.rank() > 0 && std::ranges::none_of(options_.fixed, [&](const std::string& name) {
             return is_named(name, part, field);
           });
  }

  void require_fixed_fields(const Sample& sample) const {
    for (const std::string& name : options_.fixed) {
      bool found = false;
      for (std::size_t part = 0; part < parts.size(); ++part) {
        for (const auto& field : sample.*parts[part]) found |= is_named(name, part, field);
      }
      if (!found)
        fail<ValueError>("{}: the option `fixed` names '{}', but there is no such field; a sample has {}",
                         call_, name, sample);
    }
  }

  [[noreturn]] void reject(const Element& first, const Element& other) const {
    fail<ShapeError>("{}: {} has {}, but {} has {}; only the first axis of a sequence may differ", call_,
                     other.origin, other.batch, first.origin, first.batch);
  }

  Tensor column(std::span<const Element> samples, std::size_t part, const Fields::Field& field,
                const Context& context) const {
    const auto of = [&](const Element& sample) { return (sample.batch.*parts[part])[field.name]; };
    Shape shape = join({std::ssize(samples)}, field.tensor.shape());
    Tensor lengths;
    if (is_sequence(part, field)) {
      lengths = host_tensor({shape[0]}, int64);
      const std::span counts = memory_of<std::int64_t>(lengths);
      std::ranges::transform(samples, counts.begin(),
                             [&](const Element& sample) { return of(sample).shape()[0]; });
      const auto longest = std::ranges::max_element(counts);
      if (*longest > options_.length.value_or(INT64_MAX)) {
        fail<ShapeError>(
            "{}: {} has a length of {}, which is more than {}; cut it with map(), or filter() it out", call_,
            samples[longest - counts.begin()].origin, *longest, options_.length.value());
      }
      const std::int64_t unit = options_.multiple_of;
      shape[1] = options_.length.value_or(((std::max<std::int64_t>(*longest, 1) - 1) / unit + 1) * unit);
    }
    const Tensor rows = batch_tensor(shape, like(field.tensor), context.pinned);
    if (lengths.defined()) rows.fill(0);
    for (std::int64_t row = 0; row < shape[0]; ++row) {
      const Tensor value = of(samples[row]);
      if (!lengths.defined() && value.shape() != field.tensor.shape()) reject(samples[0], samples[row]);
      write_row(rows, row, value.contiguous());
    }
    return attach_lengths(rows, lengths);
  }

  std::string_view call_;
  PaddingOptions options_;
};

class Buckets {
 public:
  Buckets(Cursor source, const std::vector<std::int64_t>& widths, std::int64_t size,
          const BucketOptions& options, Context context)
      : source_(std::move(source)),
        widths_(widths),
        size_(size),
        drops_remainder_(options.drop_remainder),
        context_(std::move(context)) {
    for (const std::int64_t width : widths)
      buckets_.push_back({{"bucket_by_length", {.fixed = options.fixed, .length = width}}});
    buckets_.push_back({{"bucket_by_length", {.fixed = options.fixed}}});
  }

  std::optional<Element> operator()() {
    while (std::optional<Element> sample = source_()) {
      const std::int64_t length = buckets_[0].padding.longest_in(sample->batch);
      Bucket& bucket = buckets_[std::ranges::lower_bound(widths_, length) - widths_.begin()];
      bucket.samples.push_back(std::move(*sample));
      if (std::ssize(bucket.samples) == size_) return emptied(bucket);
    }
    for (Bucket& bucket : buckets_) {
      if (!bucket.samples.empty() && !drops_remainder_) return emptied(bucket);
    }
    return std::nullopt;
  }

 private:
  struct Bucket {
    Padding padding;
    std::vector<Element> samples = {};
  };

  Element emptied(Bucket& bucket) const {
    return collated(std::cref(bucket.padding), std::exchange(bucket.samples, {}), context_);
  }

  Cursor source_;
  std::vector<std::int64_t> widths_;
  std::int64_t size_;
  bool drops_remainder_;
  Context context_;
  std::vector<Bucket> buckets_;
};

}  // namespace

Dataset Dataset::padded_batch(std::int64_t size, const PaddingOptions& options) const {
  require_at_least("padded_batch", "length", options.length.value_or(1), 1);
  require_at_least("padded_batch", "multiple_of", options.multiple_of, 1);
  return batched("padded_batch", *this, size, options.drop_remainder, Padding("padded_batch", options));
}

Dataset Dataset::bucket_by_length(const std::vector<std::int64_t>& widths, std::int64_t size,
                                  const BucketOptions& options) const {
  require_samples("bucket_by_length", *this);
  require_at_least("bucket_by_length", "size", size, 1);
  if (widths.empty() || widths[0] < 1 ||
      std::ranges::adjacent_find(widths, std::greater_equal()) != widths.end())
    fail<ValueError>("bucket_by_length: the widths must be positive and increasing, as in {{10, 20, 50}}");
  const Extent& all = stage_->extent;
  Stage stage{text("buckets of {} up to", size),
              {*this},
              {{}, options.drop_remainder ? std::nullopt : all.samples, size, all.is_endless}};
  for (const std::int64_t width : widths) stage.description += text(" {}", width);
  stage.stream = [=, source = stage_](const Context& context, std::int64_t first) {
    return without_first(first, Buckets(source->open(context.unpinned()), widths, size, options, context));
  };
  return Stage::make(std::move(stage));
}

}  // namespace tare::data
