// What a Dataset handle points to.
//
// Note [Indexed and streamed]
//
// An indexed stage gives a Reader, which any thread may ask for any position. Shuffling or splitting one only
// changes the positions asked for, and a batch is copied straight from the source's rows. Threads come in
// where positions turn into a stream: each worker then reads whole elements through all the stages below.
// A streamed stage gives a Cursor, which one thread at a time pulls on.
//
// Neither keeps anything from one epoch to the next. All randomness follows from seeds and Context::epoch, so
// a place in an epoch is one number, and two branches of a shuffled data set stay in step.
#pragma once

#include <tare/core/error.h>
#include <tare/data/dataset.h>

#include <array>
#include <atomic>
#include <functional>
#include <utility>
#include <vector>

#include "pipeline/categories.h"

namespace tare {
class PinnedPool;
}

namespace tare::data {

inline constexpr std::array parts = {&Batch::inputs, &Batch::targets, &Batch::weights};
inline constexpr std::array<std::string_view, 3> part_names = {"inputs", "targets", "weights"};

inline Batch map(const Batch& batch, const std::function<Tensor(const Tensor&)>& function) {
  return {batch.inputs.map(function), batch.targets.map(function), batch.weights.map(function)};
}

/// Names, types and shapes.
std::string to_string(const Batch& batch);

/// Where an element came from, for errors.
struct Origin {
  std::shared_ptr<const std::string> file = {};
  const char* unit = nullptr;  ///< What `place` counts, if anything.
  std::int64_t place = 0;
};
std::string to_string(const Origin& origin);

struct Element {
  Batch batch;
  Origin origin = {};
  std::function<Element(Element)> deferred = {};  ///< What has yet to be done to it. See Note [Shares].
  std::uint64_t members = 0;  ///< Of a batch from a stream: a digest of where its samples came from.
};
Element completed(Element element);

/// What holds for one loop over a data set. A stage may change it for its sources.
struct Context {
  /// See Note [Sharing the cores].
  enum class Threads : std::uint8_t { overlap, take_turns, none };

  Context unpinned() const {
    Context context = *this;
    context.pinned = nullptr;
    return context;
  }
  Context in_order() const {
    Context context = *this;
    context.needs_order = true;
    return context;
  }

  std::uint64_t epoch = 0;
  Threads threads = Threads::overlap;
  int cores = 0;  ///< What `every_core` stands for; 0 for all.
  std::shared_ptr<PinnedPool> pinned = {};
  bool may_add_pools = true;
  bool needs_order = false;  ///< A later stage goes by the numbers of elements, so no worker may overtake.
  bool skips_errors = false;
  bool is_unshuffled = false;  ///< Shuffles keep their sources' order.
  // See Note [Shares].
  int rank = 0, ranks = 1;
  bool defers = false;
};

/// What skip_errors() lets through.
struct Unskippable : ValueError {
  using ValueError::ValueError;
};
/// Throws a ValueError that is no fault of one sample.
[[noreturn]] void fail_as_a_whole(const Context& context, const std::string& message);

/// Gives nothing at the end, and again after that. If it throws, the element is lost and the next one
/// follows.
using Cursor = std::function<std::optional<Element>()>;

class Assembly;

/// A position in a data set, and its row in the batch.
struct Pick {
  std::int64_t position, row;
};

struct Reader {
  /// By `copy` if there is one, or else by `get`. It may change the picks.
  void fill(std::span<Pick> picks, Assembly& batch) const;

  std::function<Element(std::int64_t position)> get;
  /// For samples that need no tensors of their own on the way.
  std::function<void(std::span<Pick> picks, Assembly& batch)> copy = {};
};

struct Extent {
  /// Of as many single samples.
  static Extent of(std::optional<std::int64_t> samples) { return {samples, samples}; }
  /// The same kind of elements, but not all of them.
  Extent subset(std::optional<std::int64_t> count) const;
  bool is_batched() const { return batch_size > 0; }

  std::optional<std::int64_t> elements = {}, samples = {};
  std::int64_t batch_size = 0;  ///< Of the largest batch.
  bool is_endless = false;      ///< For certain.
};

/// Of a stage that has a seed.
struct Randomness {
  std::atomic<std::uint64_t> seed = 0;  ///< A checkpoint restores it.
  bool is_declared = true;              ///< False for a function that is handed no Random.
  bool is_given = false;                ///< The user chose the seed.
  std::atomic<bool> has_drawn = false;
  std::atomic<std::uint64_t> epochs = 0;  ///< That have begun.
};

/// What the samples depend on, as far as the library can see. A disk cache compares it.
struct Provenance {
  std::vector<std::string> stages, files;
  std::string unkeyed_code =
      {};  ///< A stage that calls the user's code, which no cache's key stands for yet.
};

/// What a stage does with its sources' elements.
enum class Handling : std::uint8_t { reads, passes_on, maps, batches };

struct Stage {
  static const Stage& of(const Dataset& data) { return *data.stage_; }
  static Dataset make(Stage stage) { return Dataset(std::make_shared<const Stage>(std::move(stage))); }

  /// The elements from number `first` on, of either kind of stage.
  Cursor open(Context context, std::int64_t first = 0) const;
  /// Calls `function` for each stage of the pipeline, sources first.
  void visit(const std::function<void(const Stage&)>& function) const;

  /// For a loop that begins. A cache keeps its count, as it does not read again.
  void forget_skipped() const;

  std::string description;
  std::vector<Dataset> sources = {};
  Extent extent = {};
  // It has one of these two.
  std::function<Reader(const Context&)> index = {};
  std::function<Cursor(const Context&, std::int64_t first)> stream = {};

  std::optional<WorkerOptions> workers = {};  ///< If it asks for any.
  std::shared_ptr<Randomness> randomness = {};
  Handling handling = Handling::reads;
  /// Of a shuffle: another of any data set, with the same seed and count of epochs.
  std::function<Dataset(const Dataset&)> shuffles = {};
  bool undoes_shuffles = false;
  bool calls_user_code = false;
  bool repeats = false;
  bool duplicates = false;  ///< It has some samples twice, although no repeat() is among its sources.
  bool chooses = false;  ///< Which elements come depends on values, and so on all that was drawn up to here.
  std::shared_ptr<std::atomic<std::int64_t>> skipped = {};
  std::function<void(Provenance&)> sign = {};  ///< Adds what its description leaves out.
  std::optional<Batch> rows = {};  ///< All its samples, if it holds them as tensors with no file's name.
  Categories categories = {};
};

Provenance provenance_of(const Dataset& data);

/// For a description. Other seeds change with whatever the program did before.
std::string with_seed(std::string_view name, std::optional<std::uint64_t> given);
std::shared_ptr<Randomness> seeded(std::optional<std::uint64_t> seed, bool is_declared = true);
/// Of each random stage, its seed and the epochs that it has begun.
std::vector<std::int64_t> random_state(const Dataset& data);
/// False, with nothing changed, if it is that of other stages or of other seeds that the user chose.
bool restore_random_state(const Dataset& data, const std::vector<std::int64_t>& state);
/// That of each stage which has one, sources first.
std::vector<Randomness*> randomness_of(const Stage& last);
/// The last stage that has drawn a random number so far, if any.
const Stage* random_stage(const Stage& last);
/// `call` is for the error.
void require_samples(std::string_view call, const Dataset& data);
void require_at_least(std::string_view call, std::string_view what, std::int64_t value, std::int64_t least);

/// The extent of the first axis, which all its tensors must share.
std::int64_t samples_in(std::string_view call, const Batch& batch);
/// Of these together.
Extent extent_of_all(std::string_view call, const std::vector<Dataset>& sets);

/// `cursor` without its first elements, for a stage that cannot tell what they take of its source.
Cursor without_first(std::int64_t count, Cursor cursor);

/// From a position to the one in the source.
using Order = std::function<std::int64_t(std::int64_t)>;
Reader reordered(Reader source, Order order);

/// Placeholders for `samples` samples like those of `batch`.
Batch shaped_like(const Batch& batch, std::int64_t samples);
/// Those for each size of batch that an epoch is known to have, the usual one first. It starts no epoch.
std::vector<Batch> batch_shapes(const Dataset& batches);

/// The same elements, whatever its workers were allowed.
Dataset in_order(const Dataset& data);
/// The same batches, read ahead in the way that suits steps on `devices`.
Dataset feeding(const Dataset& batches, const std::vector<Device>& devices);

}  // namespace tare::data
