// Data sets to start from, and ways to join them. Each file format has a header of its own.
//
//   auto [files, classes] = data::class_folders("flowers");
//   data::Dataset noise = data::generate([](data::Random& random) { return data::Sample{...}; });
#pragma once

#include <tare/data/dataset.h>
#include <tare/data/vocabulary.h>

namespace tare::data {

/// Text and other bytes travel through a pipeline as uint8 [length].
TARE_API Tensor from_text(std::string_view text);
TARE_API std::string to_text(const Tensor& bytes);

/// The int64 scalars from 0 to `count` - 1.
TARE_API Dataset range(std::int64_t count);

/// Sample i is `get(i, random)`, which is called as map() calls its function.
TARE_API Dataset from_function(std::int64_t size, std::function<Sample(std::int64_t, Random&)> get,
                               const WorkerOptions& options = {});

/// From a class of your own with `size()`, and a `Sample get(std::int64_t) const` that may also take a
/// Random&.
template <class Source>
Dataset from_indexed(Source source, const WorkerOptions& options = {}) {
  const auto shared = std::make_shared<const Source>(std::move(source));
  const auto get = [shared](std::int64_t index, Random& random) -> Sample {
    if constexpr (requires { shared->get(index, random); }) {
      return shared->get(index, random);
    } else {
      return shared->get(index);
    }
  };
  return from_function(static_cast<std::int64_t>(shared->size()), get, options);
}

/// Gives the next sample, or nothing once it has no more.
using Generator = std::function<std::optional<Sample>(Random&)>;

struct Worker {
  int index = 0, count = 1;
};

/// A stream. Each worker builds its generator once for a loop, on its own thread. In order, the workers take
/// turns, and the nth sample gets the same random numbers however many there are. It ends when all have.
TARE_API Dataset generate(std::function<Generator(Worker)> build, const WorkerOptions& options = {});

namespace detail {
TARE_API Dataset generate_from_copies(Generator generator, bool may_have_state, const WorkerOptions& options);
}  // namespace detail

/// Each loop gets a copy of `generator`. Copies of a state would all give the same samples, so with several
/// workers it must not be `mutable` or a std::function: use its Random, or build one for each worker as
/// above.
template <std::convertible_to<Generator> Function>
Dataset generate(Function generator, const WorkerOptions& options = {}) {
  constexpr bool may_have_state =
      !std::is_invocable_v<const Function&, Random&> || requires { generator.target_type(); };
  return detail::generate_from_copies(std::move(generator), may_have_state, options);
}

/// One file or several. A name that no file has is a shell pattern, such as "train-*.csv", and gives its
/// matches in sorted order. If there are none, it is a FileError.
class TARE_API Files {
 public:
  Files(const std::vector<std::string>& names);
  Files(std::initializer_list<std::string> names) : Files(std::vector(names)) {}
  template <std::convertible_to<std::string> Name>
  Files(const Name& name) : Files(std::vector<std::string>{name}) {}

  const std::vector<std::string>& paths() const { return paths_; }

 private:
  std::vector<std::string> paths_;
};

/// The inputs are the paths, as text.
TARE_API Dataset list_files(const Files& files);

struct FolderOptions {
  /// In any case of letters. Other files are left out and counted in the log; hidden ones are passed over.
  std::vector<std::string> extensions = {".jpg", ".jpeg", ".png", ".bmp", ".gif", ".webp"};
  /// The classes of another folder, whose numbers these are to have. A class that it lacks is an error.
  std::optional<Vocabulary> like = {};
};

struct ClassFolders {
  Dataset files;       ///< The inputs are the paths, as text, and the targets int64.
  Vocabulary classes;  ///< The names of the folders, sorted.
};

/// Each folder within `folder` is a class, with all the files below it.
TARE_API ClassFolders class_folders(const std::string& folder, const FolderOptions& options = {});

/// One after another. If all are indexed so is the result, and its shuffle() goes across them.
TARE_API Dataset concatenate(const std::vector<Dataset>& sets);
/// A stream that takes `block` elements from each in turn, until all have ended.
TARE_API Dataset interleave(const std::vector<Dataset>& sets, std::int64_t block = 1);

struct ZipOptions {
  bool shortest = false;  ///< End with the first that ends. Otherwise unequal sizes are an error.
};

/// Side by side, from data sets that have only inputs.
TARE_API Dataset zip(const Dataset& inputs, const Dataset& targets, const ZipOptions& options = {});
TARE_API Dataset zip(const Dataset& inputs, const Dataset& targets, const Dataset& weights,
                     const ZipOptions& options = {});
/// Side by side, as named fields. A tensor without a name gets that of its data set, and others "set.field".
TARE_API Dataset zip(const std::vector<std::pair<std::string, Dataset>>& named,
                     const ZipOptions& options = {});

}  // namespace tare::data
