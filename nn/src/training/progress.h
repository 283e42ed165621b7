#pragma once

#include <tare/nn/trainer.h>

#include <chrono>
#include <functional>
#include <string>

namespace tare::nn {

/// Reports on one epoch: a bar that is redrawn on a terminal, or else an occasional plain line; then a final
/// line.
class Progress {
 public:
  Progress(std::string title, std::int64_t steps, std::int64_t samples);
  ~Progress();
  Progress(const Progress&) = delete;
  Progress& operator=(const Progress&) = delete;

  /// Counts a step. `scores` waits for the device, so it is called only now and then.
  void step(std::int64_t samples, const std::function<Scores()>& scores);
  /// Training is over: what follows, such as validation, does not count towards the speed.
  void stop_clock();
  void finish(const Scores& scores);

 private:
  using Clock = std::chrono::steady_clock;

  std::string counts() const;
  void draw(const Scores& scores);
  void erase();

  std::string title_;
  std::int64_t total_steps_, total_samples_;
  std::int64_t steps_ = 0, samples_ = 0;
  bool on_terminal_;
  bool drawn_ = false;
  Clock::time_point start_ = Clock::now(), now_ = start_, last_report_ = start_;
};

}  // namespace tare::nn
