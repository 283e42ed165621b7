// Writing and reading a model's weights, for weights files and for checkpoints alike.
#pragma once

#include <unordered_map>

#include "dispatch/mode.h"
#include "replica/sharded_table.h"
#include "weights/match.h"

namespace tare::nn {

/// Ops run at once, without gradients, and outside the cap: a full device is a good time to save.
class FileWork {
 public:
  /// `what` is for the error if a step is being recorded.
  explicit FileWork(std::string_view what) : eager_(current_mode(), eager_unless_recording(what)) {}

 private:
  static Mode eager_unless_recording(std::string_view what);

  Scoped<Mode> eager_;
  Scoped<bool> no_grad_{grad_enabled(), false};
  OwnerScope owner_{memory::Kind::data};
};

/// The tensors of a checkpoint besides the weights, without the prefix "tare." that their names have in it.
struct Extras {
  std::map<std::string, Tensor> tensors;
  std::map<std::string, std::shared_ptr<ShardedTable>> tables;
};

/// With `extras` it is a checkpoint, and leaves out the parameters that have no shape yet. Of the ranks that
/// give one path, the first writes.
void write_weights(const Module& model, const std::string& path, const SaveOptions& options,
                   const Extras* extras = nullptr);

/// Dense and on the host.
Tensor read_tensor(const SourceFile& file, const TensorInfo& tensor, std::uint64_t offset);

/// What this process needs of a matrix in the file, for a table like `like`.
ShardedTable::Source read_table(const SourceFile& file, const TensorInfo& tensor, std::uint64_t offset,
                                const ShardedTable& like);

/// All or nothing: the constructor does whatever can fail, which is checking, reading, converting and
/// allocating. What is left for commit() is to adopt new tensors, and to copy dense values over old ones.
class StagedWeights {
 public:
  /// Of a checkpoint it verifies all, and takes only the weights.
  StagedWeights(const Module& model, const SourceFile& file, Header header, LoadOptions options);

  /// The tensor that `parameter` has after commit(). Undefined if it has none.
  Tensor destination(const Parameter& parameter) const;
  /// Where parameters go that have no value yet.
  Device device() const { return device_; }
  void commit() const;

 private:
  struct Staged {
    Parameter parameter;
    Tensor value;
    bool is_new;  ///< `value` is to be the parameter's own. Otherwise it waits on the host.
    std::string name_in_file;
  };

  std::unordered_map<const ParameterState*, Staged> staged_;
  std::map<std::shared_ptr<ShardedTable>, ShardedTable::Source> tables_;
  Device device_;
};

}  // namespace tare::nn
