#include "pipeline/shares.h"

#include <tare/ops/assemble.h>

#include "autograd/subview.h"
#include "base/fail.h"
#include "base/log.h"
#include "base/owner.h"
#include "tensor/axes.h"

namespace tare::data {
namespace {

/// Returns whether the batching stage can read only this rank's share, because no later stage inspects
/// batches.
bool can_share(const Stage& stage) {
  if (stage.handling != Handling::passes_on) return stage.handling == Handling::batches;
  return std::ranges::all_of(stage.sources,
                             [](const Dataset& source) { return can_share(Stage::of(source)); });
}

/// Returns a stage that forces every rank to run the user's functions on all samples, or null.
const Stage* obstacle(const Stage& stage) {
  const bool is_of_samples = !stage.extent.is_batched();
  if (is_of_samples && stage.index) return nullptr;
  if (stage.handling == Handling::reads || (stage.handling == Handling::maps && !is_of_samples)) {
    bool has_functions = false;
    stage.visit([&](const Stage& below) { has_functions |= below.workers.has_value(); });
    return has_functions ? &stage : nullptr;
  }
  for (const Dataset& source : stage.sources) {
    if (const Stage* found = obstacle(Stage::of(source))) return found;
  }
  return nullptr;
}

/// Describes the pipeline, one line per stage. Paths are left out, because each machine may have its own copy
/// of the files.
std::string identity_of(const Dataset& data) {
  std::string lines;
  Stage::of(data).visit([&](const Stage& stage) {
    if (stage.description.empty()) return;
    Provenance provenance;
    if (stage.sign) stage.sign(provenance);
    lines += stage.description;
    if (stage.extent.elements) lines += text(", {} elements", *stage.extent.elements);
    if (!provenance.files.empty()) lines += text(", {} files", provenance.files.size());
    for (const std::string& detail : provenance.stages) lines += ", " + detail;
    lines += '\n';
  });
  return lines;
}

void require_same_data(const Dataset& data, Ranks& ranks) {
  const std::vector<std::string> all = ranks.gather("a loop over a data set", identity_of(data));
  const auto odd = std::ranges::find_if(all, [&](const std::string& own) { return own != all[0]; });
  if (odd == all.end()) return;
  const auto at = static_cast<std::size_t>(std::ranges::mismatch(*odd, all[0]).in1 - odd->begin());
  const std::size_t start = at == 0 ? 0 : odd->rfind('\n', at - 1) + 1;
  const auto line = [&](const std::string& lines) {
    return lines.substr(start, lines.find('\n', start) - start);
  };
  fail<ValueError>(
      "rank {} has other data than rank 0: '{}' instead of '{}'. Give every rank the whole data set, with "
      "the same seeds; each rank then reads its own share",
      odd - all.begin(), line(*odd), line(all[0]));
}

void require_in_step(const std::optional<Element>& batch, Ranks& ranks) {
  const auto all =
      ranks.meet("the next batch of a stream", batch ? static_cast<std::int64_t>(batch->members) : -1);
  const auto odd = std::ranges::find_if(all, [&](std::int64_t own) { return own != all[0]; });
  if (odd == all.end()) return;
  fail<ValueError>(
      "rank {} has come to other samples than rank 0; a file may differ between their machines, or a filter, "
      "a generator or skip_errors() may have behaved differently on the two ranks",
      odd - all.begin());
}

Tensor widened(const Tensor& x, std::int64_t width) {
  if (!x.lengths().defined() || x.shape()[1] == width) return x;
  std::vector<Margin> margins(x.rank());
  margins[1].after = width - x.shape()[1];
  const PaddingIgnored padding_ignored;
  return attach_lengths(pad(x, margins), x.lengths());
}

}  // namespace

Batch samples_of(const Batch& batch, const Shard& shard) {
  const OwnerScope owner(memory::Kind::data);
  return map(batch, [&](const Tensor& x) { return subview("shard", x, {0, shard.first, shard.count}); });
}

Batch share_of(const Batch& whole, const Ranks& ranks) {
  return samples_of(whole, Shard::of(samples_in("Trainer", whole), ranks.index(), ranks.count()));
}

Dataset shares_of(const Dataset& batches, Ranks& ranks) {
  if (!ranks.are_several()) return batches;
  require_same_data(batches, ranks);
  restore_random_state(batches, ranks.gather("a loop over a data set", random_state(batches))[0]);
  if (const Stage* found = obstacle(Stage::of(batches))) {
    write_log(
        LogLevel::info,
        text("Every rank prepares all samples up to the stage '{}'. To avoid this duplicated work, cache() "
             "that stage's output, or move expensive map() calls between that stage and batching",
             found->description));
  }
  bool may_drift = false;
  Stage::of(batches).visit([&](const Stage& stage) { may_drift |= stage.chooses; });
  Stage stage{"", {batches}, Stage::of(batches).extent};
  stage.stream = [=, &ranks](const Context& given, std::int64_t first) -> Cursor {
    const bool is_shared_out = can_share(Stage::of(batches));
    Context context = given.in_order();
    if (is_shared_out) std::tie(context.rank, context.ranks) = std::pair(ranks.index(), ranks.count());
    return [=, &ranks, next = Stage::of(batches).open(context, first)] {
      std::optional<Element> element = next();
      if (may_drift) require_in_step(element, ranks);
      if (element && !is_shared_out) element->batch = share_of(element->batch, ranks);
      return element;
    };
  };
  return Stage::make(std::move(stage));
}

AlignedShare aligned(const Batch& share, Ranks& ranks) {
  std::vector<std::int64_t> own{samples_in("Trainer", share)};  // Each tensor's width follows.
  std::string layout;
  for (const auto part : parts) {
    for (const auto& [name, x] : share.*part) {
      const bool is_sequence = x.lengths().defined();
      own.push_back(is_sequence ? x.shape()[1] : 0);
      layout +=
          text("{}{}{}{} {}", layout.empty() ? "" : ", ", name.empty() ? "" : name + ": ",
               is_sequence ? "sequences of " : "", x.dtype(), x.shape().slice(is_sequence ? 2 : 1, x.rank()));
    }
  }
  const auto all = ranks.gather("a batch with samples of " + layout, own);

  std::int64_t total = 0;
  for (const auto& other : all) {
    total += other[0];
    std::transform(own.begin(), own.end(), other.begin(), own.begin(), std::ranges::max);
  }
  for (int rank = 0; rank < ranks.count(); ++rank) {
    if (all[rank][0] != Shard::of(total, rank, ranks.count()).count)
      fail<ValueError>("the ranks' batches differ in size; all must have the same data set");
  }
  const OwnerScope owner(memory::Kind::data);
  auto width = own.begin();
  return {map(share, [&](const Tensor& x) { return widened(x, *++width); }), total};
}

}  // namespace tare::data
