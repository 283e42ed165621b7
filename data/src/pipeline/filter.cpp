// The stages that drop elements from a stream: filter() and skip_errors().
#include <tare/core/memory.h>

#include "base/fail.h"
#include "base/log.h"
#include "pipeline/user_code.h"

namespace tare::data {
namespace {

constexpr std::int64_t most_logged = 5;
/// Without this limit, reading an endless source that only throws would never return.
constexpr std::int64_t most_in_a_row = 10'000;

Extent some_of(const Extent& all) { return {.batch_size = all.batch_size, .is_endless = all.is_endless}; }

/// Returns whether the error could be the fault of one sample, rather than of the machine or the pipeline.
bool is_skippable(const std::exception& error) {
  return dynamic_cast<const Error*>(&error) != nullptr &&
         dynamic_cast<const OutOfMemory*>(&error) == nullptr &&
         dynamic_cast<const DeviceError*>(&error) == nullptr &&
         dynamic_cast<const Unskippable*>(&error) == nullptr;
}

class Skipping {
 public:
  Skipping(Cursor source, std::int64_t at_most, std::shared_ptr<std::atomic<std::int64_t>> total)
      : source_(std::move(source)), at_most_(at_most), total_(std::move(total)) {}

  std::optional<Element> operator()() {
    for (std::int64_t in_a_row = 1;; ++in_a_row) {
      try {
        std::optional<Element> element = source_();
        if (!element) finish();
        return element;
      } catch (const std::exception& error) {
        if (!is_skippable(error) || count_ >= at_most_ || in_a_row > most_in_a_row) throw;
        ++count_;
        ++*total_;
        write_log(count_ <= most_logged ? LogLevel::warning : LogLevel::debug,
                  text("skipping {}", error.what()));
      }
    }
  }

 private:
  void finish() {
    if (count_ > most_logged && !std::exchange(has_ended_, true))
      write_log(LogLevel::warning, text("skipped {} bad samples in all", with_commas(count_)));
  }

  Cursor source_;
  std::int64_t at_most_, count_ = 0;
  std::shared_ptr<std::atomic<std::int64_t>> total_;
  bool has_ended_ = false;
};

}  // namespace

Dataset Dataset::filter(std::function<bool(const Sample&)> keep) const {
  if (!keep) fail<ValueError>("filter: got an empty function");
  Stage stage{"filter", {*this}, some_of(stage_->extent)};
  stage.randomness = seeded({}, false);
  stage.calls_user_code = true;
  stage.chooses = true;
  stage.stream = [source = stage_, randomness = stage.randomness,
                  keep = std::make_shared<decltype(keep)>(std::move(keep))](const Context& context,
                                                                            std::int64_t first) {
    return without_first(first, [=, next = source->open(context), number = std::int64_t{0}]() mutable {
      std::optional<Element> element;
      while ((element = next())) {
        const Draws draws(*randomness, context.epoch, number++);
        if (call_for(element->origin, [&] { return (*keep)(element->batch); })) break;
      }
      return element;
    });
  };
  return Stage::make(std::move(stage));
}

Dataset Dataset::skip_errors(const SkipOptions& options) const {
  require_samples("skip_errors", *this);
  const std::int64_t at_most = options.at_most.value_or(INT64_MAX);
  require_at_least("skip_errors", "limit", at_most, 0);
  Stage stage{"skip_errors", {*this}, some_of(stage_->extent)};
  stage.chooses = true;
  stage.skipped = std::make_shared<std::atomic<std::int64_t>>(0);
  stage.stream = [source = stage_, at_most, total = stage.skipped](Context context, std::int64_t first) {
    context.skips_errors = true;
    return without_first(first, Skipping(source->open(context), at_most, total));
  };
  return Stage::make(std::move(stage));
}

std::int64_t Dataset::skipped() const {
  std::int64_t all = 0;
  stage_->visit([&](const Stage& stage) { all += stage.skipped != nullptr ? stage.skipped->load() : 0; });
  return all;
}

}  // namespace tare::data
