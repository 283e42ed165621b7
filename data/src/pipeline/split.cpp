// Splits a data set into a training part and a test part.
#include <bit>
#include <cmath>
#include <map>

#include "base/fail.h"
#include "pipeline/permutation.h"
#include "pipeline/shuffle.h"
#include "pipeline/stage.h"

namespace tare::data {
namespace {

struct Rule {
  double fraction;
  std::uint64_t seed;
  bool stratifies;
};

std::int64_t class_of(const Sample& sample) {
  const Tensor label = sample.targets.size() == 1 ? Tensor(sample.targets) : Tensor();
  if (!label.defined() || label.elements() != 1 || is_floating(label.dtype()))
    fail<ValueError>("split: to stratify, each target must be one integer, but a sample has {}", sample);
  return label.item<std::int64_t>();
}

std::int64_t share_of(std::int64_t count, double fraction) {
  return std::llround(fraction * static_cast<double>(count));
}

/// The sorted positions of one part of a split, stored in two bits per sample of the whole data set.
class Subset {
 public:
  Subset(const std::vector<bool>& is_test, bool test) : words_((is_test.size() + 63) / 64) {
    for (std::size_t i = 0; i < is_test.size(); ++i) {
      if (i % 64 == 0) before_.push_back(size_);
      if (is_test[i] != test) continue;
      words_[i / 64] |= std::uint64_t{1} << i % 64;
      ++size_;
    }
  }

  std::int64_t size() const { return size_; }

  std::int64_t operator[](std::int64_t number) const {
    const auto word = std::ranges::upper_bound(before_, number) - before_.begin() - 1;
    std::uint64_t bits = words_[word];
    for (std::int64_t i = before_[word]; i < number; ++i) bits &= bits - 1;
    return word * 64 + std::countr_zero(bits);
  }

 private:
  std::vector<std::uint64_t> words_;
  std::vector<std::int64_t> before_;
  std::int64_t size_ = 0;
};

std::vector<bool> choose_test(const Dataset& all, const Rule& rule) {
  std::vector<bool> is_test(all.size());
  if (!rule.stratifies) {
    const Permutation order(all.size(), rule.seed, 0);
    for (std::int64_t i = share_of(all.size(), rule.fraction); i-- > 0;) is_test[order(i)] = true;
    return is_test;
  }
  std::map<std::int64_t, std::vector<std::int64_t>> classes;
  const Reader reader = Stage::of(all).index({});
  for (std::int64_t i = 0; i < all.size(); ++i) classes[class_of(reader.get(i).batch)].push_back(i);
  std::int64_t seen = 0;  // Round the running total, so that many small classes still add up to the fraction.
  for (const auto& [label, members] : classes) {
    const Permutation order(std::ssize(members), rule.seed, label);
    const std::int64_t before = share_of(seen, rule.fraction);
    seen += std::ssize(members);
    for (std::int64_t i = share_of(seen, rule.fraction) - before; i-- > 0;) is_test[members[order(i)]] = true;
  }
  return is_test;
}

/// A stream's length is unknown, so it is cut into windows, and one sample per window goes to the smaller
/// part.
bool is_test_in_stream(std::int64_t number, std::int64_t label, const Rule& rule) {
  const double smaller = std::min(rule.fraction, 1 - rule.fraction);
  const auto start = [&](std::int64_t window) {
    return static_cast<std::int64_t>(std::min(static_cast<double>(window) / smaller, 0x1p62));
  };
  auto window = static_cast<std::int64_t>(static_cast<double>(number) * smaller);
  while (start(window) > number) --window;
  while (start(window + 1) <= number) ++window;
  const bool is_chosen =
      Random(rule.seed + label, window).integer(start(window), start(window + 1)) == number;
  return is_chosen == (rule.fraction <= 0.5);
}

Cursor part_of_stream(const Stage& source, const Context& context, const Rule& rule, bool test) {
  return [=, check = overlap_check("split", source, context, true), next = source.open(context.in_order()),
          seen = std::map<std::int64_t, std::int64_t>()]() mutable {
    std::optional<Element> element;
    while ((element = next())) {
      check();
      const std::int64_t label = rule.stratifies ? class_of(element->batch) : 0;
      if (is_test_in_stream(seen[label]++, label, rule) == test) break;
    }
    return element;
  };
}

void require_fixed_order(const Dataset& data) {
  Stage::of(data).visit([&](const Stage& stage) {
    if (stage.shuffles || stage.repeats)
      fail<ValueError>("split: the parts would overlap; split before {}()",
                       stage.shuffles ? "shuffle" : "repeat");
    if (stage.duplicates)
      fail<ValueError>(
          "split: the parts would overlap, because some samples appear twice; split before repeating them");
  });
}

}  // namespace

Splits Dataset::split(double fraction, const SplitOptions& options) const {
  require_samples("split", *this);
  if (stage_->description == shuffle_of_cache) {
    const auto [train, test] = stage_->sources[0].split(fraction, options);
    return {stage_->shuffles(train), test};
  }
  require_fixed_order(*this);
  const bool leaves_some =
      fraction > 0 && fraction < 1 &&
      (!has_size() || (share_of(size(), fraction) > 0 && share_of(size(), fraction) < size()));
  if (!leaves_some) {
    fail<ValueError>("split: got {}{}, expected a fraction that leaves at least one sample in each part",
                     fraction, has_size() ? text(" for {} samples", size()) : "");
  }
  const Rule rule{fraction, options.seed.value_or(0), options.stratify};
  const std::vector<bool> is_test = is_indexed() ? choose_test(*this, rule) : std::vector<bool>();
  const auto part = [&](bool test) {
    Stage stage{text("{} part of a split of {} with the seed {}{}", test ? "test" : "training", fraction,
                     rule.seed, rule.stratifies ? ", stratified" : ""),
                {*this},
                {.is_endless = stage_->extent.is_endless}};
    if (is_indexed()) {
      const auto subset = std::make_shared<const Subset>(is_test, test);
      stage.extent = Extent::of(subset->size());
      stage.index = [source = stage_, subset](const Context& context) {
        return reordered(source->index(context), [subset](std::int64_t number) { return (*subset)[number]; });
      };
    } else {
      stage.stream = [source = stage_, rule, test](const Context& context, std::int64_t first) {
        return without_first(first, part_of_stream(*source, context, rule, test));
      };
    }
    return Stage::make(std::move(stage));
  };
  return {part(false), part(true)};
}

}  // namespace tare::data
