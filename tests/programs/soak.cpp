// soak SECONDS FOLDER: builds, trains, saves, fails and releases models in a loop, and fails if the process
// has grown since the first fifth of the time.
#include <malloc.h>
#include <tare/tare.h>

#include <filesystem>
#include <iostream>

#include "support/process.h"

using namespace tare;
namespace fs = std::filesystem;

namespace {

using Clock = std::chrono::steady_clock;
constexpr std::int64_t kinds = 4, widths = 3, fates = 5;
/// So many show every combination once.
constexpr std::int64_t rounds_in_a_cycle = kinds * widths * fates;

nn::Sequential model_of(std::int64_t kind, std::int64_t width) {
  const nn::Embedding words(50, width);
  if (kind == 0)
    return {words, nn::Conv1D(width, 3), nn::BatchNorm(), nn::relu, nn::GlobalMaxPool(), nn::Dense(3)};
  if (kind == 1) return {words, nn::LSTM(width), nn::Dropout(0.1), nn::Dense(3)};
  if (kind == 2) return {words, nn::MultiHeadAttention(2, width), nn::Flatten(), nn::Dense(3)};
  return {nn::ShardedEmbeddingBag(50'000, width), nn::Dense(3)};
}

template <class Expected>
void must_throw(const std::function<void()>& action) {
  try {
    action();
  } catch (const Expected&) {
    return;
  }
  throw std::logic_error("a failure did not come");
}

void one_round(std::int64_t round, const std::string& folder) {
  const std::int64_t fate = round % fates;
  const TensorOptions host{.device = Device::cpu()};
  const Tensor ids = (random_uniform({48, 8}, host) * 50).to(int64), labels = remainder(sum(ids, 1), 3);
  fs::create_directories(folder);
  data::write_npz(folder + "/data.npz", {{"ids", ids}, {"labels", labels}});
  const data::Dataset samples = data::from_npz(folder + "/data.npz", {.targets = {"labels"}});
  const data::Dataset batches =
      samples.shuffle().map([](const data::Sample& s) { return s; }, {.workers = 2}).batch(16);

  const nn::Sequential model = model_of(round % kinds, 8 << round % widths);
  const nn::Adam adam;
  const nn::Trainer trainer(
      model, adam, nn::cross_entropy,
      {.strategy = distributed::MirroredStrategy({.replicas = 1 + static_cast<int>(round / fates % 2)})});
  trainer.fit(batches.prefetch(),
              {.epochs = 2,
               .validation_data = samples,
               .callbacks = {nn::TensorBoard(folder + "/runs", {.profile_steps = {{1, 2}}})},
               .checkpoints = {folder + "/checkpoints"}});
  nn::save(model, folder + "/weights");

  if (fate == 0) must_throw<IndexError>([&] { trainer.fit(ids, labels + 3); });
  if (fate == 1) {
    const memory::BudgetScope tight(1_KiB);
    must_throw<OutOfMemory>([&] { trainer.evaluate(batches); });
  }
  if (fate == 2) {
    const auto damaged = [](const data::Sample&) -> data::Sample { throw FileError("damaged"); };
    must_throw<FileError>([&] { trainer.fit(samples.map(damaged, {.workers = 3})); });
  }
  if (fate == 3) {
    adam.set_learning_rate(1e300);  // Beyond float32: with weights that are only huge, an LSTM saturates.
    must_throw<NonFiniteError>([&] { trainer.fit(batches, {.epochs = 9}); });
  }
  if (fate == 4) must_throw<FileError>([&] { nn::load(model, folder + "/data.npz"); });

  if (round % 2 == 0) model.release();
  nn::load(model, folder + "/weights");
  trainer.predict(ids);
  fs::remove_all(folder);
}

struct Holdings {
  static Holdings now() {
    memory::release_cache();
    malloc_trim(0);
    const auto entries = [](const char* folder) { return std::distance(fs::directory_iterator(folder), {}); };
    const memory::Stats stats = memory::stats();
    return {test::resident_bytes(), Bytes(mallinfo2().uordblks), stats.reserved + stats.data,
            entries("/proc/self/task"), entries("/proc/self/fd")};
  }

  Bytes resident, heap, tensors;
  std::int64_t threads, files;
};

}  // namespace

int main(int /*argc*/, char** argv) {
  // malloc_trim leaves the free end of each thread's arena resident, which varies by megabytes.
  mallopt(M_ARENA_MAX, 1);
  set_verbosity(LogLevel::error);
  const std::chrono::seconds duration(std::stoi(argv[1]));
  const auto start = Clock::now();
  std::optional<Holdings> warm;
  Holdings last{};
  std::int64_t round = 0;
  for (int fifth = 1; fifth <= 5; ++fifth) {
    do one_round(round++, std::string(argv[2]) + "/round");
    while (round % rounds_in_a_cycle != 0 || Clock::now() - start < duration * fifth / 5);
    last = Holdings::now();
    if (!warm) warm = last;
    std::cout << "after " << round << " models: " << last.resident << " resident, " << last.heap
              << " of heap, " << last.tensors << " of tensors, " << last.threads << " threads, " << last.files
              << " files\n"
              << std::flush;
  }
  const bool has_grown = test::shows_in_process_memory() &&
                         (last.resident > warm->resident + 2_MiB || last.heap > warm->heap + 256_KiB);
  return has_grown || last.tensors > Bytes() || last.threads > warm->threads || last.files > warm->files ? 1
                                                                                                         : 0;
}
