#include "simulator/runtime/joint.h"

#include <vector>

#include "simulator/runtime/call.h"

namespace tare::simulator {
namespace {

struct Launched {
  int thread;
  std::weak_ptr<const Joint> joint;
};

std::vector<Launched>& half_launched() {
  static auto* all = new std::vector<Launched>;
  std::erase_if(*all, [](const Launched& launched) {
    const auto joint = launched.joint.lock();
    return joint == nullptr || joint->is_wholly_launched();
  });
  return *all;
}

}  // namespace

void note_launch_by_this_thread(const std::shared_ptr<const Joint>& joint) {
  half_launched().push_back({thread_number(), joint});
}

void require_whole_launches(const char* call) {
  for (const auto& [thread, joint] : half_launched()) {
    if (thread != thread_number()) continue;
    violation(std::string(call) +
              " can deadlock, as its thread has a half-launched collective: " + joint.lock()->describe());
  }
}

}  // namespace tare::simulator
