#pragma once

#include <tare/nn/history.h>

#include <chrono>
#include <functional>
#include <string>

#include "profile/watch.h"
#include "progress/gauges.h"

namespace tare::nn {

/// Reports the progress of one epoch. It redraws a bar on a terminal, and elsewhere logs a line now and then.
/// A summary line follows at the end.
class Progress {
 public:
  /// The totals may be unknown.
  Progress(std::string title, std::optional<std::int64_t> steps, std::optional<std::int64_t> samples,
           std::vector<Device> devices);
  ~Progress();
  Progress(const Progress&) = delete;
  Progress& operator=(const Progress&) = delete;

  /// Sets the counts of an epoch that continues from an earlier call.
  void resume(std::int64_t steps, std::int64_t samples);
  /// Counts a step. `scores` waits for the device, so it is called only now and then.
  void step(std::int64_t samples, const std::function<Scores()>& scores);
  /// Counts the time that `read` takes as waiting for input.
  template <class Read>
  auto wait_for(const Read& read) {
    const profiling::Span span(profiling::Category::input, "wait for input");
    const Clock::time_point start = Clock::now();
    const auto result = read();
    waited_ += Clock::now() - start;
    return result;
  }
  /// Marks the end of training, so that what follows, such as validation, does not count towards the speed.
  void stop_clock();
  Timing finish(const Scores& scores, Bytes peak);

 private:
  using Clock = std::chrono::steady_clock;

  std::string counts() const;
  void draw(const Scores& scores);
  void erase();

  std::string title_;
  std::optional<std::int64_t> total_steps_, total_samples_;
  std::int64_t steps_ = 0, samples_ = 0, earlier_steps_ = 0, earlier_samples_ = 0;
  Gauges gauges_;
  Clock::duration waited_ = {};
  bool on_terminal_;
  bool drawn_ = false;
  Clock::time_point start_ = Clock::now(), now_ = start_, last_report_ = start_, last_reading_ = start_;
};

}  // namespace tare::nn
