// Input pipelines. A Dataset is a sequence of samples, and each of its methods adds a stage, such as map() or
// batch(), and returns a new Dataset. Most stages do no work until you loop over the result. sources.h has
// the data sets that a pipeline starts from.
//
//   data::Dataset train = files.shuffle().map(load, {.workers = data::every_core}).batch(128);
//   for (const data::Batch& batch : train) ...   // each loop is one epoch, in a new order
//
// A data set is either indexed, which means that it has random access to its elements, or a stream, which can
// only be read in order. A stage keeps an indexed data set indexed unless its comment says that it returns a
// stream. The host memory that a data set holds does not count towards the memory cap.
#pragma once

#include <tare/core/fields.h>
#include <tare/data/random.h>

#include <cstdint>
#include <iterator>
#include <memory>
#include <optional>

namespace tare::data {

/// The inputs, targets and sample weights of several samples, stacked along the first axis. Each part is one
/// tensor or several named tensors. A padded tensor carries its sequence lengths.
struct Batch {
  Fields inputs = {};
  Fields targets = {};  ///< May be empty.
  Fields weights = {};  ///< May be empty.
};
/// A single sample. It has the same parts as a Batch, but its tensors have no batch axis.
using Sample = Batch;

/// A value for WorkerOptions::workers that starts one worker for each core that the training step leaves
/// free. If the step computes on every core, there is one worker per core, and the workers take turns with
/// the step.
inline constexpr int every_core = 0;

/// Options for the stages that call your function on worker threads, such as Dataset::map() and generate().
struct WorkerOptions {
  /// The number of threads, from 1 to 1,024, or `every_core`. With several workers, the function must be
  /// thread-safe. With one worker, map() never makes two calls at the same time.
  int workers = 1;
  /// If false, elements are delivered as soon as they are ready, so a slow element does not delay later ones.
  /// The order is still kept when zip(), take(), skip(), shard(), split(), cache() or Trainer::predict()
  /// follows, and when Trainer::fit() writes checkpoints.
  bool ordered = true;
  /// The most memory for finished elements that the consumer has not yet read. Each worker may hold one more
  /// finished element, and a worker that maps a stream also holds its next input.
  Bytes buffer = 32_MiB;
  /// The seed of the stage's random numbers. If absent, a seed is drawn from the generator that set_seed()
  /// seeds.
  std::optional<std::uint64_t> seed = {};
};

/// Options for Dataset::shuffle().
struct ShuffleOptions {
  /// The size of the buffer that shuffles a stream. An indexed data set needs no buffer. A small sample
  /// counts as the bytes of its values, plus 8 bytes per axis, plus 128 bytes.
  Bytes buffer = 64_MiB;
  /// The seed of the order. If absent, a seed is drawn from the generator that set_seed() seeds.
  std::optional<std::uint64_t> seed = {};
};

/// Options for Dataset::batch().
struct BatchOptions {
  /// Drop the last batch if it is not full.
  bool drop_remainder = false;
};

/// Options for Dataset::padded_batch().
struct PaddingOptions {
  /// Drop the last batch if it is not full.
  bool drop_remainder = false;
  /// The names of fields that are not sequences, and so are stacked without padding. Use "inputs", "targets"
  /// or "weights" for a tensor that has no name.
  std::vector<std::string> fixed = {};
  /// Pad to this length instead of the length of the batch's longest sequence. A longer sequence throws a
  /// ShapeError.
  std::optional<std::int64_t> length = {};
  /// Round the padded length up to a multiple of this number. The training step is compiled once for each
  /// padded length, so fewer lengths mean less compilation.
  std::int64_t multiple_of = 1;
};

/// Options for Dataset::bucket_by_length().
struct BucketOptions {
  /// Drop each bucket's last batch if it is not full.
  bool drop_remainder = false;
  /// The names of fields that are not sequences. See PaddingOptions::fixed.
  std::vector<std::string> fixed = {};
};

/// Options for Dataset::interleave().
struct InterleaveOptions {
  std::int64_t cycle = 4;  ///< The number of data sets that are open at the same time.
  std::int64_t block = 1;  ///< The number of consecutive elements to read from each data set.
};

/// Options for Dataset::cache().
struct CacheOptions {
  /// The file that stores the cache, so that later runs can reuse it. If empty, the cache is kept in memory.
  std::string path = {};
  /// A version label for your functions before the cache, such as those of map(), filter() and generate().
  /// Tare cannot see their code, so change the key whenever you change them. If the pipeline has such
  /// functions and no key, the cache file is rebuilt in every run.
  std::string key = {};
  /// Extra files that your functions read, and that no source of the pipeline lists. The cache is rebuilt
  /// when any of these files changes.
  std::vector<std::string> files = {};
  /// The largest allowed size of the cache; exceeding it throws a ValueError. By default, a cache in memory
  /// may use half of the machine's memory, and a cache file has no limit.
  std::optional<Bytes> limit = {};
};

/// Options for Dataset::prefetch().
struct PrefetchOptions {
  /// The most memory for elements that have been read ahead. One more element may be held beyond this limit.
  Bytes buffer = 32_MiB;
  /// Assemble batches in pinned memory, so that copying them to this GPU, or any other GPU, overlaps with the
  /// running step. Only tensors of at least 64 KiB are pinned, and at most 4 GiB at a time.
  std::optional<Device> pin_for = {};
};

/// Options for Dataset::skip_errors().
struct SkipOptions {
  /// The most errors to skip in one pass over the source. The next error is thrown.
  std::optional<std::int64_t> at_most = {};
};

/// Options for Dataset::split().
struct SplitOptions {
  /// The seed that chooses the samples. The default is 0, so that the split is the same in every run.
  std::optional<std::uint64_t> seed = {};
  /// Split each class separately, so that both parts have the same class proportions. Each sample's target
  /// must be a single integer.
  bool stratify = false;
};

/// The position of an iterator, which Dataset::begin() can resume from. A position is valid for any data set
/// that is built in the same way with the same seeds, even in another process. If workers deliver elements
/// out of order, a position only counts the elements and does not identify them.
struct Position {
  std::uint64_t epoch = 0;
  std::int64_t element = 0;
  friend bool operator==(const Position&, const Position&) = default;
};

struct Splits;
struct Stage;
class Pass;

/// A sequence of samples or batches. A Dataset is a cheap handle, and each loop over it is one epoch.
class [[nodiscard]] TARE_API Dataset {
 public:
  /// Iterates over one epoch. Copies of an iterator share one position. Destroying the last copy stops the
  /// worker threads as soon as each has finished its current sample.
  ///
  /// If an element cannot be read or mapped, the error is thrown when the loop reaches that element. The
  /// message starts with the element's origin, such as its file and line. Tare's errors keep their type, and
  /// any other exception is nested in a `tare::Error`. The iterator stays at the failed element, and the next
  /// read tries that element again.
  class Iterator {
   public:
    using value_type = Batch;
    using difference_type = std::int64_t;

    const Batch& operator*() const;
    const Batch* operator->() const { return &**this; }
    Iterator& operator++();
    void operator++(int) { ++*this; }
    bool operator==(std::default_sentinel_t) const;
    /// Returns the current position, which Dataset::begin() can resume from.
    Position position() const;

   private:
    friend class Dataset;
    std::shared_ptr<Pass> pass_;
  };

  /// Applies `function` to each element. The function runs on the host, without gradients.
  ///
  /// The Random that the function receives, and any random op that it calls, such as random_uniform(), depend
  /// only on the stage's seed, the epoch and the element's index. The results are therefore the same for any
  /// number of workers.
  Dataset map(std::function<Sample(const Sample&, Random&)> function,
              const WorkerOptions& options = {}) const;
  /// Applies a `function` that needs no Random to each element, on the host and without gradients.
  Dataset map(std::function<Sample(const Sample&)> function, const WorkerOptions& options = {}) const;
  /// Returns a stream of the elements for which `keep` returns true.
  Dataset filter(std::function<bool(const Sample&)> keep) const;
  /// Returns a stream that leaves out the samples that could not be read or mapped. Call it before batching.
  /// The first five errors and the total are logged, and skipped() returns the count.
  ///
  /// Errors that are not the fault of a single sample are still thrown: running out of memory, a device
  /// failure, inputs of zip() that differ in length, and an error that would lose a whole batch. After 10,000
  /// errors in a row, the next error is thrown too.
  Dataset skip_errors(const SkipOptions& options = {}) const;

  /// Shuffles the elements, with a new order in each epoch. An indexed data set is permuted as a whole, which
  /// needs at most 128 KiB whatever its size. A stream is shuffled by drawing at random from a buffer. If a
  /// stream is sorted by class and a buffer of the default size cannot mix the classes, reading it throws a
  /// ValueError.
  ///
  /// Two pipelines that branch from the same shuffled data set see the same order in each epoch.
  Dataset shuffle(const ShuffleOptions& options = {}) const;
  /// Keeps only the first `count` elements.
  Dataset take(std::int64_t count) const;
  /// Drops the first `count` elements. Calling skip() after shuffle() throws a ValueError, because it would
  /// drop different samples in each epoch and so hold none out. Use split() before shuffle() instead.
  Dataset skip(std::int64_t count) const;
  /// Keeps the elements `index`, `index + count`, `index + 2 * count` and so on. Shards never overlap: if the
  /// data set is shuffled, it is sharded first and the shard is then shuffled. If the stages after the
  /// shuffle make that impossible, shard() throws a ValueError.
  Dataset shard(std::int64_t count, std::int64_t index) const;
  /// Returns a stream that repeats the data set `count` times, or for ever if there is no count. Each
  /// repetition gets a new shuffle order and new random numbers. Trainer::fit() needs `steps_per_epoch` for
  /// an endless data set.
  Dataset repeat(std::optional<std::int64_t> count = {}) const;
  /// Splits the samples at random into a `test` part with `fraction` of them and a `train` part with the
  /// rest. Both parts keep the original order. The parts must never overlap, so a data set that is shuffled,
  /// repeated or filtered at random throws a ValueError.
  ///
  /// An indexed data set is split exactly, to the nearest sample. That needs 4 bits per sample, and 8 bytes
  /// per sample while stratifying. A stream is cut into windows of equal length, and one random sample from
  /// each window goes to the smaller part.
  Splits split(double fraction, const SplitOptions& options = {}) const;
  /// Calls `open` on each element, such as a file name, and returns a stream that reads from the resulting
  /// data sets in turn. Those data sets must not be batched.
  Dataset interleave(std::function<Dataset(const Sample&)> open, const InterleaveOptions& options = {}) const;

  /// Stacks every `size` consecutive samples into a batch. The samples must have the same fields, types and
  /// shapes.
  Dataset batch(std::int64_t size, const BatchOptions& options = {}) const;
  /// Batches sequences of different lengths. Every tensor that is not a scalar, and is not named in
  /// PaddingOptions::fixed, is treated as a sequence along its first axis. Sequences are padded with zeros,
  /// and the batched tensor carries their lengths.
  Dataset padded_batch(std::int64_t size, const PaddingOptions& options = {}) const;
  /// Returns a stream of padded batches whose samples have similar lengths. `widths` lists the padded lengths
  /// in increasing order. Each sample goes to the bucket of the smallest width that holds its longest
  /// sequence. Samples that exceed every width share a last bucket, whose batches are padded to their longest
  /// sequence.
  ///
  /// Each bucket holds up to `size` samples in memory. The training step is compiled once for each width.
  Dataset bucket_by_length(const std::vector<std::int64_t>& widths, std::int64_t size,
                           const BucketOptions& options = {}) const;
  /// Splits batches into a stream of single samples, and removes their padding.
  Dataset unbatch() const;

  /// Reads all the samples immediately, stores them, and returns them as an indexed data set. A cache of
  /// shuffled data has a new order in each epoch. Put random augmentation after the cache: a map() before it
  /// that draws random numbers throws a ValueError, unless you give that map() a seed to keep one set of
  /// draws.
  ///
  /// With CacheOptions::path, the cache is a memory-mapped file, which appears only once it is complete. An
  /// existing cache file is reused if all of the following are unchanged:
  ///
  /// - the file's format version and checksum, and CacheOptions::key;
  /// - the stages before the cache, including any seeds that you gave them;
  /// - the path, size and modification time of each source file and each of CacheOptions::files;
  /// - the checksums of the tensors in from_tensors() and of the weights in nn::features();
  /// - the names, types and shapes of the first sample, and its values unless the pipeline is random. Tare
  ///   computes the first sample again for this check, so a generator must be able to restart.
  ///
  /// Otherwise the cache is rebuilt, and a warning gives the reason. A file that is not a cache is never
  /// overwritten.
  Dataset cache(const CacheOptions& options = {}) const;
  /// Returns a stream that a background thread reads ahead. Trainer prefetches automatically, so this stage
  /// is mostly for your own training loops.
  ///
  /// When the step computes on every CPU core, however, Trainer makes the workers take turns with the step.
  /// If your input then waits for a disk or a network rather than for cores, add prefetch(), which always
  /// runs in parallel with the step.
  Dataset prefetch(const PrefetchOptions& options = {}) const;

  /// Returns whether size() is known without reading the data.
  bool has_size() const;
  /// Returns the number of elements in an epoch: batches if is_batched(), and samples otherwise. Throws a
  /// ValueError if the number is not known.
  std::int64_t size() const;
  /// Returns the number of samples in an epoch, batched or not. Throws a ValueError if the number is not
  /// known.
  std::int64_t samples() const;
  /// Returns whether the elements are batches rather than single samples.
  bool is_batched() const;
  /// Returns true if the data set has random access to its elements, and false if it is a stream.
  bool is_indexed() const;
  /// Returns the number of samples that skip_errors() has left out of the latest epoch.
  std::int64_t skipped() const;

  /// Starts the next epoch.
  Iterator begin() const;
  /// Resumes an epoch at `position`. An indexed data set jumps there directly. A stream is read again up to
  /// the position, although a map() function is not called for the earlier elements if only batch(), take()
  /// or other map() stages follow it.
  Iterator begin(const Position& position) const;
  /// Returns the sentinel that marks the end of an epoch.
  std::default_sentinel_t end() const { return {}; }

 private:
  friend struct Stage;
  explicit Dataset(std::shared_ptr<const Stage> stage);
  std::shared_ptr<const Stage> stage_;
};

/// The training part and the test part of a data set.
struct Splits {
  Dataset train, test;
};

/// Returns an indexed data set whose sample `i` is row `i` of each tensor. Host tensors are not copied,
/// whatever their strides, so the data set sees later writes to them.
TARE_API Dataset from_tensors(const Fields& inputs, const Fields& targets = {}, const Fields& weights = {});

}  // namespace tare::data
