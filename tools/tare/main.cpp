#include <tare/core/error.h>

#include "cli/command_line.h"
#include "tare/doctor.h"

int main(int argc, char** argv) {
  std::vector<std::string> command;
  bool json = false;
  tare::cli::CommandLine line("tare", "Tare's own tool.");
  line.positional("command", command, {"doctor"},
                  "doctor: list the devices and libraries, and check each GPU against the CPU");
  line.flag("--json", json, "Print each finding as one line of JSON");
  return line.run(argc, argv, [&] {
    if (command.size() != 1) throw tare::ValueError("give one command, such as: tare doctor");
    return tare::tool::doctor(json) ? 0 : 1;
  });
}
