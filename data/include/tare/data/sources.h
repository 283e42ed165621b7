// The data sets that a pipeline starts from, and functions that combine data sets. Each file format has its
// own header.
//
//   auto [files, classes] = data::class_folders("flowers");
//   data::Dataset noise = data::generate([](data::Random& random) { return data::Sample{...}; });
#pragma once

#include <tare/data/dataset.h>
#include <tare/data/vocabulary.h>

namespace tare::data {

/// Converts a string to a uint8 `[length]` tensor, which is how a pipeline carries text and other bytes.
TARE_API Tensor from_text(std::string_view text);
/// Converts a uint8 `[length]` tensor back to a string.
TARE_API std::string to_text(const Tensor& bytes);

/// Returns an indexed data set of the int64 scalars from 0 to `count - 1`.
TARE_API Dataset range(std::int64_t count);

/// Returns an indexed data set whose sample `i` is `get(i, random)`. Threads and random numbers work as in
/// Dataset::map().
TARE_API Dataset from_function(std::int64_t size, std::function<Sample(std::int64_t, Random&)> get,
                               const WorkerOptions& options = {});

/// Returns an indexed data set that reads from an object of your own, like a map-style data set in PyTorch.
/// The object needs the const methods `size()` and either `Sample get(std::int64_t)` or `Sample
/// get(std::int64_t, Random&)`.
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

/// A function that returns the next sample, or `std::nullopt` when it has no more.
using Generator = std::function<std::optional<Sample>(Random&)>;

/// Tells generate()'s `build` function which worker it runs on: number `index` of `count` workers.
struct Worker {
  int index = 0, count = 1;
};

/// Returns a stream of generated samples. In each loop over the data set, every worker calls `build` once, on
/// its own thread, to get its own generator. The stream ends when all the generators have ended.
///
/// If WorkerOptions::ordered is true, the workers' samples alternate, and the nth sample receives the same
/// random numbers for any number of workers.
TARE_API Dataset generate(std::function<Generator(Worker)> build, const WorkerOptions& options = {});

namespace detail {
TARE_API Dataset generate_from_copies(Generator generator, bool may_have_state, const WorkerOptions& options);
}  // namespace detail

/// Returns a stream of the samples that `generator` produces. Each loop starts with a fresh copy of it.
///
/// Copies of a stateful generator would all produce the same samples. With several workers, a `mutable`
/// lambda or a `std::function` therefore throws a ValueError. Draw from the Random that the generator
/// receives, or use the overload that builds one generator per worker.
template <std::convertible_to<Generator> Function>
Dataset generate(Function generator, const WorkerOptions& options = {}) {
  constexpr bool may_have_state =
      !std::is_invocable_v<const Function&, Random&> || requires { generator.target_type(); };
  return detail::generate_from_copies(std::move(generator), may_have_state, options);
}

/// A list of files, which converts implicitly from one name or several. A name that is not an existing file
/// is treated as a shell pattern, such as `train-*.csv`, and expands to its matches in sorted order. A name
/// that matches nothing throws a FileError.
class TARE_API Files {
 public:
  Files(const std::vector<std::string>& names);
  Files(std::initializer_list<std::string> names) : Files(std::vector(names)) {}
  template <std::convertible_to<std::string> Name>
  Files(const Name& name) : Files(std::vector<std::string>{name}) {}

  /// Returns the paths, with patterns expanded.
  const std::vector<std::string>& paths() const { return paths_; }

 private:
  std::vector<std::string> paths_;
};

/// Returns an indexed data set whose inputs are the paths of the files. Read a path with to_text().
TARE_API Dataset list_files(const Files& files);

/// Options for class_folders().
struct FolderOptions {
  /// The file extensions to include, ignoring case. Other files are left out, and a warning counts them.
  /// Hidden files are left out silently.
  std::vector<std::string> extensions = {".jpg", ".jpeg", ".png", ".bmp", ".gif", ".webp"};
  /// The classes of another folder, such as the training folder, so that both get the same class ids. A class
  /// that is not in this vocabulary throws a FileError, unless the vocabulary has an unknown id.
  ///
  /// Trainer and concatenate() reject data sets that give the same class different ids.
  std::optional<Vocabulary> like = {};
};

/// The result of class_folders().
struct ClassFolders {
  /// An indexed data set whose inputs are the paths, as text, and whose targets are int64 class ids.
  Dataset files;
  /// The class names: the sorted names of the subfolders, or FolderOptions::like if that was given.
  Vocabulary classes;
};

/// Lists a folder that has one subfolder per class, like torchvision's `ImageFolder`. Each subfolder is
/// searched recursively. The files are not opened, so decode them in Dataset::map().
TARE_API ClassFolders class_folders(const std::string& folder, const FolderOptions& options = {});

/// Joins data sets end to end. If all of them are indexed, the result is indexed too, and shuffling it mixes
/// samples across all of them. Throws a ValueError if two of the data sets give the same class different ids.
TARE_API Dataset concatenate(const std::vector<Dataset>& sets);
/// Returns a stream that reads `block` elements from each data set in turn, until all of them have ended.
TARE_API Dataset interleave(const std::vector<Dataset>& sets, std::int64_t block = 1);

/// Options for zip().
struct ZipOptions {
  /// Stop when the shortest data set ends. If false, data sets of different lengths throw a ValueError.
  bool shortest = false;
};

/// Pairs the elements of two data sets as inputs and targets. Both data sets must have only inputs, and must
/// not be shuffled differently. The result is indexed if both are indexed.
TARE_API Dataset zip(const Dataset& inputs, const Dataset& targets, const ZipOptions& options = {});
/// Combines the elements of three data sets as inputs, targets and weights. All three must have only inputs,
/// and must not be shuffled differently.
TARE_API Dataset zip(const Dataset& inputs, const Dataset& targets, const Dataset& weights,
                     const ZipOptions& options = {});
/// Combines the elements of named data sets into one element with named fields. An unnamed tensor gets the
/// name of its data set, and a named field becomes `set.field`.
TARE_API Dataset zip(const std::vector<std::pair<std::string, Dataset>>& named,
                     const ZipOptions& options = {});

}  // namespace tare::data
