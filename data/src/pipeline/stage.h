// A Stage is one step of a pipeline, and the object that a Dataset handle points to.
//
// Note [Indexed and streamed]
//
// An indexed stage provides a Reader, which any thread may ask for any position. Shuffling or splitting such
// a stage only remaps positions, and a batch is copied straight from the source's rows. Worker threads start
// at the point where an indexed stage is read as a stream. Each worker then reads whole elements through all
// the earlier stages. A streamed stage provides a Cursor, which one thread at a time may call.
//
// Readers and Cursors keep no state between epochs. All randomness derives from the seeds and Context::epoch.
// A position within an epoch is therefore a single number, and two branches of a shuffled data set see the
// same order.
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

/// Describes the names, types and shapes of the fields, for messages.
std::string to_string(const Batch& batch);

/// Where an element came from, for errors.
struct Origin {
  std::shared_ptr<const std::string> file = {};
  const char* unit = nullptr;  ///< What `place` counts, if anything.
  std::int64_t place = 0;
};
std::string to_string(const Origin& origin);

/// A sample or a batch on its way through a pipeline.
struct Element {
  Batch batch;
  Origin origin = {};
  std::function<Element(Element)> deferred = {};  ///< Work that is still pending. See Note [Shares].
  std::uint64_t members = 0;  ///< For a batch from a stream, a hash of its samples' origins.
};
/// Runs the element's deferred work, if it has any.
Element completed(Element element);

/// The settings of one loop over a data set. A stage may pass a modified copy to its sources.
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
  int cores = 0;  ///< The number of workers that `every_core` means, or 0 for all cores.
  std::shared_ptr<PinnedPool> pinned = {};
  bool may_add_pools = true;
  bool needs_order = false;  ///< A later stage relies on element order, so workers must keep it.
  bool skips_errors = false;
  bool is_unshuffled = false;  ///< Turns every shuffle off.
  // See Note [Shares].
  int rank = 0, ranks = 1;
  bool defers = false;
};

/// An error that skip_errors() does not skip.
struct Unskippable : ValueError {
  using ValueError::ValueError;
};
/// Throws a ValueError about the pipeline rather than one sample, so skip_errors() will not skip it.
[[noreturn]] void fail_as_a_whole(const Context& context, const std::string& message);

/// Returns the next element, or nullopt on every call after the end. If a call throws, that element is lost,
/// and the next call returns the following element.
using Cursor = std::function<std::optional<Element>()>;

class Assembly;

/// A position in a data set, and its row in the batch.
struct Pick {
  std::int64_t position, row;
};

/// Random access to an indexed stage. Any thread may use it.
struct Reader {
  /// Puts the picked samples into `batch`, using `copy` if it is set and `get` otherwise. It may modify
  /// `picks`.
  void fill(std::span<Pick> picks, Assembly& batch) const;

  std::function<Element(std::int64_t position)> get;
  /// An optional fast path that copies samples into the batch without creating tensors for each sample.
  std::function<void(std::span<Pick> picks, Assembly& batch)> copy = {};
};

/// What is known about the size of a stage's output.
struct Extent {
  /// Returns the extent of this many unbatched samples.
  static Extent of(std::optional<std::int64_t> samples) { return {samples, samples}; }
  /// Returns the extent of `count` of these elements.
  Extent subset(std::optional<std::int64_t> count) const;
  bool is_batched() const { return batch_size > 0; }

  std::optional<std::int64_t> elements = {}, samples = {};
  std::int64_t batch_size = 0;  ///< The size of the largest batch, or 0 if the elements are samples.
  bool is_endless = false;      ///< True only if the stage is known to be endless.
};

/// The random state of a stage that has a seed.
struct Randomness {
  std::atomic<std::uint64_t> seed = 0;  ///< A checkpoint restores it.
  bool is_declared = true;              ///< False if the user's function has no Random parameter.
  bool is_given = false;                ///< The user chose the seed.
  std::atomic<bool> has_drawn = false;
  std::atomic<std::uint64_t> epochs = 0;  ///< The number of epochs started so far.
};

/// What the samples depend on, as far as the library can see. A disk cache compares it.
struct Provenance {
  std::vector<std::string> stages, files;
  /// The description of a stage that calls user code, if no cache key covers that code yet.
  std::string unkeyed_code = {};
};

/// What a stage does with its sources' elements.
enum class Handling : std::uint8_t { reads, passes_on, maps, batches };

struct Stage {
  static const Stage& of(const Dataset& data) { return *data.stage_; }
  static Dataset make(Stage stage) { return Dataset(std::make_shared<const Stage>(std::move(stage))); }

  /// Returns a cursor that starts at element `first`. It works for indexed and streamed stages.
  Cursor open(Context context, std::int64_t first = 0) const;
  /// Calls `function` for each stage of the pipeline, sources first.
  void visit(const std::function<void(const Stage&)>& function) const;

  /// Resets the counts of skipped samples for a new loop. A cache keeps its count, because it does not read
  /// its source again.
  void forget_skipped() const;

  std::string description;
  std::vector<Dataset> sources = {};
  Extent extent = {};
  // Exactly one of `index` and `stream` is set.
  std::function<Reader(const Context&)> index = {};
  std::function<Cursor(const Context&, std::int64_t first)> stream = {};

  std::optional<WorkerOptions> workers = {};  ///< Set if the stage accepts WorkerOptions.
  std::shared_ptr<Randomness> randomness = {};
  Handling handling = Handling::reads;
  /// Set only in a shuffle stage. It shuffles another data set with the same seed and epoch counter.
  std::function<Dataset(const Dataset&)> shuffles = {};
  bool undoes_shuffles = false;
  bool calls_user_code = false;
  bool repeats = false;
  bool duplicates = false;  ///< Some samples appear twice, although no source is a repeat().
  /// Which elements appear depends on their values, and so on all earlier random draws.
  bool chooses = false;
  std::shared_ptr<std::atomic<std::int64_t>> skipped = {};
  /// Adds details that `description` omits, such as source files.
  std::function<void(Provenance&)> sign = {};
  /// All the samples, if the stage holds them as tensors that no source file identifies.
  std::optional<Batch> rows = {};
  Categories categories = {};
};

Provenance provenance_of(const Dataset& data);

/// Returns a stage's description, including its seed only if the user gave one. Automatic seeds depend on
/// what the program did earlier, so they must not invalidate a cache.
std::string with_seed(std::string_view name, std::optional<std::uint64_t> given);
std::shared_ptr<Randomness> seeded(std::optional<std::uint64_t> seed, bool is_declared = true);
/// Returns the seed and the epoch count of each random stage.
std::vector<std::int64_t> random_state(const Dataset& data);
/// Restores a result of random_state(). Returns false, and changes nothing, if the number of random stages or
/// a seed that the user gave does not match.
bool restore_random_state(const Dataset& data, const std::vector<std::int64_t>& state);
/// Returns the Randomness of every stage that has one, sources first.
std::vector<Randomness*> randomness_of(const Stage& last);
/// Returns the last stage that has drawn a random number so far, or null.
const Stage* random_stage(const Stage& last);
/// Throws a ValueError if `data` is batched. `call` names the caller in the message.
void require_samples(std::string_view call, const Dataset& data);
void require_at_least(std::string_view call, std::string_view what, std::int64_t value, std::int64_t least);

/// Returns the number of samples in a batch. Throws if its tensors disagree.
std::int64_t samples_in(std::string_view call, const Batch& batch);
/// Returns the total extent of the data sets, after checking that they can be combined.
Extent extent_of_all(std::string_view call, const std::vector<Dataset>& sets);

/// Returns a cursor that reads and discards its first `count` elements. It is for stages that cannot map an
/// output position to a position in their source.
Cursor without_first(std::int64_t count, Cursor cursor);

/// Maps a position in a stage to the corresponding position in its source.
using Order = std::function<std::int64_t(std::int64_t)>;
Reader reordered(Reader source, Order order);

/// Returns placeholder tensors shaped like `batch`, but with `samples` rows.
Batch shaped_like(const Batch& batch, std::int64_t samples);
/// Returns placeholders for each batch size that an epoch is known to have, with the usual size first. It
/// reads one batch, but does not start an epoch.
std::vector<Batch> batch_shapes(const Dataset& batches);

/// Returns `data` with its workers forced to keep the order, even if they have `ordered = false`.
Dataset in_order(const Dataset& data);
/// Returns `batches` with the kind of prefetching that suits training steps on `devices`.
Dataset feeding(const Dataset& batches, const std::vector<Device>& devices);

}  // namespace tare::data
