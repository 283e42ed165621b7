// A layer or a model. It registers its parameters and its children by name, and defines forward().
//
//   struct Residual : nn::Module {
//     nn::Dense inner = add("inner", nn::Dense(64));
//     nn::Parameter gain = add_parameter("gain", nn::constant(1));
//     Tensor forward(const Tensor& x) const override { return x + gain({64}) * inner(x); }
//   };
//
// Modules and parameters are handles: a copy shares the weights, whether or not they exist yet.
#pragma once

#include <tare/core/bytes.h>
#include <tare/nn/functions.h>

#include <concepts>
#include <memory>
#include <typeinfo>
#include <vector>

namespace tare::nn {

struct ModuleState;
struct ParameterState;

/// A trainable tensor that learns its shape on first use, and takes memory only when its value is needed.
/// Its initial value depends on its name and on the seed when its module was made, not on the order of first
/// uses.
class Parameter {
 public:
  /// The value. The first call fixes the shape; another shape later is an error.
  Tensor operator()(const Shape& shape) const;
  /// The value of a parameter that is built.
  Tensor value() const;

  bool is_built() const;
  const Shape& shape() const;
  DType dtype() const;

 private:
  friend struct ParameterState;
  explicit Parameter(std::shared_ptr<ParameterState> state) : state_(std::move(state)) {}
  std::shared_ptr<ParameterState> state_;
};

struct NamedParameter {
  std::string name;  ///< Dotted, as in "encoder.0.weight".
  Parameter parameter;
};

struct Summary {
  struct Row {
    std::string layer = {};
    Shape output = {};
    std::int64_t parameters = 0;
  };
  std::vector<Row> rows = {};
  std::int64_t parameters = 0;
  Bytes parameter_bytes = {};
};
std::ostream& operator<<(std::ostream& out, const Summary& summary);

class Module {
 public:
  Module();
  Module(const Module&) = default;
  Module& operator=(const Module&) = default;
  virtual ~Module() = default;

  /// Calls forward() in this layer's name, which errors and memory reports then carry.
  Tensor operator()(const Tensor& x) const;
  virtual Tensor forward(const Tensor& x) const = 0;

  /// Those of this module and all below it, each once, in order of registration.
  std::vector<NamedParameter> parameters() const;

  /// Each layer's output and size for an input of this shape, batch included. It builds the layers, but
  /// computes nothing and takes no memory.
  Summary summary(const Shape& input, DType dtype = float32) const;

 protected:
  template <std::derived_from<Module> Child>
  Child add(const std::string& name, Child child) {
    add_child(name, child);
    return child;
  }
  void add_child(const std::string& name, const Module& child);
  Parameter add_parameter(const std::string& name, Initializer initializer, DType dtype = float32);

 private:
  friend struct ModuleState;
  std::shared_ptr<ModuleState> state_;
};

/// A handle to a module of any type.
class Layer {
 public:
  template <std::derived_from<Module> M>
  Layer(const M& module) : module_(std::make_shared<const M>(module)) {
    require_whole(typeid(M), module);
  }
  Layer(const Activation& activation);

  const Module& operator*() const { return *module_; }
  const Module* operator->() const { return module_.get(); }
  Tensor operator()(const Tensor& x) const { return (*module_)(x); }

 private:
  static void require_whole(const std::type_info& copied, const Module& module);
  std::shared_ptr<const Module> module_;
};

/// While one exists, layers on this thread behave as in training: Dropout drops. Trainer::fit() makes its
/// own.
class Training {
 public:
  explicit Training(bool on = true);
  ~Training();
  Training(const Training&) = delete;
  Training& operator=(const Training&) = delete;

  static bool active();

 private:
  bool was_active_;
};

}  // namespace tare::nn
