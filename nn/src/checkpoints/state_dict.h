// Named values that are written to or read from a checkpoint. Each is stored as a tensor.
#pragma once

#include <tare/nn/checkpoints.h>

#include "weights/file.h"

namespace tare::nn {

/// A view of the entries whose names start with a prefix. Reading a missing entry, or one of the wrong type,
/// throws a FileError.
class StateDict {
 public:
  StateDict(Extras& all, const std::string& path) : all_(all), path_(path) {}
  StateDict within(std::string_view part) const;

  void put(const std::string& name, const Tensor& tensor) const;
  void put(const std::string& name, std::string_view words) const;
  void put(const std::string& name, const std::vector<std::int64_t>& integers) const;
  void put(const std::string& name, const std::vector<double>& numbers) const;
  void put(const Notes& notes) const;
  void put(const std::string& name, const std::shared_ptr<ShardedTable>& table) const {
    all_.tables[prefix_ + name] = table;
  }

  void put(const std::string& name, TensorInPieces tensor) const {
    all_.in_pieces[prefix_ + name] = std::move(tensor);
  }

  bool has(const std::string& name) const {
    return all_.tensors.contains(prefix_ + name) || all_.tables.contains(prefix_ + name) ||
           all_.unread.contains(prefix_ + name);
  }
  std::shared_ptr<ShardedTable> table(const std::string& name) const;
  Tensor tensor(const std::string& name) const;
  Tensor tensor(const std::string& name, DType dtype, const Shape& shape) const;
  /// Returns optimizer state that is still in the file. It must have the shape of `parameter`.
  const Extras::Unread& unread(const std::string& name, const Tensor& parameter) const;
  std::string words(const std::string& name) const;
  /// Returns a list whose length must be a multiple of `group`, with at least `least` such groups.
  std::vector<std::int64_t> integers(const std::string& name, std::int64_t group,
                                     std::int64_t least = 1) const;
  std::vector<double> numbers(const std::string& name, std::int64_t group, std::int64_t least = 1) const;
  Notes notes() const;
  /// Returns the entries' names, without the prefix.
  std::vector<std::string> names() const;

  const std::string& path() const { return path_; }
  [[noreturn]] void refuse(const std::string& name) const;

 private:
  Tensor list(const std::string& name, DType dtype, std::int64_t group, std::int64_t least) const;

  Extras& all_;
  const std::string& path_;
  std::string prefix_;
};

}  // namespace tare::nn
