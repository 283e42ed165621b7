#include "training/progress.h"

#include <sys/ioctl.h>
#include <unistd.h>

#include <cstdio>

#include "runtime/fail.h"
#include "runtime/log.h"

namespace tare::nn {
namespace {

constexpr std::chrono::milliseconds between_redraws(100);
constexpr std::chrono::seconds between_lines(30);
constexpr const char* erase_line = "\r\x1b[K";

std::size_t terminal_width() {
  winsize size{};
  return ioctl(STDERR_FILENO, TIOCGWINSZ, &size) == 0 && size.ws_col > 0 ? size.ws_col : 80;
}

}  // namespace

Progress::Progress(std::string title, std::int64_t steps, std::int64_t samples)
    : title_(std::move(title)),
      total_steps_(steps),
      total_samples_(samples),
      on_terminal_(logs_to_terminal(LogLevel::info)) {}

Progress::~Progress() { erase(); }

void Progress::step(std::int64_t samples, const std::function<Scores()>& scores) {
  ++steps_;
  samples_ += samples;
  now_ = Clock::now();
  if (now_ - last_report_ < (on_terminal_ ? between_redraws : between_lines)) return;
  last_report_ = now_;
  if (on_terminal_) {
    draw(scores());
  } else {
    write_log(LogLevel::info, text("{}  {}  {}", title_, counts(), scores()));
  }
}

void Progress::stop_clock() { now_ = Clock::now(); }

void Progress::finish(const Scores& scores) {
  erase();
  const double seconds = std::chrono::duration<double>(now_ - start_).count();
  const auto speed = static_cast<long long>(static_cast<double>(samples_) / std::max(seconds, 1e-9));
  write_log(LogLevel::info,
            text("{}  {} steps  {} samples  {:.1f} s  {} samples/s  {}", title_, with_commas(steps_),
                 with_commas(samples_), seconds, with_commas(speed), scores));
}

std::string Progress::counts() const {
  return text("{}/{} steps  {}/{} samples", with_commas(steps_), with_commas(total_steps_),
              with_commas(samples_), with_commas(total_samples_));
}

void Progress::draw(const Scores& scores) {
  constexpr std::int64_t bar_width = 10;
  const std::string bar(bar_width * steps_ / total_steps_, '=');
  std::string line = text("{} [{:{}}] {}  {}", title_, bar, bar_width, counts(), scores);
  line.resize(std::min(line.size(), terminal_width() - 1));  // A line that wraps cannot be redrawn.
  std::fputs((erase_line + line).c_str(), stderr);
  drawn_ = true;
}

void Progress::erase() {
  if (std::exchange(drawn_, false)) std::fputs(erase_line, stderr);
}

}  // namespace tare::nn
