#include "progress/signals.h"

#include <atomic>
#include <csignal>
#include <exception>
#include <mutex>

namespace tare::nn {
namespace {

std::mutex mutex;
int watches = 0;
std::atomic<int> received_signal = 0;
bool is_acknowledged = false;
struct sigaction on_interrupt, on_terminate;

void restore_handlers() {
  sigaction(SIGINT, &on_interrupt, nullptr);
  sigaction(SIGTERM, &on_terminate, nullptr);
}

void note_signal(int number) {
  received_signal = number;
  restore_handlers();
}

}  // namespace

SignalWatch::SignalWatch() {
  const std::lock_guard lock(mutex);
  if (watches++ > 0) return;
  received_signal = 0;
  is_acknowledged = false;
  sigaction(SIGINT, nullptr, &on_interrupt);
  sigaction(SIGTERM, nullptr, &on_terminate);
  struct sigaction own = {};
  own.sa_handler = note_signal;
  own.sa_flags = SA_RESTART;
  sigaction(SIGINT, &own, nullptr);
  sigaction(SIGTERM, &own, nullptr);
}

SignalWatch::~SignalWatch() {
  const std::lock_guard lock(mutex);
  if (--watches > 0) return;
  restore_handlers();
  if (received_signal != 0 && !is_acknowledged && std::uncaught_exceptions() == 0)
    std::raise(received_signal);
}

bool SignalWatch::has_come() { return received_signal != 0; }

void SignalWatch::acknowledge() {
  const std::lock_guard lock(mutex);
  is_acknowledged = true;
}

void StallWatch::start(std::function<void()> save) {
  watcher_ = std::jthread([this, save = std::move(save)](const std::stop_token& stop) {
    constexpr std::chrono::milliseconds patience(100);
    const auto is_stalled = [&] {
      return SignalWatch::has_come() && waiting_since_ && Clock::now() - *waiting_since_ > patience;
    };
    std::unique_lock lock(mutex_);
    while (!stop.stop_requested()) {
      if (pause_.wait_for(lock, stop, patience, is_stalled)) return save();
    }
  });
}

void StallWatch::set_wait(std::optional<Clock::time_point> start) {
  const std::lock_guard lock(mutex_);
  waiting_since_ = start;
}

const data::Batch* StallWatch::read(const data::Dataset::Iterator& iterator) {
  const auto stop_waiting = [](StallWatch* watch) { watch->set_wait({}); };
  const std::unique_ptr<StallWatch, decltype(stop_waiting)> waiting(watcher_.joinable() ? this : nullptr);
  if (waiting != nullptr) set_wait(Clock::now());
  return iterator != std::default_sentinel ? &*iterator : nullptr;
}

}  // namespace tare::nn
