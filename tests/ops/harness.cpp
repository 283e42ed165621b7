#include "ops/harness.h"

#include <cmath>
#include <numeric>
#include <random>

#include "support/expect.h"

namespace tare::test {
namespace {

enum class Layout : std::uint8_t { contiguous, spaced, transposed, misaligned };
constexpr std::array layout_names = {"contiguous", "spaced", "transposed", "misaligned"};

Array draw(const Input& input, std::mt19937& random) {
  Values all(input.shape.elements());
  std::iota(all.begin(), all.end(), 0);
  std::ranges::shuffle(all, random);
  const double phase = std::uniform_real_distribution(0.1, 0.4)(random);
  for (double& value : all) {
    const double share = input.dtype ? std::uniform_real_distribution()(random)
                                     : (value + phase) / static_cast<double>(all.size());
    value = input.low + share * (input.high - input.low);
    if (input.dtype) value = std::floor(value);
  }
  return {input.shape, all};
}

Array rounded(const Array& array, DType dtype) {
  return {array.shape, values(Tensor::from(array.values).to(dtype))};
}

/// Returns the array as a view into a larger tensor, whose other elements are poisoned to expose stray reads.
Tensor laid_out(const Array& array, DType dtype, Device device, Layout layout) {
  Shape shape = array.shape;
  Tensor view;
  if (layout == Layout::spaced && shape.rank() > 0) {
    shape[-1] *= 2;
    view = slice(slice(empty(shape, {dtype, device}), -1, {.step = 2}), 0, {.step = -1});
  } else if (layout == Layout::transposed && shape.rank() > 1) {
    std::swap(shape[-1], shape[-2]);
    shape[-1] += 3;
    view = swapaxes(slice(empty(shape, {dtype, device}), -1, {.start = 3}), -1, -2);
  } else if (layout == Layout::misaligned) {
    view = reshape(slice(empty({shape.elements() + 1}, {dtype, device}), 0, {.start = 1}), shape);
  } else {
    view = empty(shape, {dtype, device});
  }
  return view.copy_from(Tensor::from(array.values, array.shape).to(dtype)).detach();
}

/// The results of one run of a case. The gradients are those of the result's inner product with `weights`.
struct Outcome {
  Tensor result;
  std::vector<Values> gradients;
};

class CaseTest : public testing::Test {
 public:
  explicit CaseTest(Case description) : case_(std::move(description)) {}

  void TestBody() override {
    for (const Input& input : case_.inputs) exact_.push_back(draw(input, random_));
    const bool has_reals = std::ranges::any_of(case_.inputs, [](const Input& input) { return !input.dtype; });
    for (const DType dtype : {float64, float32, bfloat16, float16}) {
      SCOPED_TRACE(to_string(dtype));
      if (has_reals || dtype == float32) check(dtype);
    }
  }

 private:
  void check(DType dtype) {
    Arrays inputs;
    for (const Array& array : exact_)
      inputs.push_back(rounded(array, case_.inputs[inputs.size()].dtype.value_or(dtype)));
    const Array expected = case_.reference(inputs);
    const Array weights = rounded(draw(real(expected.shape), random_), dtype);
    // Finite differences check the CPU's float64 gradient. That gradient is then the reference for every
    // element of the gradients in other types and on other devices.
    const Outcome precise = run(inputs, weights, float64, Device::cpu(), Layout::contiguous);
    if (dtype == float64) check_by_differences(inputs, weights, precise.gradients);
    if (dtype == float64 && !precise.gradients.empty()) check_second_derivatives(inputs, weights);

    for (const Device device : devices()) {
      for (std::size_t layout = 0; device.type == default_device().type && layout < layout_names.size();
           ++layout) {
        SCOPED_TRACE(to_string(device) + ", " + layout_names[layout]);
        const Outcome outcome = run(inputs, weights, dtype, device, static_cast<Layout>(layout));
        const DType result = case_.result.value_or(dtype);
        ASSERT_EQ(outcome.result.shape(), expected.shape);
        ASSERT_EQ(outcome.result.dtype(), result);
        ASSERT_EQ(outcome.result.device(), device);
        ASSERT_TRUE(near(values(outcome.result), expected.values,
                         is_floating(result) ? tolerance_for(expected.values, result, case_.terms) : 0));
        for (std::size_t i = 0; i < precise.gradients.size(); ++i) {
          const Values& wanted = precise.gradients[i];
          ASSERT_TRUE(near(outcome.gradients.at(i), wanted, tolerance_for(wanted, dtype, case_.terms)))
              << "gradient " << i;
        }
        // On a GPU each fused kernel costs a compilation, so there only two combinations are recorded.
        const bool is_sampled =
            device.index == 0 && (dtype == float32 ? layout == 0 : dtype == bfloat16 && layout == 2);
        if (device.is_cpu() || is_sampled)
          check_recorded(inputs, weights, dtype, device, static_cast<Layout>(layout), outcome);
      }
    }

    const ShapesOnly shapes_only;
    Tensors hollow;
    for (const Input& input : case_.inputs)
      hollow.push_back(empty(input.shape, {input.dtype.value_or(dtype)}));
    const std::size_t allocations = memory::stats().allocations;
    EXPECT_EQ(case_.op(hollow).shape(), expected.shape);
    EXPECT_EQ(memory::stats().allocations, allocations);
  }

  Outcome run(const Arrays& arrays, const Array& weights, DType dtype, Device device, Layout layout) const {
    Tensors inputs;
    for (const Input& input : case_.inputs) {
      inputs.push_back(laid_out(arrays[inputs.size()], input.dtype.value_or(dtype), device, layout)
                           .set_requires_grad(!input.dtype));
    }
    set_seed(0);
    Outcome outcome{case_.op(inputs), {}};
    const bool differentiable =
        is_floating(outcome.result.dtype()) && std::ranges::any_of(inputs, &Tensor::requires_grad);
    if (differentiable && outcome.result.shape() == weights.shape) {
      outcome.result.backward(laid_out(weights, outcome.result.dtype(), device, layout));
      for (const Tensor& x : inputs)
        outcome.gradients.push_back(x.requires_grad() ? values(x.grad()) : Values());
    }
    for (std::size_t i = 0; i < inputs.size(); ++i)
      EXPECT_TRUE(near(values(inputs[i]), arrays[i].values, 0)) << "input " << i << " changed";
    return outcome;
  }

  /// Runs forward and backward as one recorded step. Only a fused sum may round differently from eager code.
  void check_recorded(const Arrays& arrays, const Array& weights, DType dtype, Device device, Layout layout,
                      const Outcome& eager) const {
    const auto step = compile([&](const Tensors& given) {
      Tensors inputs;
      for (const Input& input : case_.inputs)
        inputs.push_back(given[inputs.size()].detach().set_requires_grad(!input.dtype));
      Tensors results{case_.op(inputs)};
      if (!eager.gradients.empty()) results[0].backward(given.back());
      results[0] = results[0].detach();
      for (const Tensor& x : inputs) results.push_back(x.grad());
      return results;
    });
    Tensors given;
    for (const Input& input : case_.inputs)
      given.push_back(laid_out(arrays[given.size()], input.dtype.value_or(dtype), device, layout));
    if (!eager.gradients.empty()) given.push_back(laid_out(weights, eager.result.dtype(), device, layout));

    for (int call = 0; call < 2; ++call) {  // The second call is captured.
      set_seed(0);
      const Tensors results = step(given);
      const bool sums = step.recordings().at(0).text.find("summed") != std::string::npos;
      const auto agrees = [&](const Tensor& x, const Values& wanted) {
        return near(values(x), wanted,
                    sums && is_floating(x.dtype()) ? tolerance_for(wanted, x.dtype(), case_.terms) : 0);
      };
      ASSERT_TRUE(agrees(results[0], values(eager.result))) << "recorded";
      for (std::size_t i = 0; i < eager.gradients.size(); ++i) {
        if (case_.inputs[i].dtype) continue;
        ASSERT_TRUE(agrees(results[i + 1], eager.gradients[i])) << "recorded gradient " << i;
      }
    }
  }

  /// Checks the gradient along one random direction through all elements of each input, and at a few single
  /// elements.
  void check_by_differences(const Arrays& inputs, const Array& weights,
                            const std::vector<Values>& gradients) {
    constexpr double step = 1e-7;
    for (std::size_t i = 0; i < gradients.size(); ++i) {
      const std::size_t size = gradients[i].size();
      for (std::size_t probe = 0; size > 0 && probe <= std::min<std::size_t>(size, size > 1000 ? 2 : 12);
           ++probe) {
        Values direction = probe == 0 ? draw(real(inputs[i].shape), random_).values : Values(size);
        if (probe > 0) direction[random_() % size] = 1;
        const auto moved = [&](double by) {
          Arrays shifted = inputs;
          for (std::size_t k = 0; k < size; ++k) shifted[i].values[k] += by * direction[k];
          return case_.reference(shifted).values;
        };
        const Values above = moved(step);
        const Values below = moved(-step);
        double slope = 0;
        for (std::size_t k = 0; k < above.size(); ++k)
          slope += weights.values[k] * (above[k] - below[k]) / (2 * step);
        // Each difference carries the reference's rounding error, divided by the step.
        const double noise = tolerance_for(above, float64, case_.terms) / step *
                             std::sqrt(static_cast<double>(above.size()) + 1);
        const double claimed =
            std::inner_product(direction.begin(), direction.end(), gradients[i].begin(), 0.0);
        ASSERT_NEAR(claimed, slope, noise) << "gradient " << i << ", probe " << probe;
      }
    }
  }

  /// Takes (inputs..., weights, a direction for each input). Returns the derivative along those directions of
  /// each input's gradient, and then of the result.
  Tensors second_derivatives(const Tensors& given) const {
    const std::size_t count = case_.inputs.size();
    Tensors inputs, variables, directions;
    for (std::size_t i = 0; i < count; ++i) {
      inputs.push_back(given[i].detach().set_requires_grad(!case_.inputs[i].dtype));
      if (case_.inputs[i].dtype) continue;
      variables.push_back(inputs[i]);
      directions.push_back(given[count + 1 + i]);
    }
    const Tensor weights = given[count].detach().set_requires_grad(), result = case_.op(inputs);
    const Tensors first = grad(result, variables, {.output_gradient = weights, .create_graph = true});
    Tensor along = zeros({}, like(weights));
    for (std::size_t i = 0; i < first.size(); ++i) along = along + sum(first[i] * directions[i]);
    variables.push_back(weights);
    Tensors second = grad(along, variables);
    for (Tensor& x : second) x = x.detach();
    return second;
  }

  /// The matrix of second derivatives is symmetric, so one difference of gradients checks every element.
  void check_second_derivatives(const Arrays& inputs, const Array& weights) {
    if (case_.result.value_or(float64) != float64) return;  // Its rounding would swamp the differences.
    constexpr double step = 1e-7;
    Arrays all = inputs;
    all.push_back(weights);
    for (const Array& input : inputs) all.push_back(draw(real(input.shape), random_));
    const auto moved = [&](double by) {
      Arrays shifted = inputs;
      for (std::size_t i = 0; i < inputs.size(); ++i) {
        for (std::size_t k = 0; !case_.inputs[i].dtype && k < inputs[i].values.size(); ++k)
          shifted[i].values[k] += by * all[inputs.size() + 1 + i].values[k];
      }
      const Outcome outcome = run(shifted, weights, float64, Device::cpu(), Layout::contiguous);
      std::vector<Values> found;
      for (std::size_t i = 0; i < inputs.size(); ++i) {
        if (!case_.inputs[i].dtype) found.push_back(outcome.gradients[i]);
      }
      found.push_back(values(outcome.result));
      return found;
    };
    const std::vector<Values> above = moved(step), below = moved(-step);
    const auto check = [&](const auto& function, Device device) {
      Tensors given;
      for (const Array& array : all) {
        const DType own =
            given.size() < inputs.size() ? case_.inputs[given.size()].dtype.value_or(float64) : float64;
        given.push_back(laid_out(array, own, device, Layout::contiguous));
      }
      set_seed(0);
      const Tensors second = function(given);
      for (std::size_t i = 0; i < second.size(); ++i) {
        Values slopes = above[i];
        for (std::size_t k = 0; k < slopes.size(); ++k) slopes[k] = (slopes[k] - below[i][k]) / (2 * step);
        // Both the gradients and the moved inputs are rounded, and a difference divides that by the step.
        const double noise =
            (tolerance_for(above[i], float64, case_.terms) + tolerance_for(slopes, float64, 1)) / step;
        ASSERT_TRUE(near(values(second[i]), slopes, noise)) << "second derivative " << i << " on " << device;
      }
    };
    const auto eager = [this](const Tensors& given) { return second_derivatives(given); };
    check(eager, default_device());
    if (default_device().is_cpu()) check(compile(eager), Device::cpu());
  }

  Case case_;
  Arrays exact_;
  std::mt19937 random_{20240229};
};

}  // namespace

Family::Family(const char* name, void (*describe)(const Add& add)) {
  describe([name](Case description) {
    const std::string test_name = description.name;
    testing::RegisterTest(
        name, test_name.c_str(), nullptr, nullptr, __FILE__, __LINE__,
        [description = std::move(description)]() -> testing::Test* { return new CaseTest(description); });
  });
}

std::string label(const Shape& shape) {
  std::string all;
  for (const std::int64_t extent : shape) all += (all.empty() ? "" : "x") + std::to_string(extent);
  return all.empty() ? "scalar" : all;
}

}  // namespace tare::test
