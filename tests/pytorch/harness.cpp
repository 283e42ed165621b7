// One test for each case that PyTorch has run. tools/fixtures/reference.py is the other side of this file.
#include <cmath>
#include <limits>

#include "pytorch/subjects.h"
#include "support/expect.h"

namespace tare::test {
namespace {

constexpr int steps = 10;

/// Returns the allowed error. In both frameworks, a pass through these small models rounds a few dozen times,
/// each time by at most one epsilon of the largest magnitude.
double tolerance(const std::vector<Entry>& expected, DType dtype, int passes = 1) {
  double largest = 1;
  for (const Entry& entry : expected) {
    for (const double value : entry.values) largest = std::max(largest, std::abs(value));
  }
  const double epsilon =
      dtype == float64 ? std::numeric_limits<double>::epsilon() : std::numeric_limits<float>::epsilon();
  return 32 * epsilon * largest * passes;
}

/// Returns the gradient of `x`, with a sparse gradient expanded to a dense table.
Tensor dense_gradient(const Tensor& x) {
  Tensor gradient = x.grad();
  if (!gradient.defined() || !gradient_rows(gradient).defined()) return gradient;
  const Values rows = values(gradient_rows(gradient)), entries = values(gradient);
  const std::size_t width = x.shape()[1];
  Values table(x.elements());
  for (std::size_t i = 0; i < entries.size(); ++i) {
    if (rows[i / width] >= 0)
      table.at(static_cast<std::size_t>(rows[i / width]) * width + i % width) += entries[i];
  }
  return Tensor::from(table, x.shape());
}

/// Attaches the lengths but keeps what is in the padding, as an earlier layer might have left it.
Tensor with_dirty_padding(const Tensor& x, const Tensor& lengths) {
  const Tensor clean = with_lengths(x, lengths);
  return clean + (x - with_lengths(clean, {}));
}

Tensor distance_from_pattern(const Tensor& y) {
  const Tensor positions = arange(y.elements(), {.dtype = y.dtype()});
  return sum(square(flatten(with_lengths(y, {})) - (remainder(positions * 7, 11) - 5) / 4)) / 2;
}

/// A case's model and inputs, at their first values.
class Subject {
 public:
  Subject(const Fixture& fixture, DType dtype) : fixture_(fixture), dtype_(dtype) {
    for (const Entry& layer : fixture.all("layer")) {
      stages_.push_back(make_stage(layer, dtype, model_));
      model_.add(stages_.back().layer);
      if (layer.flag("frozen")) stages_.back().layer->freeze();
    }
    for (const Entry& loss : fixture.all("loss")) loss_ = make_loss(loss);
    for (const Entry& input : fixture.all("input")) {
      const Tensor x = input.tensor(dtype);
      inputs_.set(input.name, input.name.ends_with("_lengths") ? x : x.to(default_device()));
    }
    load(fixture.all("parameter"), model_.parameters());
    load(fixture.all("buffer"), model_.buffers());
  }

  void check_outputs_and_gradients(Execution execution) const {
    const std::vector<Entry> outputs = fixture_.all("output"), gradients = fixture_.all("gradient");
    Fields leaves;
    for (const Entry& gradient : gradients) {
      if (inputs_.contains(gradient.name))
        leaves.set(gradient.name, inputs_[gradient.name].set_requires_grad());
    }
    for (const nn::NamedParameter& named : model_.parameters())
      leaves.set(named.name, named.parameter.value());

    const auto pass = compile(
        [&](const Tensors& arguments) {
          const Fields results = backward(arguments);
          EXPECT_EQ(results.size(), outputs.size()) << to_string(results);
          Tensors listed;
          for (const Entry& output : outputs) listed.push_back(results[output.name].detach());
          return listed;
        },
        {.execution = execution});
    const Tensors results = pass(arguments());
    EXPECT_EQ(pass.recordings().empty(), execution == Execution::eager);
    for (std::size_t i = 0; i < outputs.size(); ++i)
      expect(results[i], outputs[i], tolerance(outputs, dtype_));

    std::size_t found = 0;
    for (const auto& [name, leaf] : leaves) {
      const Tensor gradient = dense_gradient(leaf);
      if (!gradient.defined()) continue;
      expect(gradient, fixture_.get("gradient", name), tolerance(gradients, dtype_));
      ++found;
    }
    EXPECT_EQ(found, gradients.size()) << "gradients are missing";
  }

  void check_steps(Execution execution) const {
    const std::vector<Entry> trained = fixture_.all("trained");
    if (trained.empty()) return;
    const nn::Optimizer optimizer = make_optimizer(fixture_.all("optimizer").at(0), fixture_.all("group"));
    if (loss_) {
      const nn::Trainer trainer(model_, optimizer, *loss_, {.compile = {.execution = execution}});
      const Fields in = attach_lengths(arguments());
      const data::Batch batch{in["x"], in["target"], weights(in)};
      for (int i = 0; i < steps; ++i) trainer.train_on_batch(batch);
      EXPECT_EQ(trainer.recordings().empty(), execution == Execution::eager);
    } else {
      const auto step = compile(
          [&](const Tensors& arguments) {
            backward(arguments);
            optimizer.step(model_);
          },
          {.execution = execution});
      for (int i = 0; i < steps; ++i) step(arguments());
      EXPECT_EQ(step.recordings().size(), execution == Execution::eager ? 0 : 1);
    }
    for (const Entry& entry : trained)
      expect(find_parameter(model_, entry.name).value(), entry, tolerance(trained, dtype_, steps));
  }

 private:
  static void expect(const Tensor& actual, const Entry& expected, double allowed) {
    EXPECT_EQ(actual.shape(), expected.shape()) << expected.role << ' ' << expected.name;
    EXPECT_TRUE(near(values(actual), expected.values, allowed)) << expected.role << ' ' << expected.name;
  }

  static Tensor weights(const Fields& in) { return in.contains("weights") ? in["weights"] : Tensor(); }

  void load(const std::vector<Entry>& entries, const std::vector<nn::NamedParameter>& ours) const {
    EXPECT_EQ(ours.size(), entries.size());
    const NoGrad no_grad;
    for (const Entry& entry : entries)
      find_parameter(model_, entry.name)(entry.shape()).copy_from(entry.tensor(dtype_));
  }

  Tensors arguments() const {
    Tensors list;
    for (const auto& [name, x] : inputs_) list.push_back(x);
    return list;
  }

  /// Names the arguments, and makes a padded batch of each that has lengths.
  Fields attach_lengths(const Tensors& arguments) const {
    Fields named, result;
    for (const auto& [name, x] : inputs_) named.set(name, arguments.at(named.size()));
    for (const auto& [name, x] : named) {
      const std::string lengths = name + "_lengths";
      if (!name.ends_with("_lengths"))
        result.set(name, named.contains(lengths) ? with_dirty_padding(x, named[lengths]) : x);
    }
    return result;
  }

  /// Computes the gradients of the objective, and returns the outputs.
  Fields backward(const Tensors& arguments) const {
    const nn::Training training(fixture_.heading.flag("training"));
    const Fields in = attach_lengths(arguments);
    Fields out = in;
    for (const Stage& stage : stages_) out = stage.call(out);

    const Tensor y = out["x"];
    Tensors terms = model_.penalties();
    if (loss_) {
      out = {{"values", (*loss_)(y, in["target"])}, {"loss", loss_->mean(y, in["target"], weights(in))}};
      terms.push_back(out["loss"]);
    } else {
      const Tensor lengths = y.lengths();
      if (lengths.defined() && !fixture_.heading.flag("zero_padding")) out.set("x", with_lengths(y, lengths));
      for (const auto& [name, output] : out) terms.push_back(distance_from_pattern(output));
      if (lengths.defined()) out.set("x_lengths", lengths.clone());
    }
    const Tensor objective = sum(stack(terms));
    objective.backward();
    return out.set("objective", objective);
  }

  const Fixture& fixture_;
  DType dtype_;
  nn::Sequential model_;
  std::vector<Stage> stages_;
  std::optional<nn::Loss> loss_;
  Fields inputs_;
};

class MatchesPyTorch : public testing::Test {
 public:
  MatchesPyTorch(Fixture fixture, bool is_sampled) : fixture_(std::move(fixture)), is_sampled_(is_sampled) {}

  void TestBody() override {
    // On a GPU each fused kernel costs a compilation, so there only the steps of a sample are recorded.
    const bool on_cpu = default_device().is_cpu();
    for (const Execution execution : {Execution::eager, Execution::recorded}) {
      const bool is_eager = execution == Execution::eager;
      SCOPED_TRACE(is_eager ? "eager" : "recorded");
      for (const DType dtype : {float64, float32}) {
        SCOPED_TRACE(dtype == float64 ? "float64" : "float32");
        if (is_eager || on_cpu) Subject(fixture_, dtype).check_outputs_and_gradients(execution);
      }
      if (is_eager || on_cpu || is_sampled_) Subject(fixture_, float64).check_steps(execution);
      if (HasFailure()) return;
    }
  }

 private:
  Fixture fixture_;
  bool is_sampled_;
};

struct Family {
  const char* suite;
  const char* file;
  std::string_view sample;  ///< The case that is recorded on a GPU too.
};

const bool registered = [] {
  for (const Family& family : {Family{"Dense", "dense", "prelu_image"},
                               {"Normalization", "normalization", "batch_image"},
                               {"ConvolutionLayers", "convolution", "conv1d_padded_same_strided"},
                               {"Resampling", "resampling", ""},
                               {"Embedding", "embedding", "bag_sparse"},
                               {"RecurrentLayers", "recurrent", "gru_padded"},
                               {"AttentionModules", "attention", "luong_causal"},
                               {"Loss", "loss", "tokens_padded"},
                               {"OptimizerSteps", "optimizer", "adamw_global_clipnorm"}}) {
    for (const Fixture& fixture : read_fixtures(family.file)) {
      const bool is_sampled = fixture.heading.name == family.sample;
      testing::RegisterTest(family.suite, fixture.heading.name.c_str(), nullptr, nullptr, __FILE__, __LINE__,
                            [=]() -> testing::Test* { return new MatchesPyTorch(fixture, is_sampled); });
    }
  }
  return true;
}();

}  // namespace
}  // namespace tare::test
