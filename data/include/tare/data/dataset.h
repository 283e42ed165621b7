// A sequence of samples, and stages that change it. A Dataset is a handle, and a stage does no work until it
// is read. sources.h has the data sets to start from.
//
//   data::Dataset train = files.shuffle().map(load, {.workers = data::every_core}).batch(128);
//   for (const data::Batch& batch : train) ...   // each loop is one epoch, in a new order
//
// A data set is either indexed, so that any element can be read at once, or a stream. Stages keep it indexed
// unless they say otherwise. What a data set holds on the host is outside the memory cap.
#pragma once

#include <tare/core/fields.h>
#include <tare/data/random.h>

#include <cstdint>
#include <iterator>
#include <memory>
#include <optional>

namespace tare::data {

/// Samples along the first axis. Each part is a tensor or named tensors; targets and weights may be empty.
/// Padded tensors keep their lengths.
struct Batch {
  Fields inputs = {};
  Fields targets = {};
  Fields weights = {};
};
/// The same without that axis.
using Sample = Batch;

/// As a number of workers: one for each core that the training step leaves free.
inline constexpr int every_core = 0;

struct WorkerOptions {
  int workers = 1;      ///< With more than one, several threads call the function at once.
  bool ordered = true;  ///< If not, a slow element does not hold up those behind it.
  /// For what is ready but not yet taken. Each worker may hold one element beyond it.
  Bytes buffer = 32_MiB;
  std::optional<std::uint64_t> seed = {};  ///< If absent, drawn from the stream that set_seed() restarts.
};

struct ShuffleOptions {
  Bytes buffer = 64_MiB;                   ///< For a stream. An indexed data set needs none.
  std::optional<std::uint64_t> seed = {};  ///< As in WorkerOptions.
};

struct BatchOptions {
  bool drop_remainder = false;  ///< Leave out a last batch that is short.
};

/// Every tensor that has an axis is a sequence along its first. It is padded with zeros, and gets lengths.
struct PaddingOptions {
  bool drop_remainder = false;
  /// Fields that are no sequences, by name. One without a name is "inputs", "targets" or "weights".
  std::vector<std::string> fixed = {};
  std::optional<std::int64_t> length = {};  ///< Pad to this, rather than to the longest. Longer is an error.
  std::int64_t multiple_of = 1;             ///< Each width is recorded once, so fewer widths start faster.
};

struct BucketOptions {
  bool drop_remainder = false;
  std::vector<std::string> fixed = {};  ///< As in PaddingOptions.
};

struct InterleaveOptions {
  std::int64_t cycle = 4;  ///< Data sets that are open at once.
  std::int64_t block = 1;  ///< Elements taken from each in its turn.
};

struct CacheOptions {
  std::string path = {};  ///< A file to keep it in, from run to run. If empty, it is kept in memory.
  /// Stands for the code of the functions before the cache, so change it with them. If there are any, a file
  /// without a key is built anew in each run.
  std::string key = {};
  std::vector<std::string> files = {};  ///< Those that such functions read, if no source lists them.
  std::optional<Bytes> limit = {};      ///< If absent: half the machine's memory, and none for a file.
};

struct PrefetchOptions {
  Bytes buffer = 32_MiB;
  /// Assemble batches in pinned memory, which reaches this GPU, or any other, beside a running step.
  std::optional<Device> pin_for = {};
};

struct SkipOptions {
  std::optional<std::int64_t> at_most = {};  ///< In one pass over its source. The next error is thrown.
};

struct SplitOptions {
  std::optional<std::uint64_t> seed = {};  ///< If absent, 0: a split stays the same from run to run.
  bool stratify = false;                   ///< Split each class on its own. The target must be one integer.
};

/// Where an iterator is. It fits any data set that is built in the same way, with the same seeds.
struct Position {
  std::uint64_t epoch = 0;
  std::int64_t element = 0;
  friend bool operator==(const Position&, const Position&) = default;
};

struct Splits;
struct Stage;
class Pass;

class [[nodiscard]] TARE_API Dataset {
 public:
  /// One epoch. Copies share their place, and dropping the last stops its threads. After an error it stays
  /// at the element that failed, and tries that again when it is next read.
  class Iterator {
   public:
    using value_type = Batch;
    using difference_type = std::int64_t;

    const Batch& operator*() const;
    const Batch* operator->() const { return &**this; }
    Iterator& operator++();
    void operator++(int) { ++*this; }
    bool operator==(std::default_sentinel_t) const;
    Position position() const;

   private:
    friend class Dataset;
    std::shared_ptr<Pass> pass_;
  };

  /// Its random numbers, those of random_uniform() and its like too, depend only on the seed, the epoch and
  /// the element. It runs on the host, without gradients.
  Dataset map(std::function<Sample(const Sample&, Random&)> function,
              const WorkerOptions& options = {}) const;
  Dataset map(std::function<Sample(const Sample&)> function, const WorkerOptions& options = {}) const;
  /// A stream.
  Dataset filter(std::function<bool(const Sample&)> keep) const;
  /// A stream without the samples that could not be read or mapped. They are logged, and skipped() counts
  /// them.
  Dataset skip_errors(const SkipOptions& options = {}) const;

  /// Another order for each epoch: a full permutation if it is indexed, or else draws from a buffer.
  Dataset shuffle(const ShuffleOptions& options = {}) const;
  Dataset take(std::int64_t count) const;
  /// After shuffle() it would hold nothing out, and is an error.
  Dataset skip(std::int64_t count) const;
  /// The elements `index`, `index + count` and so on. A shuffle before it is applied to the shard instead.
  Dataset shard(std::int64_t count, std::int64_t index) const;
  /// A stream, endless without a count. Each round is shuffled and augmented anew.
  Dataset repeat(std::optional<std::int64_t> count = {}) const;
  /// Sets `fraction` of the samples aside as `test`. The parts keep their order, and never overlap.
  Splits split(double fraction, const SplitOptions& options = {}) const;
  /// A stream that takes turns among the data sets that `open` makes of the elements, such as file names.
  Dataset interleave(std::function<Dataset(const Sample&)> open, const InterleaveOptions& options = {}) const;

  Dataset batch(std::int64_t size, const BatchOptions& options = {}) const;
  Dataset padded_batch(std::int64_t size, const PaddingOptions& options = {}) const;
  /// A stream of batches of like length. A sample goes to the first of the rising `widths` that holds its
  /// longest sequence, and is padded to that; those that none holds are padded to the longest among them.
  Dataset bucket_by_length(const std::vector<std::int64_t>& widths, std::int64_t size,
                           const BucketOptions& options = {}) const;
  /// A stream of the samples in the batches, without their padding.
  Dataset unbatch() const;

  /// Reads all samples now, unless `path` has them already, and returns them as an indexed data set. If they
  /// were shuffled, it has a new order in each epoch.
  Dataset cache(const CacheOptions& options = {}) const;
  /// A stream that a thread of its own reads ahead. Trainer does this by itself.
  Dataset prefetch(const PrefetchOptions& options = {}) const;

  /// Whether size() is known without reading everything.
  bool has_size() const;
  /// Elements in an epoch: batches if is_batched(), else samples. If it is not known, a ValueError.
  std::int64_t size() const;
  std::int64_t samples() const;
  bool is_batched() const;
  bool is_indexed() const;
  /// The samples that skip_errors() has left out of the latest epoch.
  std::int64_t skipped() const;

  /// Starts the next epoch.
  Iterator begin() const;
  /// Goes on from there: at once if it is indexed, while a stream is read up to that place again.
  Iterator begin(const Position& position) const;
  std::default_sentinel_t end() const { return {}; }

 private:
  friend struct Stage;
  explicit Dataset(std::shared_ptr<const Stage> stage);
  std::shared_ptr<const Stage> stage_;
};

struct Splits {
  Dataset train, test;
};

/// Sample i is entry i of each tensor. Host tensors are not copied, so it shows later writes to them.
TARE_API Dataset from_tensors(const Fields& inputs, const Fields& targets = {}, const Fields& weights = {});

}  // namespace tare::data
