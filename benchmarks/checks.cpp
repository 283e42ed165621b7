// What the checks cost that are on by default: for values that are not finite, and for damaged files.
#include <fcntl.h>
#include <fmt/core.h>
#include <tare/tare.h>

#include <fstream>

#include "cli/command_line.h"
#include "cli/json_line.h"
#include "median.h"
#include "scratch.h"
#include "timing.h"

using namespace tare;

namespace {

struct Options {
  std::vector<std::string> names;
  std::optional<std::int64_t> seconds = 10, mebibytes = 256;
  bool json = false;
};

/// The two take turns at every call, and in both orders, so that the machine's noise reaches both alike.
void compare(const std::string& name, const std::function<void()>& checked,
             const std::function<void()>& plain, const Options& options) {
  std::vector<double> times, ratios;
  for (double spent = 0; ratios.size() < 3 || spent < static_cast<double>(*options.seconds);) {
    const double first = seconds_of(checked), without = seconds_of(plain) + seconds_of(plain),
                 with = first + seconds_of(checked);
    times.push_back(500 * without);
    ratios.push_back(with / without);
    spent += with + without;
  }
  const double percent = 100 * (median(ratios) - 1);
  if (options.json) {
    cli::print_json({{"name", name}, {"unchecked_ms", median(times)}, {"percent", percent}});
  } else {
    fmt::print("{:<14}{:>9.2f} ms without the check, {:+.1f}% with it\n", name, median(times), percent);
  }
}

void measure_step(const Workload& workload, const Options& options) {
  const Step checked = workload.build({.batch = workload.batch}),
             plain = workload.build({.batch = workload.batch, .check_finite = false});
  warm_up(checked);
  warm_up(plain);
  compare(workload.name, checked.run, plain.run, options);
}

void with_file(const std::string& path, int (*call)(int file)) {
  const int file = open(path.c_str(), O_RDONLY);
  call(file);
  close(file);
}

/// The least that a safe save does: it writes, waits for the disk, and renames.
void write_plainly(const std::string& path, std::string_view bytes) {
  const std::string temporary = path + ".tmp";
  std::ofstream(temporary) << bytes;
  with_file(temporary, fsync);
  std::filesystem::rename(temporary, path);
}

void measure_files(const Options& options) {
  const Scratch scratch;
  const std::string checked = scratch / "checked", plain = scratch / "plain";
  const auto table = [&] { return nn::Embedding(*options.mebibytes * 256, 1024); };
  const nn::Embedding model = table();
  model(zeros({1}, {int64}));
  nn::save(model, checked);
  std::string bytes(std::filesystem::file_size(checked), '\0');
  std::ifstream(checked).read(bytes.data(), std::ssize(bytes));
  bytes.replace(bytes.find("tare.checksums"), 4, "none");
  compare("save", [&] { nn::save(model, checked); }, [&] { write_plainly(plain, bytes); }, options);
  const auto load = [&](const std::string& path, bool from_disk) {
    memory::release_cache();  // As in a program that has just started.
    if (from_disk) with_file(path, [](int file) { return posix_fadvise(file, 0, 0, POSIX_FADV_DONTNEED); });
    nn::load(table(), path);
  };
  compare("load", [&] { load(checked, true); }, [&] { load(plain, true); }, options);
  compare("load-cached", [&] { load(checked, false); }, [&] { load(plain, false); }, options);
}

}  // namespace

int main(int argc, char** argv) {
  Options options;
  std::vector<std::string> names = training_names();
  names.emplace_back("files");
  cli::CommandLine line("checks",
                        "Times steps with and without check_finite, and files with and without checksums.");
  line.positional("jobs", options.names, names, "Default: all");
  line.option("--seconds", options.seconds, 0, "Time spent on each (default: 10)");
  line.option("--mebibytes", options.mebibytes, 1, "The size of the file (default: 256)");
  line.runtime_options();
  line.flag("--json", options.json, "Print one line of JSON for each");
  return line.run(argc, argv, [&] {
    for (const std::string& name : options.names.empty() ? names : options.names)
      name == "files" ? measure_files(options)
                      : measure_step(*std::ranges::find(workloads(), name, &Workload::name), options);
    return 0;
  });
}
