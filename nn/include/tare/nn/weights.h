// A model's parameters and buffers in a safetensors file, with what a program needs to use them.
//
//   nn::save(model, "tagger.safetensors", {.vocabularies = {{"words", words}}});
//
//   const nn::WeightsInfo info = nn::inspect("tagger.safetensors");
//   Tagger tagger(info.vocabularies.at("words").size());
//   nn::load(tagger, "tagger.safetensors");
//
//   nn::load(model, "resnet.safetensors", {.skip = {"fc.*"}, .layout = nn::Layout::pytorch});
#pragma once

#include <tare/data/vocabulary.h>
#include <tare/nn/module.h>

#include <map>

namespace tare::nn {

/// The names of a file's tensors, and the order of their axes.
enum class Layout : std::uint8_t {
  tare,     ///< As in parameters() and buffers().
  pytorch,  ///< As in the state_dict() of the same model in PyTorch.
};

/// All text must be UTF-8.
struct SaveOptions {
  std::map<std::string, std::string> metadata = {};  ///< Keys that start with "tare." are reserved.
  std::map<std::string, data::Vocabulary> vocabularies = {};
  Layout layout = Layout::tare;
  /// As in LoadOptions, but from a prefix in the model to one in the file.
  std::map<std::string, std::string> rename = {};
  std::vector<std::string> skip = {};       ///< Shell patterns for the model's names of what to leave out.
  std::vector<std::string> transpose = {};  ///< As in LoadOptions.
};

struct LoadOptions {
  std::string submodule = {};  ///< The dotted name of the layer to load into. Model names below start there.
  /// From a prefix in the file to one in the model. A prefix is whole parts of a dotted name, or empty, and
  /// the longest that fits applies.
  std::map<std::string, std::string> rename = {};
  /// Shell patterns, such as "head.*", for tensors of the file to ignore and those of the model to leave
  /// alone.
  std::vector<std::string> skip = {};
  std::optional<Layout> layout = {};  ///< For a file that does not state its own. Those from save() do.
  /// For parameters that have no value yet. If absent: where the others are, or else default_device().
  std::optional<Device> device = {};
  /// Shell patterns for the model's names of matrices that the file has as [in, out], as GPT-2 and Keras do.
  std::vector<std::string> transpose = {};
  bool allow_missing = false;  ///< What the file lacks stays as it is, rather than being an error.
};

struct TensorInfo {
  std::string name = {};
  DType dtype = float32;  ///< What it is read as. That is uint8 for a type that cannot be loaded.
  Shape shape = {};
  std::string stored_type = {};  ///< The file's own name for its type, such as "F32", "I8" or "F8_E4M3".
};

struct WeightsInfo {
  std::map<std::string, std::string> metadata = {};
  std::map<std::string, data::Vocabulary> vocabularies = {};
  std::vector<TensorInfo> tensors = {};  ///< As the file has them, and in its order.
  std::uint64_t digest = 0;  ///< From load(), of the bytes that it read. It tells other weights from these.
};

/// Replaces the file at once or not at all. Every parameter must know its shape, as after one call of the
/// model or of its summary().
TARE_API void save(const Module& model, const std::string& path, const SaveOptions& options = {});

/// `path` may also be the `.index.json` of a model in several files.
///
/// The model need not have run. Values that exist are overwritten in place, and floating-point types are
/// converted, but the 16-bit weights of a Dense or an Embedding are widened only once they are trained or
/// their value() is asked for. After any failure the model is as it was: a damaged file is a FileError, and
/// one that does not fit the model is a ValueError that lists every difference.
TARE_API WeightsInfo load(const Module& model, const std::string& path, const LoadOptions& options = {});

/// The names of the parameters and buffers that load() would change.
TARE_API std::vector<std::string> differences(const Module& model, const std::string& path,
                                              const LoadOptions& options = {});

/// The tensors with these names, or else all, on the host and in the types that inspect() gives.
TARE_API Fields read_tensors(const std::string& path, const std::vector<std::string>& names = {});

/// Reads only the header.
TARE_API WeightsInfo inspect(const std::string& path);

/// For a model without weights: plans count them as if a file of this type had been loaded. Until one is,
/// running the model is a ValueError.
TARE_API void assume_weights(const Module& model, DType stored);

}  // namespace tare::nn
