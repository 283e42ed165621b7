#include <tare/core/error.h>

#include <map>

#include "cli/command_line.h"
#include "tare/doctor.h"
#include "tare/inspect/inspect.h"
#include "tare/models/commands.h"
#include "tare/predict.h"
#include "tare/runs.h"

using namespace tare;

int main(int argc, char** argv) {
  const std::map<std::string, int (*)(int, char**)> with_own_flags{
      {"tokenize", tool::tokenize}, {"generate", tool::generate}, {"embed", tool::embed},
      {"classify", tool::classify}, {"finetune", tool::finetune}, {"plan", tool::plan},
      {"predict", tool::predict}};
  if (argc > 1 && with_own_flags.contains(argv[1])) return with_own_flags.at(argv[1])(argc - 1, argv + 1);

  std::vector<std::string> command;
  bool json = false, csv = false;
  std::string sort_by, mode = "auto";
  data::CsvOptions reading;
  cli::CommandLine line("tare", "Checks devices, inspects files and logs, and runs models.");
  line.positional(
      "command", command, {},
      "doctor: list the devices and libraries, and check each GPU against the CPU\n"
      "inspect FILE: detect a file's format and summarise its contents\n"
      "runs DIR: compare the runs that were logged there\n"
      "predict MODEL.onnx INPUTS.npz: run an ONNX model; it has its own --help\n"
      "tokenize, generate, embed, classify, finetune, plan: use a published model; each has its own --help");
  line.flag("--json", json, "Print each finding or run, or the file's report, as one line of JSON");
  line.option("--sort", sort_by, "SCORE",
              "For runs: sort by the best value of this score (default: val_loss, else loss)");
  line.choice("--mode", mode, {"auto", "min", "max"},
              "For runs: whether lower (min) or higher (max) scores are better");
  line.flag("--csv", csv, "For runs: print CSV, with every hyperparameter");
  line.csv_options(reading);
  return line.run(argc, argv, [&] {
    if (command.size() == 2 && command[0] == "runs") {
      if (json && csv) throw ValueError("give --json or --csv, not both");
      const nn::Better better = mode == "min"   ? nn::Better::min
                                : mode == "max" ? nn::Better::max
                                                : nn::Better::automatic;
      tool::print_runs(command[1], {sort_by, better},
                       json  ? tool::RunsFormat::json
                       : csv ? tool::RunsFormat::csv
                             : tool::RunsFormat::table);
      return 0;
    }
    if (csv || !sort_by.empty() || mode != "auto")
      throw ValueError("--sort, --mode and --csv apply only to tare runs DIR");
    if (command.size() == 1 && command[0] == "doctor") return tool::doctor(json) ? 0 : 1;
    if (command.size() == 2 && command[0] == "inspect")
      return tool::inspect(command[1], reading, json) ? 0 : 1;
    throw ValueError(
        "expected one command: tare doctor, tare inspect FILE or tare runs DIR. The commands predict, "
        "tokenize, generate, embed, classify, finetune and plan must come before any option");
  });
}
