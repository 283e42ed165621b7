// Module is the base class of all layers and models. A module registers its parameters and child layers by
// name, and defines forward().
//
//   struct Residual : nn::Module {
//     nn::Dense inner = add("inner", nn::Dense(64));
//     nn::Parameter gain = add_parameter("gain", nn::constant(1));
//     Tensor forward(const Tensor& x) const override { return x + gain({64}) * inner(x); }
//   };
//
// Modules and parameters are handles. A copy shares the weights of the original, even if those weights have
// not been created yet.
#pragma once

#include <tare/core/bytes.h>
#include <tare/core/fields.h>
#include <tare/nn/functions.h>

#include <concepts>
#include <memory>
#include <typeinfo>
#include <vector>

namespace tare::nn {

struct ModuleReference;
struct ModuleState;
struct ParameterState;

/// A handle to one of a module's trainable tensors or buffers. Module::add_parameter() and
/// Module::add_buffer() create parameters.
///
/// A parameter is initialised lazily: its first use fixes its shape, and memory is allocated only when its
/// value is needed. The initial value depends on the parameter's name and on the random seed at the time its
/// module was constructed. The order in which parameters are first used makes no difference.
class TARE_API Parameter {
 public:
  /// Returns the parameter's value. The first call fixes the shape, and a later call with a different shape
  /// throws.
  Tensor operator()(const Shape& shape) const;
  /// Returns the parameter's value. Throws a ValueError if the shape is not known yet.
  Tensor value() const;

  /// Returns whether the parameter's shape is known.
  bool is_built() const;
  /// Returns the parameter's shape. Throws a ValueError if the shape is not known yet.
  const Shape& shape() const;
  /// Returns the element type that the parameter was declared with.
  DType dtype() const;
  /// Replaces the value with `next(value)`, for example to update a moving average. No gradient flows through
  /// the update.
  ///
  /// In a Trainer's step, the write is deferred to the end of the step, so that a failed step changes
  /// nothing. A step that calls this function is not split into micro-batches automatically. On replicas,
  /// writing a value that comes from one replica's own samples throws a ValueError, because the replicas
  /// would drift apart.
  void update(const std::function<Tensor(const Tensor& value)>& next) const;

 private:
  friend struct ParameterState;
  explicit Parameter(std::shared_ptr<ParameterState> state) : state_(std::move(state)) {}
  std::shared_ptr<ParameterState> state_;
};

/// Options for Module::add_parameter() and Module::add_buffer().
struct ParameterOptions {
  DType dtype = float32;                        ///< A trainable parameter needs a floating-point type.
  std::optional<Regularizer> regularizer = {};  ///< Computes a penalty that is added to the loss.
  /// The shape as far as it is known before the first use, with -1 for each unknown extent. nn::load() checks
  /// the tensor in a file against this shape.
  std::optional<Shape> shape = {};
  /// Marks a convolution filter of shape `[out, kernel..., in]`. Saving and loading with Layout::pytorch then
  /// convert to and from PyTorch's `[out, in, kernel...]`.
  bool is_filter = false;
};

/// A parameter or buffer, with its name in the model.
struct NamedParameter {
  std::string name;  ///< The dotted path from the model, such as "encoder.0.weight".
  Parameter parameter;
};

/// The layers of a model with their output shapes and sizes, as Module::summary() returns them.
struct Summary {
  /// One call of a layer. Layers that only contain other layers have no row.
  struct Row {
    std::string layer = {};       ///< The layer's name and type.
    Shape output = {};            ///< The shape of the layer's first output.
    std::int64_t parameters = 0;  ///< The number of elements in the layer's own parameters.
  };
  std::vector<Row> rows = {};
  std::int64_t parameters = 0;  ///< The number of elements in all parameters, not counting buffers.
  Bytes parameter_bytes = {};   ///< The size of those parameters.
};
/// Prints the summary as a table.
TARE_API std::ostream& operator<<(std::ostream& out, const Summary& summary);

/// The base class of layers and models. To write your own, derive from Module, register child layers with
/// add() and weights with add_parameter(), and override one of the two forward() functions.
///
/// A copy of a module is the same module, so `std::vector(2, Block())` has only one set of weights. To share
/// a layer, call it twice. For an independent copy, construct a second model and call copy_weights().
class TARE_API Module {
 public:
  Module();
  Module(const Module& other);
  Module(Module&& other) noexcept;
  Module& operator=(const Module& other);
  Module& operator=(Module&& other) noexcept;
  virtual ~Module();

  /// Runs the module on one tensor. Call this rather than forward(): it names the layer in error messages and
  /// memory reports, and checks that everything the layer uses is registered.
  Tensor operator()(const Tensor& x) const;
  /// Runs the module on named inputs, and returns its named outputs.
  Fields operator()(const Fields& inputs) const;
  /// Computes the module's output. Override this function if the module has one input and one output.
  virtual Tensor forward(const Tensor& x) const;
  /// Computes the module's outputs. Override this function if the module has several inputs or outputs. The
  /// default implementation calls the single-tensor forward().
  virtual Fields forward(const Fields& inputs) const;

  /// Returns the parameters of this module and of all its descendants, in order of registration. A shared
  /// parameter appears once.
  std::vector<NamedParameter> parameters() const;
  /// Returns the buffers of this module and of all its descendants. Buffers, such as BatchNorm's moving
  /// statistics, are saved with the model but not trained.
  std::vector<NamedParameter> buffers() const;
  /// Returns one scalar penalty for each parameter that has a regulariser, is built and is not frozen.
  /// Trainer's built-in step adds the penalties to the loss. A custom step or training loop must add them
  /// itself, or Optimizer::step() throws a ValueError.
  Tensors penalties() const;

  /// Clears the gradients of all parameters. Optimizer::step() already clears the gradients that it uses, so
  /// you need this only for unused ones, such as those that a GAN's generator loss leaves in the
  /// discriminator.
  void clear_grad() const;

  /// Excludes the whole module from training. With a `pattern`, it freezes only the layers and parameters
  /// whose dotted names match that shell pattern, such as `"encoder"` or `"*.bias"`. A pattern that matches
  /// nothing throws a ValueError.
  ///
  /// Frozen parameters need no gradients or optimizer state. A frozen BatchNorm uses its moving statistics.
  void freeze(std::string_view pattern = "") const;
  /// Makes the whole module trainable again, or only the layers and parameters that match the shell pattern.
  void unfreeze(std::string_view pattern = "") const;
  /// Returns whether this module was frozen as a whole, directly or as part of a parent.
  bool is_frozen() const;

  /// Resets every stateful recurrent layer in the module. The next batch starts from a state of zeros, and
  /// may have a different size.
  void reset_state() const;

  /// Frees the weights and buffers immediately, with their gradients and optimizer state, even if other
  /// handles or tied layers still refer to them. Until you load weights into the module, using it throws a
  /// ValueError.
  void release() const;

  /// Returns each layer's output shape and parameter count for an input of shape `input`. That shape includes
  /// the batch axis, whose extent may be -1. This is a dry run: it fixes the shapes of the parameters, but
  /// computes nothing and allocates no tensors.
  Summary summary(const Shape& input, DType dtype = float32) const;
  /// Returns the summary for named inputs. Only their shapes and types are read.
  Summary summary(const Fields& inputs) const;

 protected:
  /// Registers `child` under `name`, and returns the child so that you can store it in a member.
  template <std::derived_from<Module> Child>
  Child add(const std::string& name, Child child) {
    add_child(name, child);
    return child;
  }
  /// Registers `child` under `name` without copying it, for a child whose concrete type you do not know.
  void add_child(const std::string& name, const Module& child);
  /// Ties weights: registers another layer's parameter in this module too, and returns that parameter.
  Parameter add(const std::string& name, const Parameter& shared);
  /// Registers and returns a new trainable parameter. The initialiser runs when the value is first needed.
  Parameter add_parameter(const std::string& name, Initializer initializer,
                          const ParameterOptions& options = {});
  /// Registers and returns a new buffer, which is saved with the model but not trained. Change its value with
  /// Parameter::update().
  Parameter add_buffer(const std::string& name, Initializer initializer,
                       const ParameterOptions& options = {});
  /// Sets a short description of the layer's settings, such as "64, relu". Logs show it after the layer's
  /// type, and fit() compares it when resuming from a checkpoint.
  void describe(std::string settings);
  /// Runs `body` as part of this layer, so that errors and memory reports name the layer. Use it in entry
  /// points other than forward(), such as a decoding step.
  Fields in_own_name(const std::function<Fields()>& body) const;

 private:
  friend class Layer;
  friend struct ModuleState;

  void leave_layers();

  std::shared_ptr<ModuleState> state_;
  mutable std::shared_ptr<ModuleReference> reference_;  // Lets Layers call this object, not a copy.
};

/// Returns the device that holds the weights of `model`, or that will hold them once they are created.
TARE_API Device device_of(const Module& model);

/// Copies the weights and buffers of `from` into `to`. The two models must have the same structure, and the
/// parameters of `from` must be built.
///
/// With `keep` above 0, each value becomes `keep * old + (1 - keep) * new`. Repeated calls with a `keep` such
/// as 0.999 therefore maintain an exponential moving average of the weights.
TARE_API void copy_weights(const Module& from, const Module& to, double keep = 0);

/// A layer without parameters that applies a function to its input, as in `nn::Lambda([](const Tensor& x) {
/// return 2 * x; })`.
class TARE_API Lambda : public Module {
 public:
  explicit Lambda(std::function<Tensor(const Tensor&)> function) : function_(std::move(function)) {}
  Tensor forward(const Tensor& x) const override;

 private:
  std::function<Tensor(const Tensor&)> function_;
};

/// A type-erased handle to a module, which is how Sequential and Trainer store modules. Any module or
/// activation converts to a Layer implicitly. To write a new layer, derive from Module instead.
///
/// A Layer calls the very object that it was constructed from, so it sees later changes to that object's
/// members, such as a temperature. After the object is destroyed, the Layer calls a copy that it made when it
/// last used the object.
class TARE_API Layer final {
 public:
  /// Refers to `module`. Passing a module through a reference to a base class throws a TypeError, because the
  /// copy would lose its forward().
  template <std::derived_from<Module> M>
  Layer(const M& module) : Layer(module, typeid(M), copy_of<M>) {}
  /// Wraps an activation, such as nn::relu, in a Lambda layer.
  Layer(const Activation& activation);

  /// Returns the module that this Layer currently calls.
  const Module& operator*() const;
  /// Gives access to the module's member functions, as in `layer->parameters()`.
  const Module* operator->() const { return &**this; }
  /// Runs the module on one tensor.
  Tensor operator()(const Tensor& x) const;
  /// Runs the module on named inputs.
  Fields operator()(const Fields& inputs) const;

 private:
  friend struct ModuleReference;
  using Copy = std::shared_ptr<const Module> (*)(const Module& module);

  template <class M>
  static std::shared_ptr<const Module> copy_of(const Module& module) {
    return std::make_shared<const M>(dynamic_cast<const M&>(module));
  }
  Layer(const Module& module, const std::type_info& type, Copy copy);
  template <class Inputs>
  Inputs call(const Inputs& inputs) const;

  std::shared_ptr<ModuleReference> reference_;
};

/// A scope that puts the layers on this thread into training mode, like `model.train()` in PyTorch. In
/// training mode, Dropout drops elements and BatchNorm uses the statistics of the batch. The mode is off by
/// default, and Trainer turns it on for its training steps.
///
/// If a training loop of your own runs such a layer with no Training scope at all, Optimizer::step() throws a
/// ValueError. If you do want inference behaviour there, freeze the layer or write
/// `nn::Training training(false)`.
class TARE_API Training {
 public:
  /// Turns training mode on or off until the end of the scope.
  [[nodiscard]] explicit Training(bool on = true);
  ~Training();
  Training(const Training&) = delete;
  Training& operator=(const Training&) = delete;

  /// Returns whether the calling thread is in training mode.
  static bool active();

 private:
  bool was_active_;
};

}  // namespace tare::nn
