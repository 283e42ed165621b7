#include "export/recording.h"

#include <deque>
#include <ranges>
#include <unordered_map>

#include "autograd/copy.h"
#include "base/fail.h"
#include "tensor/impl.h"
#include "tensor/tracer.h"

namespace tare::onnx {
namespace {

std::vector<double> inverse_of(const std::vector<double>& permutation) {
  std::vector<double> inverse(permutation.size());
  for (std::size_t i = 0; i < permutation.size(); ++i)
    inverse[static_cast<std::size_t>(permutation[i])] = static_cast<double>(i);
  return inverse;
}

/// Converts ops that write to memory into instructions on immutable values. After a write to a storage, each
/// view of that storage is recorded again when it is next read.
class Recorder final : public Tracer {
 public:
  explicit Recorder(const Tensors& inputs) : inputs_(static_cast<int>(inputs.size())) {
    for (const Tensor& x : inputs) define(x, add_value(x));
  }

  Recording finish(const Fields& outputs) {
    for (const auto& [name, y] : outputs) {
      made_.outputs.push_back(read(view_of(y)));
      made_.output_names.push_back(name);
    }
    return without_unused();
  }

  bool is_exporting() const override { return true; }
  void add_storage(const std::shared_ptr<Storage>& made) override { fresh_.insert(made); }

  void add_op(const std::shared_ptr<const Op>& op, Device /*device*/, const Tensors& inputs,
              const Tensors& outputs) override {
    const bool is_copy = op->name() == "contiguous" || op->name() == "clone" ||
                         dynamic_cast<const Transfer*>(op.get()) != nullptr;
    const std::vector<int> results =
        is_copy ? read(inputs) : add({op->name(), read(inputs), {}, op}, outputs);
    for (std::size_t i = 0; i < outputs.size(); ++i) write(view_of(outputs[i]), results[i]);
  }

  void add_call(std::string_view function, const Tensors& inputs, const Tensors& outputs,
                const std::vector<double>& settings) override {
    const std::vector<int> results = add({function, read(inputs), settings}, outputs);
    for (std::size_t i = 0; i < outputs.size(); ++i) define(outputs[i], results[i]);
  }

  void add_view(std::string_view name, const Tensor& x, const Tensor& y,
                const std::vector<std::int64_t>& numbers) override {
    View& parent = view_of(x);
    if (name != "alias") {
      Instruction how{
          .name = name, .numbers = {numbers.begin(), numbers.end()}, .layer = this_thread.owner.layer};
      if (name == "transpose") how.numbers = inverse_of(how.numbers);
      return remember(y, views_.emplace_back(View{y, &parent, parent.root, std::move(how)}));
    }
    const TensorSpec &from = spec_of(x), &to = spec_of(y);
    if (from.dtype == to.dtype && from.shape == to.shape && from.strides == to.strides &&
        from.offset == to.offset)
      remember(y, parent);
  }

  void add_node(tare::Node& /*node*/, std::span<const Tensor> /*outputs*/, bool /*is_fixed*/) override {}
  void add_draw(RandomKey& /*key*/) override {}
  void watch_gradient(const Tensor& /*x*/) override {}
  void stop(std::string_view action) override {
    fail<RecordingError>("onnx::save: the model cannot be traced, since it {}", action);
  }

 private:
  struct View {
    Tensor tensor;
    View *parent = nullptr, *root = nullptr;
    Instruction from_parent = {};
    int value = -1;
    int value_of_root = -1;  ///< The root's value when this view was last read.
  };

  int add_value(const Tensor& like) {
    made_.values.push_back({like.dtype(), like.shape()});
    return static_cast<int>(made_.values.size()) - 1;
  }

  std::vector<int> add(Instruction instruction, const Tensors& outputs) {
    for (const Tensor& y : outputs) {
      instruction.outputs.push_back(add_value(y));
      made_.values.back().producer = static_cast<int>(made_.instructions.size());
    }
    if (instruction.layer == nullptr) instruction.layer = this_thread.owner.layer;
    return made_.instructions.emplace_back(std::move(instruction)).outputs;
  }

  void remember(const Tensor& x, View& view) {
    views_of_[TensorImpl::identity(x)] = &view;
    kept_.push_back(x);  // Keep the tensor alive, so that no other tensor reuses its address.
  }

  View& define(const Tensor& x, int value) {
    View& root = views_.emplace_back(View{.tensor = x, .value = value});
    root.root = &root;
    remember(x, root);
    return root;
  }

  View& view_of(const Tensor& x) {
    if (const auto known = views_of_.find(TensorImpl::identity(x)); known != views_of_.end())
      return *known->second;
    const std::shared_ptr<Storage>& block = TensorImpl::of(x).storage;
    if (!block->has_memory())
      return define(x, add({fresh_.erase(block) > 0 ? "empty" : "a tensor without values"}, {x})[0]);
    View& root = define(x, add_value(x));
    made_.values.back().constant = x;
    return root;
  }

  int read(View& view) {
    if (view.parent == nullptr || (view.value >= 0 && view.value_of_root == view.root->value))
      return view.value;
    Instruction how = view.from_parent;
    how.inputs = {read(*view.parent)};
    view.value_of_root = view.root->value;
    return view.value = add(std::move(how), {view.tensor})[0];
  }

  std::vector<int> read(const Tensors& tensors) {
    std::vector<int> values;
    for (const Tensor& x : tensors) values.push_back(x.defined() ? read(view_of(x)) : -1);
    return values;
  }

  void write(View& view, int value) {
    if (TensorImpl::of(view.tensor).storage->has_memory())
      stop("modifies a tensor that exists outside the call");
    if (view.parent == nullptr) {
      view.value = value;
      return;
    }
    Instruction back = view.from_parent;
    back.inputs = {value};
    if (back.name == "transpose") back.numbers = inverse_of(back.numbers);
    // A broadcast is writable only if it repeats nothing, which makes it a reshape.
    if (back.name == "broadcast_to") back.name = "reshape";
    if (back.name == "select") back.numbers.insert(back.numbers.end(), {back.numbers[1] + 1, 1});
    if (back.name == "slice" || back.name == "select")
      back = {"assign", {read(*view.parent), value}, back.numbers};
    write(*view.parent, add(std::move(back), {view.parent->tensor})[0]);
  }

  /// Returns the recording without unused instructions. Values are renumbered in order of use, so that
  /// equivalent recordings get the same numbers.
  Recording without_unused() const {
    std::vector<bool> is_needed(made_.values.size());
    for (const int value : made_.outputs) is_needed[value] = true;
    std::vector<const Instruction*> needed;
    for (const Instruction& instruction : made_.instructions | std::views::reverse) {
      if (std::ranges::none_of(instruction.outputs, [&](int value) { return is_needed[value]; })) continue;
      needed.push_back(&instruction);
      for (const int value : instruction.inputs) {
        if (value >= 0) is_needed[value] = true;
      }
    }
    Recording kept{
        .values = {}, .instructions = {}, .outputs = made_.outputs, .output_names = made_.output_names};
    std::unordered_map<int, int> numbers{{-1, -1}};
    const auto renumber = [&](int& value) {
      const auto [number, is_new] = numbers.try_emplace(value, static_cast<int>(kept.values.size()));
      if (is_new) kept.values.push_back(made_.values[value]);
      value = number->second;
    };
    for (int input = 0; input < inputs_; ++input) {
      int same = input;
      renumber(same);
    }
    for (const Instruction* original : needed | std::views::reverse) {
      Instruction& instruction = kept.instructions.emplace_back(*original);
      std::ranges::for_each(instruction.inputs, renumber);
      std::ranges::for_each(instruction.outputs, renumber);
      for (const int value : instruction.outputs)
        kept.values[value].producer = static_cast<int>(kept.instructions.size()) - 1;
    }
    std::ranges::for_each(kept.outputs, renumber);
    return kept;
  }

  Recording made_;
  int inputs_;
  std::deque<View> views_;
  std::unordered_map<const void*, View*> views_of_;
  std::set<std::shared_ptr<Storage>> fresh_;
  Tensors kept_;
};

}  // namespace

Recording record(const Tensors& inputs, const std::function<Fields()>& function) {
  Recorder recorder(inputs);
  const Scoped<Tracer*> tracer(this_thread.tracer, &recorder);
  const Scoped tracing(this_thread.mode, Mode::trace);
  return recorder.finish(function());
}

}  // namespace tare::onnx
