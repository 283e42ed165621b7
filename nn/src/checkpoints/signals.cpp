#include "checkpoints/signals.h"

#include <atomic>
#include <csignal>
#include <exception>
#include <mutex>

namespace tare::nn {
namespace {

std::mutex mutex;
int watches = 0;
std::atomic<int> noted = 0;
bool is_acknowledged = false;
struct sigaction on_interrupt, on_terminate;

void restore_handlers() {
  sigaction(SIGINT, &on_interrupt, nullptr);
  sigaction(SIGTERM, &on_terminate, nullptr);
}

void note_signal(int number) {
  noted = number;
  restore_handlers();
}

}  // namespace

SignalWatch::SignalWatch() {
  const std::lock_guard lock(mutex);
  if (watches++ > 0) return;
  noted = 0;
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
  if (noted != 0 && !is_acknowledged && std::uncaught_exceptions() == 0) std::raise(noted);
}

bool SignalWatch::has_come() { return noted != 0; }

void SignalWatch::acknowledge() {
  const std::lock_guard lock(mutex);
  is_acknowledged = true;
}

}  // namespace tare::nn
