// The input pipeline at full size. Each case writes its files into a folder, and removes them afterwards.
#include <fcntl.h>
#include <fmt/core.h>
#include <tare/tare.h>
#include <unistd.h>

#include <chrono>
#include <cmath>
#include <filesystem>
#include <fstream>

#include "cli/command_line.h"
#include "seq2seq/model.h"

using namespace tare;

namespace {

struct Setting {
  std::string folder;
  std::optional<std::int64_t> megabytes;

  std::int64_t bytes(std::int64_t usual_megabytes) const {
    return megabytes.value_or(usual_megabytes) * 1'000'000;
  }
};

double seconds_of(const std::function<void()>& work) {
  const auto start = std::chrono::steady_clock::now();
  work();
  return std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
}

/// RssAnon is the heap, without mapped files. VmHWM is the peak of all that was resident.
Bytes process_memory(const std::string& kind) {
  std::ifstream status("/proc/self/status");
  std::size_t kibibytes = 0;
  for (std::string word; status >> word && word != kind + ":";) continue;
  status >> kibibytes;
  return Bytes(kibibytes * 1024);
}

/// Rows of random numbers with a label each, in files of at most 500 MB.
data::Dataset write_table(const std::string& stem, std::int64_t bytes, std::int64_t columns) {
  const std::int64_t files = (bytes - 1) / 500'000'000 + 1;
  const Tensor x = random_uniform({bytes / files / 4 / columns, columns}, {.device = Device::cpu()});
  for (std::int64_t file = 0; file < files; ++file) {
    data::write_npy(fmt::format("{}-x{:03}.npy", stem, file), x);
    data::write_npy(fmt::format("{}-y{:03}.npy", stem, file), (slice(x, 1, {0, 1}) > 0.5).to(float32));
  }
  return data::from_npy(stem + "-x*.npy", stem + "-y*.npy");
}

/// Lines of 5 to 49 words, of 200,000 whose frequencies follow Zipf's law.
std::string write_text(const std::string& path, std::int64_t bytes) {
  std::ofstream file(path);
  data::Random random(0);
  for (std::string line; bytes > 0; bytes -= std::ssize(line), file << line) {
    line.clear();
    for (std::int64_t left = random.integer(5, 50); left > 0; --left)
      line +=
          fmt::format("w{:x}{}", std::llround(std::pow(200'000, random.uniform())), left > 1 ? ' ' : '\n');
  }
  if (!file.flush()) throw FileError(path + ": cannot write the file");
  return path;
}

void read_files_once(const std::string& folder) {
  std::vector<char> buffer((1_MiB).count());
  for (const auto& entry : std::filesystem::directory_iterator(folder)) {
    const int file = open(entry.path().c_str(), O_RDONLY | O_CLOEXEC);
    while (read(file, buffer.data(), buffer.size()) > 0) continue;
    close(file);
  }
}

void table(const Setting& setting) {
  const data::Dataset rows = write_table(setting.folder + "/table", setting.bytes(5000), 100);
  sync();  // Otherwise Linux would write the table to the disk during the first rounds.
  nn::Sequential model;
  for (int i = 0; i < 3; ++i) model.add(nn::Dense(16)).add(nn::PReLU());
  const nn::Trainer trainer(model.add(nn::Dense(1)), nn::Adam(), nn::binary_cross_entropy);
  const nn::Trainer undisturbed(model, nn::Adam(), nn::binary_cross_entropy, {.prefetch = false});
  const data::Dataset batches = rows.shuffle().batch(1000);
  for (int round = 0; round < 5; ++round) {
    const nn::Timing alone =
        undisturbed.fit(rows.take(1000).batch(1000).repeat(batches.size())).timings.back();
    const double steps = alone.seconds - alone.input_seconds;
    const double reading = seconds_of([&] { read_files_once(setting.folder); });
    const double epoch = seconds_of([&] { trainer.fit(batches); });
    fmt::print("steps alone {:.2f} s, one read {:.2f} s, a shuffled epoch {:.2f} s: {:.2f} times their sum\n",
               steps, reading, epoch, epoch / (steps + reading));
  }
}

void larger_than_memory(const Setting& setting) {
  const auto memory = static_cast<std::int64_t>(device_info(Device::cpu()).total_memory.count());
  const data::Dataset rows = write_table(setting.folder + "/rows", setting.bytes(memory / 800'000), 1 << 15);
  memory::release_cache();
  for (int epoch = 0; epoch < 2; ++epoch) {
    double longest = 0, all = 0;
    auto last = std::chrono::steady_clock::now();
    for ([[maybe_unused]] const data::Batch& batch : rows.shuffle().batch(32)) {
      const auto now = std::chrono::steady_clock::now();
      const double wait = std::chrono::duration<double>(now - std::exchange(last, now)).count();
      longest = std::max(longest, wait);
      all += wait;
    }
    fmt::print("{} in {:.1f} s; the longest wait for a batch {:.2f} s; heap {}\n",
               to_string(Bytes(rows.size() << 17)), all, longest, to_string(process_memory("RssAnon")));
  }
}

void heap(const Setting& setting) {
  const auto most_heap = [](const data::Dataset& batches) {
    memory::release_cache();
    Bytes most;
    std::int64_t count = 0;
    for (const data::Batch& batch : batches) {
      if (batch.inputs.samples() > 0 && count++ % 64 == 0) most = std::max(most, process_memory("RssAnon"));
    }
    return to_string(most);
  };
  for (const std::int64_t bytes : {setting.bytes(60), 10 * setting.bytes(60)}) {
    const data::Dataset rows = write_table(fmt::format("{}/{}", setting.folder, bytes), bytes, 16);
    fmt::print("{} MB of NPY, fully shuffled: {}\n", bytes / 1'000'000, most_heap(rows.shuffle().batch(128)));
  }
  for (const std::int64_t bytes : {setting.bytes(60), 10 * setting.bytes(60)}) {
    const data::Dataset lines = data::text_lines(write_text(setting.folder + "/text", bytes));
    fmt::print("{} MB of text, with a shuffle buffer: {}\n", bytes / 1'000'000,
               most_heap(lines.shuffle().padded_batch(128).prefetch()));
  }
}

void text(const Setting& setting) {
  const data::Dataset lines = data::text_lines(write_text(setting.folder + "/text", setting.bytes(1000)));
  data::Vocabulary words;
  const double counting = seconds_of([&] { words = data::build_vocabulary(lines, {.max_size = 8000}); });
  const auto pair_of = [words](const data::Sample& line) {
    const Tensor ids = data::encode(data::to_text(line.inputs), words, {.start = 0});
    const Tensor rest = slice(ids, 0, {.start = 1});
    return data::Sample{{{"source", rest}, {"so_far", slice(ids, 0, {.stop = -1})}}, rest};
  };
  const nn::Trainer trainer(seq2seq::Model({nn::Recurrent::Cell::gru, 256, words.size(), words.size()}),
                            nn::Adam(), nn::cross_entropy);
  // Every batch is made, but a CPU would take days to train on them all.
  std::int64_t made = 0;
  const auto one_in_4000 = [&made](const data::Sample&) { return made++ % 4000 == 0; };
  const data::Dataset some =
      lines.shuffle().map(pair_of).bucket_by_length({10, 20, 30, 40, 50}, 32).filter(one_in_4000);
  const double epoch = seconds_of([&] { trainer.fit(some); });
  fmt::print("vocabulary {:.0f} s, epoch {:.0f} s; the process peaked at {}\n", counting, epoch,
             to_string(process_memory("VmHWM")));
}

void sharing(const Setting& setting) {
  for (int i = 0; i < 512; ++i) {
    const Tensor noise = random_uniform({44'100, 1}, {.device = Device::cpu()}) - 0.5;
    data::write_wav(fmt::format("{}/{}.wav", setting.folder, i), {noise, 44'100});
  }
  const auto load = [](const data::Sample& file) {
    return data::Sample{
        data::read_audio(data::to_text(file.inputs), {.rate = 16'000, .frames = 16'000}).samples,
        zeros({}, {int64})};
  };
  const data::Dataset clips =
      data::list_files(setting.folder + "/*.wav").map(load, {.workers = data::every_core});
  const nn::Trainer trainer(
      nn::Sequential{nn::Conv1D(32, 40, {.strides = 4, .activation = nn::relu}), nn::MaxPool1D(4),
                     nn::Conv1D(32, 20, {.activation = nn::relu}), nn::GlobalAveragePool(), nn::Dense(2)},
      nn::Adam(), nn::cross_entropy);
  for (int round = 0; round < 5; ++round) {
    const double turns = seconds_of([&] { trainer.fit(clips.batch(32), {.epochs = 2}); });
    const double beside = seconds_of([&] { trainer.fit(clips.batch(32).prefetch(), {.epochs = 2}); });
    fmt::print("as fit() chooses {:.2f} s, with workers beside the step {:.2f} s\n", turns, beside);
  }
}

}  // namespace

int main(int argc, char** argv) {
  const std::map<std::string, void (*)(const Setting&)> cases = {{"table", table},
                                                                 {"larger-than-memory", larger_than_memory},
                                                                 {"heap", heap},
                                                                 {"text", text},
                                                                 {"sharing", sharing}};
  std::vector<std::string> names, chosen;
  for (const auto& entry : cases) names.push_back(entry.first);
  Setting setting{std::filesystem::temp_directory_path(), {}};
  cli::CommandLine line("inputs", "Measures the input pipeline on large files that it generates.");
  line.positional("case", chosen, names, "See docs/reference/performance.md");
  line.option("--folder", setting.folder, "DIR",
              "Where to put the files for a while (default: the temporary folder)");
  line.option("--megabytes", setting.megabytes, 1, "Their size (default: the case's own)");
  line.runtime_options();
  return line.run(argc, argv, [&] {
    if (chosen.size() != 1) throw ValueError("give one case, so that it has the process's memory to itself");
    setting.folder += "/tare-inputs-XXXXXX";
    if (mkdtemp(setting.folder.data()) == nullptr)
      throw FileError(setting.folder + ": cannot make the folder");
    const auto remove = [](const std::string* folder) { std::filesystem::remove_all(*folder); };
    const std::unique_ptr<const std::string, decltype(remove)> until_the_end(&setting.folder);
    set_verbosity(LogLevel::warning);
    cases.at(chosen[0])(setting);
    return 0;
  });
}
