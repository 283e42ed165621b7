// NumPy's files: NPY holds one array, and NPZ several by name. See docs/reference/array-files.md.
//
//   Tensor x = data::read_npy("x.npy");
//   data::write_npz("results.npz", {{"predicted", y}, {"labels", labels}});
//   auto train = data::from_npz("shard-*.npz", {.inputs = {"x"}, .targets = {"y"}}).shuffle().batch(128);
//
// int8, int16 and uint16 become int32; uint32 and uint64 become int64.
#pragma once

#include <tare/data/sources.h>

namespace tare::data {

struct NpzLimits {
  Bytes inflated = 16_GiB;  ///< The most that the compressed arrays read from one file may inflate to.
};

/// A copy on the host. For a file that is too large for that, see from_npy().
TARE_API Tensor read_npy(const std::string& path);
/// All its arrays, in the file's order. Their checksums are verified.
TARE_API Fields read_npz(const std::string& path, const NpzLimits& limits = {});
TARE_API Tensor read_npz(const std::string& path, const std::string& name, const NpzLimits& limits = {});

/// The same from a file's bytes, which are copied.
TARE_API Tensor decode_npy(std::span<const std::byte> bytes);
TARE_API Fields decode_npz(std::span<const std::byte> bytes, const NpzLimits& limits = {});

struct NpzWriteOptions {
  bool compress = false;  ///< The file is smaller, but cannot be mapped.
};

/// From any device. Replaces the file at once or not at all. NumPy has no bfloat16, which becomes float32.
TARE_API void write_npy(const std::string& path, const Tensor& x);
/// A tensor without a name is "arr_0".
TARE_API void write_npz(const std::string& path, const Fields& arrays, const NpzWriteOptions& options = {});

/// An indexed data set of the rows of all the files. They stay mapped, and rows are converted as they are
/// read, so together they may be larger than memory. Reading a file that has since been changed is a
/// FileError.
TARE_API Dataset from_npy(const Files& inputs);
TARE_API Dataset from_npy(const Files& inputs, const Files& targets);

/// The names of arrays, which their fields keep.
struct NpzOptions {
  std::vector<std::string> inputs = {};  ///< If empty, all the others of the first file.
  std::vector<std::string> targets = {};
  std::vector<std::string> weights = {};
  NpzLimits limits = {};
};

/// As from_npy(), except that compressed arrays are read into memory now. It reads all arrays once, for their
/// checksums.
TARE_API Dataset from_npz(const Files& files, const NpzOptions& options = {});

}  // namespace tare::data
