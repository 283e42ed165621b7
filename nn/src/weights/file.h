// Writing and reading a model's weights, for weights files and for checkpoints alike.
#pragma once

#include <unordered_map>

#include "table/sharded_table.h"
#include "tensor/tracer.h"
#include "weights/match.h"
#include "weights/reader.h"

namespace tare::nn {

/// While this exists, ops run eagerly, without gradients and outside the memory cap, so that saving works
/// even when the device is full.
class FileWork {
 public:
  /// `what` is for the warning if a step is being traced.
  explicit FileWork(std::string_view what) : eager_(this_thread.mode, eager_after_tracing(what)) {}

 private:
  static Mode eager_after_tracing(std::string_view what);

  Scoped<Mode> eager_;
  Scoped<bool> no_grad_{this_thread.grad, false};
  OwnerScope owner_{memory::Kind::data};
};

/// A tensor to be written to a file. Its pieces are fetched one at a time, as they are written.
struct TensorInPieces {
  TensorInfo info;
  std::vector<std::function<Tensor()>> pieces = {};
  bool takes_all_ranks = false;  ///< Every rank must fetch every piece.
};

/// A checkpoint's tensors other than the weights. In the file, their names have the prefix "tare.".
struct Extras {
  std::map<std::string, Tensor> tensors;
  std::map<std::string, std::shared_ptr<ShardedTable>> tables;
  /// Optimizer state is too large to hold twice, so it stays in the file until it is copied to its place.
  struct Unread {
    TensorInfo info;
    std::function<void(const Tensor& target, std::int64_t first)> read_into;
  };
  std::map<std::string, TensorInPieces> in_pieces;  ///< The name in each `info` is empty.
  std::map<std::string, Unread> unread;
};

/// Writes a weights file. With `extras` it writes a checkpoint, which leaves out parameters that have no
/// shape yet. If several ranks pass the same path, the first of them writes.
void write_weights(const Module& model, const std::string& path, const SaveOptions& options,
                   const Extras* extras = nullptr);

/// Reads the rows of a matrix that this process needs for a table that is sharded like `like`.
ShardedTable::Source read_table(WeightsReader& file, std::size_t tensor, const ShardedTable& like);

/// Loads weights in two phases, so that a failure changes nothing. The constructor does everything that can
/// fail: checking, allocating, and reading every value once. commit() installs the new tensors, and reads
/// again the values that overwrite existing tensors, so that no weight is ever held twice.
class StagedWeights {
 public:
  /// For a checkpoint, this verifies every tensor but stages only the weights. `file` must outlive this
  /// object.
  StagedWeights(const Module& model, WeightsReader& file, LoadOptions options);

  /// Returns the tensor that `parameter` will have after commit(), or an undefined tensor if it will have
  /// none.
  Tensor destination(const Parameter& parameter) const;
  /// Returns the device for parameters that have no value yet.
  Device device() const { return device_; }
  void commit() const;

 private:
  struct Staged {
    Source source;
    Tensor value;  ///< The parameter's new tensor. Undefined if its existing one is overwritten.
  };

  void stage(const Source& source);

  WeightsReader& file_;
  std::unordered_map<const ParameterState*, Staged> staged_;
  std::vector<const Staged*> new_values_;  // In the order of the file.
  std::map<std::shared_ptr<ShardedTable>, ShardedTable::Source> tables_;
  Device device_;
};

}  // namespace tare::nn
