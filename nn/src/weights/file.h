// Writing and reading a model's weights, for weights files and for checkpoints alike.
#pragma once

#include <unordered_map>

#include "table/sharded_table.h"
#include "tensor/tracer.h"
#include "weights/match.h"
#include "weights/reader.h"

namespace tare::nn {

/// Ops run at once, without gradients, and outside the cap: a full device is a good time to save.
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

/// A tensor on its way to a file. Its pieces are fetched one at a time, as they are written.
struct TensorInPieces {
  TensorInfo info;
  std::vector<std::function<Tensor()>> pieces = {};
  bool takes_all_ranks = false;  ///< Each must ask for every piece.
};

/// The tensors of a checkpoint besides the weights, without the prefix "tare." that their names have in it.
struct Extras {
  std::map<std::string, Tensor> tensors;
  std::map<std::string, std::shared_ptr<ShardedTable>> tables;
  /// Optimizer state is too large to hold twice, so it stays in the file until it is copied to its place.
  struct Unread {
    TensorInfo info;
    std::function<void(const Tensor& target, std::int64_t first)> read_into;
  };
  std::map<std::string, TensorInPieces> in_pieces;  ///< Their info has no names.
  std::map<std::string, Unread> unread;
};

/// With `extras` it is a checkpoint, and leaves out the parameters that have no shape yet. Of the ranks that
/// give one path, the first writes.
void write_weights(const Module& model, const std::string& path, const SaveOptions& options,
                   const Extras* extras = nullptr);

/// What this process needs of a matrix in the file, for a table like `like`.
ShardedTable::Source read_table(WeightsReader& file, std::size_t tensor, const ShardedTable& like);

/// All or nothing: the constructor does whatever can fail, which is checking, allocating, and reading every
/// value once. commit() adopts the new tensors, and reads again the values that go over old ones, so that no
/// weight is ever held twice.
class StagedWeights {
 public:
  /// Of a checkpoint it verifies all, and takes only the weights. `file` must outlast it.
  StagedWeights(const Module& model, WeightsReader& file, LoadOptions options);

  /// The tensor that `parameter` has after commit(). Undefined if it has none.
  Tensor destination(const Parameter& parameter) const;
  /// Where parameters go that have no value yet.
  Device device() const { return device_; }
  void commit() const;

 private:
  struct Staged {
    Source source;
    Tensor value;  ///< To be the parameter's own. Undefined if it has one.
  };

  void stage(const Source& source);

  WeightsReader& file_;
  std::unordered_map<const ParameterState*, Staged> staged_;
  std::vector<const Staged*> new_values_;  // In the order of the file.
  std::map<std::shared_ptr<ShardedTable>, ShardedTable::Source> tables_;
  Device device_;
};

}  // namespace tare::nn
