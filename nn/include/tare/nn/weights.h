// Saves and loads a model's parameters and buffers as a safetensors file, with optional metadata and
// vocabularies. The model's structure is not in the file; it stays in your code.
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

/// The convention that a file follows for the names of its tensors and the order of their axes.
///
/// With `pytorch`, save() writes what `load_state_dict(strict=True)` accepts, and load() reads a
/// `state_dict()` that was stored as safetensors. That layout differs from Tare's as follows:
///
/// - Convolution filters are `[out, in, kernel...]` instead of `[out, kernel..., in]`.
/// - BatchNorm also has `num_batches_tracked`, which Tare writes as 0 and ignores when loading.
/// - MultiHeadAttention's `query`, `key` and `value` weights become `in_proj_weight` if their shapes are
///   equal, and otherwise `q_proj_weight` and so on. Their biases become `in_proj_bias`, and the output
///   projection becomes `out_proj.weight` and `out_proj.bias`.
/// - A tied weight is stored under each of its names. load() refuses copies that differ.
/// - After a Flatten of convolutional features, the columns of a Dense and the weights of norms and PReLU are
///   in channels-first order.
///
/// Exchanging weights with PyTorch has these limits:
///
/// - The file does not hold the layers' options, so give both models the same padding and `epsilon`. Norm
///   layers default to 1e-3 in Tare and 1e-5 in PyTorch, so load() refuses PyTorch weights for a norm layer
///   whose `epsilon` you have not set.
/// - Tare can reorder flattened features only if the convolution, the Flatten and the Dense are in one
///   Sequential or in nested ones. It assumes that layers which are plain functions keep the channels. If a
///   module of your own lies in between, the Dense is refused.
/// - If you flatten convolutional features yourself, with flatten() or reshape(), a Dense with PyTorch
///   weights throws on its first call. Write `flatten(transpose(x, {0, 3, 1, 2}), 1)`, which is PyTorch's
///   order. Do the same for an image that is flattened before any convolution, a case that Tare cannot
///   detect.
enum class Layout : std::uint8_t {
  tare,     ///< The names and shapes of Module::parameters() and Module::buffers().
  pytorch,  ///< The names and shapes in the `state_dict()` of the same model in PyTorch.
};

/// Options for save(). All text must be UTF-8.
struct SaveOptions {
  /// Your own text to store in the file. Keys that start with "tare." are reserved.
  std::map<std::string, std::string> metadata = {};
  std::map<std::string, data::Vocabulary> vocabularies = {};  ///< Vocabularies to store, by name.
  Layout layout = Layout::tare;
  /// Maps name prefixes in the model to prefixes in the file, by the rules of LoadOptions::rename. For
  /// example, `{.rename = {{"head", ""}}, .skip = {"body.*"}}` saves only the head, as a model of its own.
  std::map<std::string, std::string> rename = {};
  /// Shell patterns for the tensors to leave out, matched against their names in the model.
  std::vector<std::string> skip = {};
  /// Shell patterns for the matrices to store as `[in, out]`, matched against their names in the model.
  std::vector<std::string> transpose = {};
};

/// Options for load() and differences().
struct LoadOptions {
  /// The dotted name of the layer to load into, such as "encoder.0". The model's names in the other options
  /// are then relative to that layer.
  std::string submodule = {};
  /// Maps name prefixes in the file to prefixes in the model, as in `{{"module", ""}}`. A prefix is empty or
  /// consists of whole parts of a dotted name. The longest matching prefix applies.
  std::map<std::string, std::string> rename = {};
  /// Shell patterns, such as `"head.*"`. Matching tensors in the file are ignored, and matching tensors in
  /// the model are left unchanged.
  std::vector<std::string> skip = {};
  /// The layout of a file that does not state its own. Files from save() state their layout, and the metadata
  /// `"format": "pt"` means PyTorch's. For any other file, load() requires this option if the two layouts
  /// would give different values.
  std::optional<Layout> layout = {};
  /// The device for parameters that have no value yet. The default is the device of the model's other
  /// parameters, or else default_device().
  std::optional<Device> device = {};
  /// Shell patterns for the matrices that the file stores as `[in, out]`, as GPT-2 and Keras do. They are
  /// matched against the names in the model.
  std::vector<std::string> transpose = {};
  bool allow_missing = false;  ///< Leaves tensors that the file lacks unchanged, instead of throwing.
};

/// Describes one tensor in a weights file.
struct TensorInfo {
  std::string name = {};
  DType dtype = float32;  ///< The type that Tare reads the tensor as, or uint8 if it cannot be loaded.
  Shape shape = {};
  std::string stored_type = {};  ///< The type's name in the file, such as "F32", "I8" or "F8_E4M3".
};

/// Describes the contents of a weights file, as inspect() and load() return it.
struct WeightsInfo {
  std::map<std::string, std::string> metadata = {};
  std::map<std::string, data::Vocabulary> vocabularies = {};
  /// The tensors, with the names, shapes and order that they have in the file.
  std::vector<TensorInfo> tensors = {};
  /// A checksum of the tensor data that load() read, for telling one set of weights from another. inspect()
  /// does not set it.
  std::uint64_t digest = 0;
};

/// Saves the model's parameters and buffers to a safetensors file with checksums. Every parameter must know
/// its shape, so call the model or its summary() first.
///
/// The tensors are written one at a time, outside the memory cap, to a temporary file that then replaces
/// `path` atomically. After an error, the old file is unchanged. If the process is killed while saving, the
/// next write to that folder removes the temporary file. If several ranks save to the same path, the first of
/// them writes the file.
TARE_API void save(const Module& model, const std::string& path, const SaveOptions& options = {});

/// Loads parameters and buffers from a safetensors file or a checkpoint, and returns a description of the
/// file. For a model that is split over several files, pass the path of its `.index.json`. A Keras, HDF5,
/// GGUF or pickle file throws an error that says how to convert it.
///
/// The model does not need to have run, and no initialiser runs. Existing values are overwritten in place, so
/// compiled steps stay valid. The file is read in small pieces, first to verify it and then to overwrite the
/// values, so no weight is held twice. A tied weight or a shared layer loads from any of its names.
///
/// Floating-point types are converted to the parameter's type, with one exception. If a float32 Dense or
/// Embedding gets its first weight from a bfloat16 or float16 file, the weight stays in 16 bits. The layer
/// gives the same results in half the memory, and save() and checkpoints write the weight in 16 bits. The
/// weight becomes float32 permanently as soon as it could change: when you call Parameter::value(), or,
/// unless it is frozen, in fit() or in a forward pass outside NoGrad.
///
/// After any failure, including OutOfMemory, the model is unchanged. A damaged file throws a FileError. A
/// file that does not match the model throws a ValueError that lists every missing, unexpected and mismatched
/// tensor.
TARE_API WeightsInfo load(const Module& model, const std::string& path, const LoadOptions& options = {});

/// Returns the names of the parameters and buffers whose values load() would change.
TARE_API std::vector<std::string> differences(const Module& model, const std::string& path,
                                              const LoadOptions& options = {});

/// Reads the named tensors from a file without a model, or all tensors if `names` is empty. They are returned
/// on the host, in the types that inspect() reports.
TARE_API Fields read_tensors(const std::string& path, const std::vector<std::string>& names = {});

/// Returns a file's metadata, vocabularies and list of tensors. It reads only the file's header.
TARE_API WeightsInfo inspect(const std::string& path);

/// Lets you plan the memory of a model before loading its weights. Trainer::plan() then counts the weights as
/// if they had been loaded from a file of the type `stored`. Until you do load weights, running the model
/// throws a ValueError.
TARE_API void assume_weights(const Module& model, DType stored);

}  // namespace tare::nn
