#include "progress/progress.h"

#include <sys/ioctl.h>
#include <unistd.h>

#include <cstdio>

#include "base/fail.h"
#include "base/log.h"

namespace tare::nn {
namespace {

constexpr std::chrono::milliseconds between_redraws(100);
constexpr std::chrono::seconds between_lines(30), between_readings(1);
constexpr const char* erase_line = "\r\x1b[K";

std::size_t terminal_width() {
  winsize size{};
  return ioctl(STDERR_FILENO, TIOCGWINSZ, &size) == 0 && size.ws_col > 0 ? size.ws_col : 80;
}

}  // namespace

Progress::Progress(std::string title, std::optional<std::int64_t> steps, std::optional<std::int64_t> samples,
                   std::vector<Device> devices)
    : title_(std::move(title)),
      total_steps_(steps),
      total_samples_(samples),
      gauges_(std::move(devices)),
      on_terminal_(logs_to_terminal(LogLevel::info)) {}

Progress::~Progress() { erase(); }

void Progress::resume(std::int64_t steps, std::int64_t samples) {
  steps_ = earlier_steps_ = steps;
  samples_ = earlier_samples_ = samples;
}

void Progress::step(std::int64_t samples, const std::function<Scores()>& scores) {
  ++steps_;
  samples_ += samples;
  now_ = Clock::now();
  if (now_ - last_reading_ >= between_readings) {
    gauges_.read();
    last_reading_ = now_;
  }
  if (now_ - last_report_ < (on_terminal_ ? between_redraws : between_lines)) return;
  last_report_ = now_;
  if (on_terminal_) {
    draw(scores());
  } else {
    write_log(LogLevel::info, text("{}  {}  {}", title_, counts(), scores()));
  }
}

void Progress::stop_clock() {
  now_ = Clock::now();
  if (!gauges_.has_read()) gauges_.read();
}

Timing Progress::finish(const Scores& scores, Bytes peak) {
  erase();
  const Timing timing{std::chrono::duration<double>(now_ - start_).count(),
                      std::chrono::duration<double>(waited_).count(), steps_ - earlier_steps_,
                      samples_ - earlier_samples_, peak};
  const double seconds = std::max(timing.seconds, 1e-9), waiting = timing.input_seconds / seconds;
  const bool is_starved = waiting > 0.25 && timing.input_seconds > 0.2;
  write_log(
      LogLevel::info,
      text("{}  {} steps  {} samples  {:.1f} s  {} samples/s  peak {}  input wait {:.1f}%{}  {}{}", title_,
           with_commas(steps_), with_commas(samples_), timing.seconds,
           with_commas(static_cast<long long>(static_cast<double>(timing.samples) / seconds)), peak,
           100 * waiting, gauges_.summary(), scores,
           is_starved ? "  Input is the bottleneck: give map() more workers, or cache() its results." : ""));
  gauges_.warn_of_throttling();
  return timing;
}

std::string Progress::counts() const {
  const auto of = [](std::optional<std::int64_t> total) { return total ? "/" + with_commas(*total) : ""; };
  return text("{}{} steps  {}{} samples", with_commas(steps_), of(total_steps_), with_commas(samples_),
              of(total_samples_));
}

void Progress::draw(const Scores& scores) {
  constexpr std::int64_t bar_width = 10;
  const std::string bar(total_steps_ ? bar_width * steps_ / *total_steps_ : 0, '=');
  std::string line = text("{} [{:{}}] {}  {}", title_, bar, bar_width, counts(), scores);
  line.resize(std::min(line.size(), terminal_width() - 1));  // A line that wraps cannot be redrawn.
  std::fputs((erase_line + line).c_str(), stderr);
  drawn_ = true;
}

void Progress::erase() {
  if (std::exchange(drawn_, false)) std::fputs(erase_line, stderr);
}

}  // namespace tare::nn
