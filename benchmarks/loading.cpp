// Times the input pipeline alone. peers/torch_loader.py does the same work, and measures it in the same way.
#include <fmt/core.h>
#include <tare/tare.h>

#include <chrono>
#include <ctime>
#include <filesystem>

#include "cli/command_line.h"
#include "cli/json_line.h"
#include "loading_files.h"

using namespace tare;

namespace {

using Clock = std::chrono::steady_clock;

const std::vector<std::string> workloads = {"arrays", "jpeg", "wav", "resampled"};
/// Each file is listed this often, so that an epoch is long and its start costs little.
constexpr int listings = 128;

struct Options {
  std::vector<std::string> workloads;
  std::string data;
  std::optional<std::int64_t> seconds = 3, workers;
  bool json = false;
};

data::Dataset shuffled_files(const std::string& folder, const std::string& extension) {
  return data::concatenate(std::vector(listings, data::class_folders(folder, {{extension}}).files)).shuffle();
}

data::Sample load_photo(const data::Sample& file, data::Random& random) {
  const Tensor image = data::read_image(data::to_text(file.inputs), {.size = 224});
  return {data::normalize(data::random_flip(image, random), data::imagenet), file.targets};
}

data::Sample load_clip(const data::Sample& file) {
  const data::AudioOptions second = {.rate = 16000, .channels = 1, .frames = 16000};
  return {data::read_audio(data::to_text(file.inputs), second).samples, file.targets};
}

data::Dataset pipeline(const std::string& name, const std::string& folder,
                       const data::WorkerOptions& workers) {
  if (name == "arrays") {
    const Tensor images = random_uniform({60000, 28, 28}, {.device = Device::cpu()});
    return data::from_tensors(images, zeros({60000}, {int64, Device::cpu()})).shuffle().batch(128);
  }
  if (name == "jpeg") {
    make_photos(folder);
    return shuffled_files(folder, ".jpg").map(load_photo, workers).batch(32);
  }
  make_clips(folder, name == "wav" ? 16000 : 44100);
  return shuffled_files(folder, ".wav").map(load_clip, workers).batch(32);
}

/// Reads on, from epoch to epoch, for at least `window`. Returns how many samples that was.
std::int64_t read_for(const data::Dataset& batches, data::Dataset::Iterator& next,
                      std::chrono::seconds window) {
  std::int64_t samples = 0;
  for (const auto end = Clock::now() + window; Clock::now() < end; ++next) {
    if (next == batches.end()) next = batches.begin();
    samples += next->inputs.samples();
  }
  return samples;
}

void measure(const std::string& name, const Options& options) {
  const int workers = cli::as_int(options.workers.value_or(thread_count()));
  const data::Dataset batches = pipeline(name, options.data + "/" + name, {.workers = workers});
  data::Dataset::Iterator next = batches.begin();
  read_for(batches, next, std::chrono::seconds(1));

  const auto start = Clock::now();
  const std::clock_t cpu_start = std::clock();
  const auto samples = static_cast<double>(read_for(batches, next, std::chrono::seconds(*options.seconds)));
  const double rate = samples / std::chrono::duration<double>(Clock::now() - start).count();
  const double cpu_us = 1e6 * static_cast<double>(std::clock() - cpu_start) / CLOCKS_PER_SEC / samples;
  if (options.json) {
    cli::print_json({{"name", name}, {"samples_per_second", rate}, {"cpu_us_per_sample", cpu_us}});
  } else {
    fmt::print("{:<10} {:>10.0f} samples/s, {:>8.2f} us of CPU time for each\n", name, rate, cpu_us);
  }
}

}  // namespace

int main(int argc, char** argv) {
  Options options;
  cli::CommandLine line("loading",
                        "Times the input pipeline. ./run loading --peers compares it with PyTorch's.");
  line.positional("workloads", options.workloads, workloads, "What to load (default: all)");
  line.option("--data", options.data, "DIR", "Where the generated files are kept (default: build/loading)");
  line.option("--seconds", options.seconds, 1, "Time spent measuring each (default: 3)");
  line.option("--workers", options.workers, 1, "Threads that decode files (default: one for each core)");
  line.flag("--json", options.json, "Print one line of JSON for each");
  return line.run(argc, argv, [&] {
    if (options.data.empty())
      options.data = std::filesystem::canonical("/proc/self/exe").parent_path().parent_path() / "loading";
    for (const std::string& name : options.workloads.empty() ? workloads : options.workloads)
      measure(name, options);
    return 0;
  });
}
