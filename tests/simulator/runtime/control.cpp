#include <climits>
#include <cstdio>
#include <cstdlib>
#include <map>

#include "simulator/runtime/call.h"

namespace tare::simulator {
namespace {

std::string variable(const std::string& name, const std::string& otherwise) {
  const char* value = std::getenv(("TARE_SIMULATED_" + name).c_str());
  return value != nullptr && *value != '\0' ? value : otherwise;
}

int number(const std::string& name, int otherwise) {
  return std::stoi(variable(name, std::to_string(otherwise)));
}

Settings from_environment() {
  Settings s;
  s.devices = number("DEVICES", s.devices);
  s.capability = number("CAPABILITY", s.capability);
  s.compute = number("COMPUTE", 1) != 0;
  s.wide_sums = number("WIDE_SUMS", 0) != 0;
  s.virtual_memory = number("VMM", 1) != 0;
  s.patience = std::stod(variable("PATIENCE", std::to_string(s.patience)));
  s.nccl_folder = variable("NCCL_FOLDER", "");
  const std::map<std::string, Order> orders = {
      {"forward", Order::forward}, {"reverse", Order::reverse}, {"random", Order::random}};
  s.order = orders.at(variable("ORDER", "random"));
  return s;
}

struct Function {
  std::int64_t calls = 0;
  Failure failure = {.times = 0};
};

using Functions = std::map<std::string, Function, std::less<>>;

Functions& functions() {
  static Functions* all = [] {
    auto* made = new Functions;
    const std::string failure = variable("FAILURE", "");
    if (const std::size_t colon = failure.find(':'); colon != std::string::npos) {
      (*made)[failure.substr(0, colon)].failure = {.code = std::stoi(failure.substr(colon + 1)),
                                                   .times = INT_MAX};
    }
    return made;
  }();
  return *all;
}

}  // namespace

Settings& settings() {
  static auto* current = new Settings(from_environment());
  return *current;
}

std::mt19937_64& random_bits() {
  static std::mt19937_64 bits(number("SEED", 0));
  return bits;
}

void set_seed(std::uint64_t seed) {
  const std::lock_guard lock(mutex());
  random_bits().seed(seed);
}

void inject(const std::string& call, const Failure& failure) {
  const std::lock_guard lock(mutex());
  functions()[call].failure = failure;
}

std::int64_t calls(const std::string& call) {
  const std::lock_guard lock(mutex());
  return functions()[call].calls;
}

int injected(const char* call) {
  const std::lock_guard lock(mutex());
  const auto known = functions().find(call);
  Function& function = known != functions().end() ? known->second : functions()[call];
  ++function.calls;
  if (function.failure.times == 0 || function.failure.after-- > 0) return 0;
  --function.failure.times;
  return function.failure.code;
}

bool must_fail(const char* call) { return injected(call) != 0; }

void violation(const std::string& what) {
  std::fflush(stdout);
  std::fprintf(stderr, "simulated GPU: %s\n", what.c_str());
  std::_Exit(violation_status);
}

}  // namespace tare::simulator
