// Finds and reads the four files of an MNIST-style data set.
#include <sys/stat.h>
#include <tare/data/mnist.h>
#include <tare/ops/math.h>
#include <tare/ops/view.h>

#include "base/fail.h"
#include "pipeline/records.h"

namespace tare::data {
namespace {

bool exists_as(const std::string& path, mode_t type) {
  struct stat status = {};
  return stat(path.c_str(), &status) == 0 && (status.st_mode & S_IFMT) == type;
}

/// Finds one of MNIST's files. Besides the standard name, it tries the name stored inside the original gzip
/// files, and a folder of the same name, because some unpacking tools produce those.
std::string find_file(const std::string& folder, std::string_view stem, int rank) {
  for (const char* pattern :
       {"{0}/{1}-idx{2}-ubyte", "{0}/{1}-idx{2}-ubyte.gz", "{0}/{1}.idx{2}-ubyte",
        "{0}/{1}-idx{2}-ubyte/{1}-idx{2}-ubyte", "{0}/{1}-idx{2}-ubyte/{1}.idx{2}-ubyte"}) {
    if (std::string path = text(pattern, folder, stem, rank); exists_as(path, S_IFREG)) return path;
  }
  fail<FileError>("{}: found no file {}-idx{}-ubyte there, with or without .gz", folder, stem, rank);
}

Dataset read_split(const std::string& folder, std::string_view split) {
  const std::string images_path = find_file(folder, text("{}-images", split), 3);
  const std::string labels_path = find_file(folder, text("{}-labels", split), 1);
  const Tensor images = read_idx(images_path);
  const Tensor labels = read_idx(labels_path);
  if (images.rank() != 3 || images.dtype() != uint8) {
    fail<FileError>("{}: it holds {} {}, expected uint8 [samples, height, width]", images_path,
                    images.dtype(), images.shape());
  }
  if (labels.shape() != Shape{images.shape()[0]} || is_floating(labels.dtype())) {
    fail<FileError>("{}: it holds {} {}, expected one integer for each of the {} images", labels_path,
                    labels.dtype(), labels.shape(), images.shape()[0]);
  }
  return converted(
      file_source(images_path, "MNIST", {expand_dims(images, -1), labels}),
      [](const Batch& raw) { return Batch{Tensor(raw.inputs) / 255, Tensor(raw.targets).to(int64)}; });
}

}  // namespace

Splits mnist(const std::string& folder) {
  if (!exists_as(folder, S_IFDIR))
    fail<FileError>("{}: there is no such folder; expected one with MNIST's four files", folder);
  return {read_split(folder, "train"), read_split(folder, "t10k")};
}

}  // namespace tare::data
