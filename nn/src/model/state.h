// The shared state behind Module and Parameter handles, and the internal functions that work on it.
#pragma once

#include <tare/nn/layers.h>

#include <atomic>
#include <map>
#include <mutex>
#include <optional>
#include <unordered_set>

#include "base/owner.h"
#include "model/carried_state.h"
#include "model/context.h"
#include "table/sharded_table.h"
#include "tensor/impl.h"

namespace tare::nn {

struct Adapter;

// Note [Narrow weights]
//
// A float32 matrix that is loaded from a 16-bit file keeps the file's type, and its layer converts the
// elements as it reads them. This is exact, and halves memory use and traffic. The first use that could write
// to the matrix (value(), or a forward pass that needs its gradient) replaces it with float32 permanently.
// The same holds for a quantized matrix; see Note [8-bit weights].
struct ParameterState {
  ParameterState(std::string name, Initializer initializer, const ParameterOptions& options, bool is_buffer,
                 const std::shared_ptr<ModuleState>& module);

  static Parameter handle(std::shared_ptr<ParameterState> state) { return Parameter(std::move(state)); }
  static ParameterState& of(const Parameter& parameter) { return *parameter.state_; }

  std::string name;
  Initializer initializer;
  ParameterOptions options;
  bool is_buffer;
  std::uint64_t seed;
  std::weak_ptr<ModuleState> module;
  std::shared_ptr<ShardedTable> table;  ///< Set instead of `value` if the rows are sharded over replicas.

  /// Belongs to a normalisation layer that uses the default epsilon, which differs from PyTorch's.
  bool has_default_epsilon = false;
  bool may_stay_narrow = false;  ///< See Note [Narrow weights].
  bool must_be_finite = false;   ///< A statistic: update() checks that its new value is finite.
  std::atomic<std::uint64_t> registered_in = 0;  ///< The id of the last model that was found to hold it.
  std::atomic<bool> has_given_penalty = false;   ///< Module::penalties() has put its regulariser in a graph.
                                                 // See Note [Flattened features].
  std::atomic<bool> reads_flattened = false, has_pytorch_order = false;

  std::atomic<bool> is_from_later_call = false;  ///< See pass_over() in checkpoints/trainer.cpp.

  std::mutex mutex;  ///< Guards the members below, since several threads may make the first call.
  std::optional<Shape> shape;
  bool is_frozen = false;

  bool is_released = false;
  /// The type that the value was loaded from, or is assumed to have. quantize() sets it to uint8 until the
  /// value is widened.
  std::optional<DType> stored_type;
  bool is_assumed = false;  ///< Set by assume_weights(). Such a parameter must not be initialised.
  Tensor value;
};

struct ModuleState {
  static ModuleState& of(const Module& module) { return *module.state_; }

  void add_child(const std::string& name, const Module& child);
  void remove_child(const std::string& name);
  /// Sets the module's dotted path within its model, and updates the children's paths.
  void move_to(const std::string& path);
  /// Returns a label such as "encoder.0 (Dense)", or just the type for the root module.
  Label label();
  /// Returns a description such as "Sequential(Dense(64, relu), Dropout(0.5))".
  std::string description() const;
  /// Records the module's dynamic type, which is not yet known while the module is being constructed.
  void learn_type(const Module& module);
  /// Returns whether the module's type is `base`, or derives from it by single inheritance.
  bool is_a(const std::type_info& base) const;
  /// Returns the parameters and buffers of the module and its descendants, each once.
  std::vector<NamedParameter> all_parameters() const;

  /// Returns a number that changes whenever the built-in layers would behave differently for the same input.
  std::uint64_t version() const;

  /// Visits the parameters and buffers without building their names. A shared one may be visited several
  /// times.
  template <class Visit>
  void for_each_parameter(const Visit& visit) const {
    for (const NamedParameter& named : parameters) visit(named.parameter);
    for (const auto& [name, child] : children) child->for_each_parameter(visit);
  }

  /// Does nothing unless the module is stateful.
  void set_carried_state(const Tensor& value) {
    if (carried_state == nullptr) return;
    carried_state->set(value);
    ++changes;
  }
  bool has_parent() const { return !path_.empty(); }

  std::uint64_t id = 0;
  std::uint64_t seed = 0;
  /// For each checkpoint folder, the learning rates and frozen flags of the last fit() that finished there.
  std::map<std::string, std::pair<std::vector<double>, std::vector<std::int64_t>>> finished_runs;
  std::atomic<std::uint64_t> changes = 0;  ///< Counts changes to its contents, and to what is frozen.
  std::atomic<bool> is_frozen = false;
  std::string settings;
  std::int64_t filters = 0;   ///< The output channels, if it is a convolution.
  UnderLora under_lora = {};  ///< Only used by a Dense, like `adapter`.
  std::shared_ptr<const Adapter> adapter;
  std::unique_ptr<CarriedState> carried_state;  ///< Null unless the layer is stateful.
  std::vector<NamedParameter> parameters;       ///< Includes the buffers.
  std::vector<std::pair<std::string, std::shared_ptr<ModuleState>>> children;

 private:
  std::string path_;
  std::unordered_set<std::string> names_;  // The names of its parameters and children.
  std::atomic<const std::type_info*> type_ = nullptr;
  std::atomic<Label> label_ = nullptr;

  friend class Module;
};

/// Returns the name of a type, without its namespace and template arguments.
std::string short_name(const std::type_info& type);
/// Throws a ValueError if the running model does not hold `parameter`, and so would not train or save it.
void require_registered(ParameterState& parameter);
/// Returns what Module::penalties() does, without recording that the user's code asked for the penalties.
Tensors penalties_of(const Module& model);

inline const std::shared_ptr<ShardedTable>& table_of(const Parameter& parameter) {
  return ParameterState::of(parameter).table;
}
/// Turns a matrix that has no value yet into a sharded table. `rows`, if given, initialises any range of
/// rows. Otherwise the whole matrix is initialised on the host.
void shard(const Parameter& parameter,
           std::function<Tensor(std::int64_t first, const Shape&, const TensorOptions&)> rows);
/// Returns the calling replica's shard of a sharded parameter.
Tensor own_part(const Parameter& parameter);
/// Returns the parameter's value, or this replica's shard of it. The result is undefined if that does not
/// exist yet.
Tensor existing_value_or_part(const Parameter& parameter);
/// Returns whether the initialiser can fill any range of rows separately, with the values that they would get
/// in the whole matrix. The RandomScope must start at that range.
bool treats_rows_alike(const Initializer& initializer);

/// Returns the value for reading only. Unlike `parameter(shape)`, the result may be in 16 or 8 bits, unless
/// its gradient is needed.
Tensor stored_value(const Parameter& parameter, const Shape& shape);
/// Returns the type that the parameter is stored in when it is frozen.
DType frozen_type(const ParameterState& parameter);
/// Converts all trainable 16-bit and 8-bit weights to float32, as far as memory allows.
void widen_trainable(const Module& model);

/// Returns the value without initialising it. The result is undefined if the parameter is sharded or has no
/// value yet.
Tensor existing_value(const Parameter& parameter);
/// Sets the parameter's value, in place if it already has one. The initialiser is not called.
void assign(const Parameter& parameter, const Tensor& value);
/// These two split assign() into a step that may fail and a step that cannot. new_value() allocates an
/// uninitialised tensor for the parameter, and adopt() installs it. `given` is the type of the incoming
/// elements, or uint8 if they are to be quantized.
Tensor new_value(const Parameter& parameter, const Shape& shape, DType given, Device device);
void adopt(const Parameter& parameter, const Tensor& value);
/// Returns a host tensor with the stored_value() of a built parameter, even if the device has no room to
/// initialise it. A quantized value is returned in float32.
Tensor value_on_host(const Parameter& parameter);

/// Visits `module` and its descendants depth first, with their dotted names. A shared module is visited under
/// each of its names.
void for_each_module(ModuleState& module,
                     const std::function<void(const std::string& name, ModuleState&)>& visit,
                     const std::string& name = "");

/// Freezes or unfreezes the module and all its descendants.
void set_frozen(ModuleState& module, bool frozen);
/// Returns a flag for each module and parameter in `model`, depth first: 1 if it is frozen, and otherwise 0.
std::vector<std::int64_t> frozen_parts(const Module& model);
/// Restores flags that frozen_parts() returned for a model with the same structure.
void set_frozen_parts(const Module& model, const std::vector<std::int64_t>& parts);

/// Returns the values (or this replica's shards) of the model's initialised parameters. A shared parameter
/// may appear more than once.
Tensors existing_values(const Module& model);

}  // namespace tare::nn
