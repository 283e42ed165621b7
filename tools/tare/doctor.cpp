#include "tare/doctor.h"

#include <fmt/core.h>

#include "base/fail.h"
#include "cli/json_line.h"
#include "common/versions.h"
#include "tare/op_checks.h"

namespace tare::tool {
namespace {

class Findings {
 public:
  explicit Findings(bool json) : json_(json) {}

  void note(const std::string& subject, const std::string& finding) const { print(subject, "ok", finding); }

  void problem(const std::string& subject, const std::string& finding) {
    healthy_ = false;
    print(subject, "failed", finding);
  }

  bool healthy() const { return healthy_; }

 private:
  void print(const std::string& subject, const std::string& status, const std::string& finding) const {
    if (json_) {
      cli::print_json({{"subject", subject}, {"status", status}, {"finding", finding}});
    } else {
      fmt::print("{:<22}{}{}\n", subject, status == "ok" ? "" : "FAILED: ", finding);
    }
    std::fflush(stdout);  // The next check may crash.
  }

  bool json_;
  bool healthy_ = true;
};

std::string describe(Device device) {
  const DeviceInfo info = device_info(device);
  return text("{}, {} free of {}", info.name, info.free_memory, info.total_memory);
}

void examine(Device gpu, Findings& report) {
  try {
    report.note(to_string(gpu), describe(gpu));
  } catch (const Error& error) {
    report.problem(to_string(gpu), error.what());
    return;
  }
  for (const OpCheck& check : op_checks()) {
    const std::string subject = text("{} {}", gpu, check.family);
    try {
      const double difference = difference_from_cpu(check, gpu);
      if (difference <= rounding_allowance) {
        report.note(subject, text("matches the CPU to {:.0e}", difference));
      } else {
        report.problem(subject, text("differs from the CPU by {:.0e}", difference));
      }
    } catch (const Error& error) {
      report.problem(subject, error.what());
    }
  }
}

}  // namespace

bool doctor(bool json) {
  Findings report(json);
  for (const Version& version : library_versions()) report.note(version.of, version.number);
  report.note("cpu", text("{}, {} threads", describe(Device::cpu()), thread_count()));
  if (gpus().driver != nullptr) {
    for (const Version& version : gpus().driver->versions()) report.note(version.of, version.number);
  }
  if (gpus().count == 0 && gpus().expected) report.problem("GPU", gpus().why_none);
  if (gpus().count == 0 && !gpus().expected) report.note("GPU", text("none: {}", gpus().why_none));
  for (int index = 0; index < gpus().count; ++index) examine(Device::cuda(index), report);
  return report.healthy();
}

}  // namespace tare::tool
