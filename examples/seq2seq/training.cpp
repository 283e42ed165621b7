#include "training.h"

#include <fmt/core.h>

#include <bit>
#include <chrono>
#include <random>

namespace seq2seq {
namespace {

constexpr double peak_rate = 6e-3;
constexpr double warm_up = 0.03;  // The fraction of the budget spent warming up the learning rate.
constexpr std::size_t longest = 256;

struct Example {
  Ids source, target;
};
using Bucket = std::span<const Example>;

/// Groups examples of similar length into batches, which then need little padding, and shuffles the batches.
/// Examples are sorted within pools of 64 batches, not globally, so the batches differ from epoch to epoch.
std::vector<Bucket> buckets_of(std::vector<Example>& examples, std::size_t size, std::mt19937_64& random) {
  std::ranges::shuffle(examples, random);
  std::vector<Bucket> buckets;
  for (std::size_t first = 0; first < examples.size(); first += size) {
    const std::span rest = std::span(examples).subspan(first);
    if (const std::size_t pool = 64 * size; first % pool == 0) {
      std::ranges::stable_sort(rest.first(std::min(pool, rest.size())), {},
                               [](const Example& e) { return std::pair(e.source.size(), e.target.size()); });
    }
    buckets.emplace_back(rest.first(std::min(size, rest.size())));
  }
  std::ranges::shuffle(buckets, random);
  return buckets;
}

/// Pads the sequences to a common width. The step is compiled again for every new shape, so the width is
/// rounded up to one of eight values between each power of two and the next.
Tensor padded(const std::vector<Ids>& sequences) {
  const Tensor tight = pad_sequences(sequences);
  const auto width = static_cast<std::uint64_t>(tight.shape()[1]);
  const std::uint64_t unit = std::max<std::uint64_t>(std::bit_floor(width) / 8, 1);
  return with_lengths(pad(tight, {{}, {0, static_cast<std::int64_t>(-width % unit)}}), tight.lengths());
}

data::Batch batch_of(Bucket bucket) {
  std::vector<Ids> sources, so_far, next;
  for (const auto& [source, target] : bucket) {
    sources.push_back(source);
    so_far.push_back({end_token});
    std::ranges::copy(target, std::back_inserter(so_far.back()));
    next.emplace_back(target).push_back(end_token);
  }
  return {{{"source", padded(sources)}, {"so_far", padded(so_far)}}, padded(next)};
}

}  // namespace

Trained train(const Translator& translator, const Pairs& pairs, const Budget& budget, std::int64_t batch_size,
              std::uint64_t seed, const nn::Strategy& strategy, std::ostream& report) {
  std::vector<Example> examples;
  for (const Pair& pair : pairs)
    examples.push_back({translator.source.ids_of(pair.source), translator.target.ids_of(pair.targets[0])});
  const auto too_long = std::erase_if(
      examples, [](const Example& e) { return std::max(e.source.size(), e.target.size()) > longest; });
  if (too_long > 0)
    report << fmt::format("Leaving out {} pairs with more than {} tokens on a side\n", too_long, longest);
  if (examples.empty()) throw ValueError("no pair is short enough to train on");

  const nn::AdamW optimizer({.beta_2 = 0.98, .weight_decay = 0.05, .global_clipnorm = 1});
  const nn::Trainer trainer(translator.model, optimizer, nn::CrossEntropy({.label_smoothing = 0.1}),
                            {.strategy = strategy, .compile = {.max_recordings = 256}});
  std::mt19937_64 random(seed);
  const auto start = std::chrono::steady_clock::now();
  Trained done;
  std::int64_t steps = 0;
  std::size_t seen = 0;
  const auto spent = [&] {
    const auto share = [](double used, std::optional<std::int64_t> all) {
      return all ? used / static_cast<double>(*all) : 0;
    };
    return std::max({share(done.seconds / 60, budget.minutes), share(done.epochs, budget.epochs),
                     share(static_cast<double>(steps), budget.steps)});
  };
  while (spent() < 1) {
    const std::int64_t first_step = steps;
    double losses = 0;
    for (const Bucket bucket : buckets_of(examples, batch_size, random)) {
      if (spent() >= 1) break;
      optimizer.set_learning_rate(peak_rate * std::min(0.01 + spent() / warm_up, 1 - spent()));
      losses += trainer.train_on_batch(batch_of(bucket))["loss"];
      seen += bucket.size();
      done = {static_cast<double>(seen) / static_cast<double>(examples.size()),
              std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count(),
              losses / static_cast<double>(++steps - first_step)};
    }
    if (done.epochs <= 50 || spent() >= 1 || seen / examples.size() % 50 == 0)
      report << fmt::format("Epoch {:.1f}  {:.0f} s  loss {:.4f}\n", done.epochs, done.seconds, done.loss)
             << std::flush;
  }
  return done;
}

}  // namespace seq2seq
