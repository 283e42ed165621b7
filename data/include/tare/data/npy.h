// Reads and writes NumPy files. An NPY file holds one array, and an NPZ file holds several named arrays. See
// docs/reference/array-files.md.
//
//   Tensor x = data::read_npy("x.npy");
//   data::write_npz("results.npz", {{"predicted", y}, {"labels", labels}});
//   auto train = data::from_npz("shard-*.npz", {.inputs = {"x"}, .targets = {"y"}}).shuffle().batch(128);
//
// When a file is read, int8, int16 and uint16 become int32, and uint32 and uint64 become int64. A file that
// cannot be read throws a FileError.
#pragma once

#include <tare/data/sources.h>

namespace tare::data {

/// Limits that stop a small compressed NPZ file from exhausting memory.
struct NpzLimits {
  /// The largest total size, after decompression, of the compressed arrays that are read from one file.
  Bytes inflated = 16_GiB;
};

/// Reads an NPY file into a host tensor. For a file that does not fit in memory, use from_npy().
TARE_API Tensor read_npy(const std::string& path);
/// Reads all the arrays of an NPZ file, in the file's order, and verifies their checksums. Members that are
/// not named `*.npy` are left out, with a warning.
TARE_API Fields read_npz(const std::string& path, const NpzLimits& limits = {});
/// Reads the array called `name` from an NPZ file, and verifies its checksum.
TARE_API Tensor read_npz(const std::string& path, const std::string& name, const NpzLimits& limits = {});

/// Decodes an NPY file that is already in memory. The tensor is a copy, so `bytes` need not outlive it.
TARE_API Tensor decode_npy(std::span<const std::byte> bytes);
/// Decodes an NPZ file that is already in memory. The tensors are copies, so `bytes` need not outlive them.
TARE_API Fields decode_npz(std::span<const std::byte> bytes, const NpzLimits& limits = {});

/// Options for write_npz().
struct NpzWriteOptions {
  /// Compress the arrays. The file is smaller, but from_npz() cannot memory-map it.
  bool compress = false;
};

/// Writes a tensor from any device, with any strides, to an NPY file. An existing file is replaced
/// atomically. NumPy has no bfloat16, so that type is written as float32.
TARE_API void write_npy(const std::string& path, const Tensor& x);
/// Writes named tensors to an NPZ file, each in the way that write_npy() would. An unnamed tensor is stored
/// as "arr_0". Uncompressed arrays are aligned to 64 bytes.
TARE_API void write_npz(const std::string& path, const Fields& arrays, const NpzWriteOptions& options = {});

/// Returns an indexed data set of the rows of all the files. The rows must agree in type and shape.
///
/// The files are memory-mapped and rows are converted as they are read, so the files may be larger than
/// memory. If a file is later modified in place, the next read from it throws a FileError.
TARE_API Dataset from_npy(const Files& inputs);
/// Returns an indexed data set of memory-mapped inputs and targets. If there are as many target files as
/// input files, each pair must have the same number of rows. Otherwise only the totals must be equal.
TARE_API Dataset from_npy(const Files& inputs, const Files& targets);

/// Chooses the arrays that from_npz() reads. Each array becomes a field with the same name.
struct NpzOptions {
  /// If empty, the inputs are all the arrays of the first file that are not targets or weights.
  std::vector<std::string> inputs = {};
  std::vector<std::string> targets = {};
  std::vector<std::string> weights = {};
  NpzLimits limits = {};
};

/// Returns an indexed data set of the rows of the arrays in NPZ files. Uncompressed arrays are memory-mapped
/// as in from_npy(), and compressed arrays are decompressed into memory immediately. Every chosen array is
/// read once, to verify its checksum.
TARE_API Dataset from_npz(const Files& files, const NpzOptions& options = {});

}  // namespace tare::data
