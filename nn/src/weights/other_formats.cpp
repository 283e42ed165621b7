#include "weights/other_formats.h"

#include "base/environment.h"
#include "base/fail.h"

namespace tare::nn {

void refuse_other_formats(const std::string& path, std::string_view start) {
  if (start.starts_with("version https://git-lfs"))
    fail<FileError>("{}: this is a Git LFS pointer, not the weights; fetch them with `git lfs pull`", path);

  const auto refuse = [&](std::string_view format, std::string_view way) {
    fail<FileError>("{}: this is {}, expected safetensors; convert it in Python with {}", path, format, way);
  };
  const auto from_arrays = [](std::string_view arrays) {
    return text(
        "safetensors.numpy.save_file({}, new_path), with the names and the order of axes that your Tare "
        "model has",
        arrays);
  };
  const auto has = [&](std::string_view part) { return start.find(part) != std::string_view::npos; };
  const std::string name = lower_case(path);
  const bool is_zip = start.starts_with("PK\3\4");
  const std::string from_keras = from_arrays("{w.path: w.numpy() for w in model.weights}");

  if (start.starts_with("\x89HDF"))
    refuse("an HDF5 file, as Keras writes with the extension .h5", from_keras);
  if (is_zip &&
      (name.ends_with(".keras") || has("metadata.json") || has("config.json") || has("model.weights.h5")))
    refuse("a Keras model (.keras)", from_keras);
  if (is_zip && has(".npy")) refuse("NumPy's NPZ", from_arrays("dict(np.load(path))"));
  if (is_zip || (start.size() > 2 && start[0] == '\x80' && start[1] >= 2 && start[1] <= 5)) {
    refuse("a zip or pickle file, as torch.save writes",
           "safetensors.torch.save_file(torch.load(path, weights_only=True), new_path)");
  }
  if (start.starts_with("GGUF"))
    refuse("a GGUF file, as llama.cpp reads",
           "transformers, which loads it with gguf_file and saves safetensors");
  if (start.size() >= 8 && start.substr(4, 4) == "TFL3")
    refuse("a TensorFlow Lite model", "the Keras model that it was made from: " + from_keras);
  // A protobuf message has no signature. ONNX's starts with its version, and then its producer or its graph.
  if (name.ends_with(".onnx") || (start.size() > 2 && start[0] == '\x08' && start[1] > 0 && start[1] < 32 &&
                                  (start[2] == '\x12' || start[2] == '\x3A'))) {
    fail<FileError>("{}: this is an ONNX model, expected safetensors; onnx::load reads it, with its graph",
                    path);
  }
}

}  // namespace tare::nn
