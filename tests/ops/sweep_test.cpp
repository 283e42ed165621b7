// Libraries and Tare choose among many kernels by shape, processor and thread count. So each such op is run
// on seeded random sizes, odd and large enough to be threaded, and compared with float64 on the CPU.
// TARE_SWEEP_TRIALS asks for a longer sweep.
#include <cmath>
#include <cstring>
#include <random>

#include "base/environment.h"
#include "conv/op.h"
#include "device/backend.h"
#include "dispatch/registry.h"
#include "host/parallel.h"
#include "matmul/op.h"
#include "support/expect.h"
#include "support/simulated.h"
#include "tensor/impl.h"

namespace tare::test {
namespace {

/// Small whole numbers make every sum exact in float32, in any order.
Tensor whole_numbers_on_cpu(const Shape& shape) {
  return floor(random_uniform(shape, {.device = Device::cpu()}) * 7) - 3;
}

/// Memory on the default device, between two zones that nothing may write to.
class Guarded {
 public:
  explicit Guarded(std::size_t bytes)
      : bytes_(static_cast<std::int64_t>(bytes)), all_(full({bytes_ + 2 * zone}, pattern, {uint8})) {}

  void* data() const { return static_cast<std::byte*>(TensorImpl::of(all_).data()) + zone; }
  std::vector<std::uint8_t> contents() const {
    return slice(all_, 0, {zone, zone + bytes_}).to_vector<std::uint8_t>();
  }
  bool is_intact() const {
    const std::vector<std::uint8_t> clean(zone, pattern);
    return slice(all_, 0, {.stop = zone}).to_vector<std::uint8_t>() == clean &&
           slice(all_, 0, {.start = zone + bytes_}).to_vector<std::uint8_t>() == clean;
  }

 private:
  static constexpr std::int64_t zone = 1 << 16;
  static constexpr std::uint8_t pattern = 0xFF;  // NaN as a float, so that a read before a write shows too.

  std::int64_t bytes_;
  Tensor all_;
};

/// Runs the float32 kernel of `op` with guards around its output and its workspace.
void check_kernel(const std::shared_ptr<const Op>& op, const Tensors& on_host) {
  Tensors wide, operands;
  std::vector<void*> inputs;
  Signature signature{default_device()};
  for (const Tensor& x : on_host) {
    wide.push_back(x.to(float64));
    const Tensor& operand = operands.emplace_back(x.to(default_device()));
    inputs.push_back(TensorImpl::of(operand).data());
    signature.inputs.push_back(spec_of(operand));
  }
  signature.outputs = op->infer(signature.inputs);
  const std::shared_ptr<const Kernel> kernel = prepare(*op, signature);
  const Guarded output(signature.outputs[0].bytes()), workspace(kernel->workspace_bytes);
  void* const outputs[] = {output.data()};
  backend(signature.device).run(*kernel, {inputs, outputs, workspace.data()});

  ASSERT_TRUE(workspace.is_intact()) << "the kernel wrote outside its workspace";
  ASSERT_TRUE(output.is_intact()) << "the kernel wrote outside its output";
  const std::vector<std::uint8_t> bytes = output.contents();
  std::vector<float> actual(bytes.size() / sizeof(float));
  std::memcpy(actual.data(), bytes.data(), bytes.size());
  ASSERT_TRUE(near({actual.begin(), actual.end()}, values(dispatch(op, wide)[0]), 0));
}

class Sweep : public testing::Test {
 protected:
  std::int64_t up_to(std::int64_t most) {
    return std::uniform_int_distribution<std::int64_t>(1, most)(random_);
  }
  std::int64_t one_of(const std::vector<std::int64_t>& all) { return all[up_to(std::ssize(all)) - 1]; }
  /// Vector kernels work on blocks of 8 or 16, and treat the remainder separately.
  std::int64_t channels() { return up_to(one_of({7, 17, 40, 70})); }

  /// On a GPU each new shape costs a search for an engine, so it gets fewer trials.
  void repeat(std::int64_t trials, const std::function<void()>& trial) {
    if (!default_device().is_cpu()) trials = ceil_div(trials, is_simulated() ? 40 : 8);
    if (const auto wanted = environment("TARE_SWEEP_TRIALS")) trials = std::stoll(*wanted);
    for (std::int64_t i = 0; i < trials && !HasFailure(); ++i) {
      set_thread_count(static_cast<int>(one_of({1, 2, 2, 3, 8})));
      SCOPED_TRACE(text("trial {} on {} threads", i, thread_count()));
      trial();
    }
  }

  void check_convolution(const Window& window, std::int64_t filters, std::int64_t groups) {
    using enum Convolution::Pass;
    SCOPED_TRACE(text("{} filters in {} groups over {}: {}", filters, groups, window.input_shape(), window));
    const auto op = [&](auto pass) { return std::make_shared<Convolution>(pass, window, filters, groups); };
    const Tensor x = whole_numbers_on_cpu(window.input_shape()),
                 w = whole_numbers_on_cpu(op(forward)->filter_shape());
    const Tensor dy = whole_numbers_on_cpu(window.output_shape(filters));
    const bool has_bias = up_to(2) == 1 && default_device().is_cpu() && !op(forward)->is_pointwise();
    check_kernel(op(forward), has_bias ? Tensors{x, w, whole_numbers_on_cpu({filters})} : Tensors{x, w});
    check_kernel(op(input_gradient), {dy, w});
    check_kernel(op(filter_gradient), {x, dy});
  }

  /// The same layer and input in float32 on the default device, and in float64 on the CPU. `terms` is the
  /// length of the longest sum.
  static void check_layer(const std::function<nn::Layer(DType)>& make, const Shape& shape,
                          std::int64_t terms) {
    const Tensor x = random_normal(shape, {.device = Device::cpu()});
    const auto results = [&](DType dtype, Device device) {
      const Device previous = set_default_device(device);
      const nn::Training training;
      const nn::Layer layer = make(dtype);
      const Tensor input = x.to(dtype).to(device).detach().set_requires_grad();
      (void)layer(input);
      for (const nn::NamedParameter& named : layer->parameters()) {
        const Tensor weight = named.parameter.value().detach();
        weight.copy_from((sin(counting(weight.shape(), float64)) / 8).to(float32).to(dtype));
      }
      const Tensor y = layer(input);
      y.backward(cos(counting(y.shape(), float64)).to(float32).to(dtype));
      std::vector<Values> all{values(y), values(input.grad())};
      for (const nn::NamedParameter& named : layer->parameters()) {
        if (const Tensor gradient = named.parameter.value().grad(); gradient.defined())
          all.push_back(values(gradient));
      }
      set_default_device(previous);
      return all;
    };
    const std::vector<Values> actual = results(float32, default_device());
    const std::vector<Values> expected = results(float64, Device::cpu());
    for (std::size_t i = 0; i < expected.size(); ++i)
      ASSERT_TRUE(near(actual[i], expected[i], tolerance_for(expected[i], float32, terms))) << "result " << i;
  }

 private:
  std::mt19937 random_{6035};
};

TEST_F(Sweep, Convolutions) {
  repeat(400, [&] {
    const bool is_pointwise = up_to(3) == 1, is_sequence = up_to(5) == 1;
    const auto taps = [&] { return is_pointwise ? 1 : one_of({1, 2, 3, 3, 5, 7}); };
    const auto stride = [&] { return one_of({1, 1, 2, 2, 3, 4}); };
    const Size2D size{is_sequence ? 1 : taps(), is_sequence && !is_pointwise ? up_to(40) : taps()};
    const Size2D strides = up_to(4) == 1 ? Size2D(stride(), stride()) : Size2D(stride());
    const Size2D dilation = one_of({1, 1, 1, 2, 3});
    const std::int64_t groups = up_to(4) == 1 ? up_to(20) : 1;
    const auto in_a_group = [&] { return groups > 1 ? one_of({1, 1, 2, 3, 8, 9}) : channels(); };
    const std::int64_t depth = in_a_group(), filters = groups * in_a_group();
    const auto extent = [&](std::int64_t window, std::int64_t step, std::int64_t most) {
      return (window - 1) * dilation.height + (up_to(2) == 1 ? step * up_to(most / step) : up_to(most));
    };
    const Shape images{up_to(5), is_sequence ? 1 : extent(size.height, strides.height, 24),
                       extent(size.width, strides.width, is_sequence ? 300 : 24), depth * groups};
    const auto margin = [&] { return up_to(5) - 1; };
    const Padding paddings[] = {Padding::valid, Padding::valid, Padding::same,
                                Padding({margin(), margin()}, {margin(), margin()})};
    const Window window = Window::over("sweep", images, size, strides, dilation, paddings[up_to(4) - 1]);
    check_convolution(window, filters, groups);
  });
}

// On the CPU, these have kernels of their own.
TEST_F(Sweep, ConvolutionsOfThreeByThree) {
  repeat(60, [&] {
    const auto many = [&] { return 15 + up_to(one_of({20, 20, 130})); };
    const Padding padding({up_to(4) - 1, up_to(3) - 1}, {up_to(4) - 1, up_to(3) - 1});
    check_convolution(
        Window::over("sweep", {1 + up_to(3), 12 + up_to(12), 12 + up_to(12), many()}, 3, 1, 1, padding),
        many(), 1);
  });
}

TEST_F(Sweep, DepthwiseConvolutions) {
  repeat(120, [&] {
    const std::int64_t count = 1 + channels();
    const Padding padding({up_to(5) - 1, up_to(5) - 1}, {up_to(5) - 1, up_to(5) - 1});
    const Window window = Window::over("sweep", {up_to(4), 12 + up_to(9), 12 + up_to(40), count},
                                       {up_to(7), up_to(7)}, {up_to(3), up_to(3)}, up_to(2), padding);
    check_convolution(window, count, count);
  });
}

TEST_F(Sweep, MatrixProducts) {
  repeat(200, [&] {
    const auto extent = [&] { return up_to(one_of({3, 70, 400})); };
    const std::int64_t batch = one_of({1, 1, 3}), m = extent(), k = extent(), n = extent();
    const auto matrices = [&](std::int64_t rows, std::int64_t columns) {
      const bool is_transposed = up_to(2) == 1;
      if (is_transposed) std::swap(rows, columns);
      const Tensor x =
          slice(whole_numbers_on_cpu({batch, rows, columns + up_to(3) - 1}), 2, {.stop = columns});
      return is_transposed ? swapaxes(x, 1, 2) : x;
    };
    SCOPED_TRACE(text("{} products of {} x {} by {} x {}", batch, m, k, k, n));
    check_kernel(std::make_shared<MatMul>(), {matrices(m, k), matrices(k, n)});
  });
}

TEST_F(Sweep, RecurrentLayers) {
  repeat(40, [&] {
    const Shape shape{up_to(19), up_to(9), channels()};
    const std::int64_t units = channels();
    const bool is_gru = up_to(2) == 1, bidirectional = up_to(2) == 1;
    SCOPED_TRACE(text("{} units over {}", units, shape));
    const auto make = [&](DType dtype) -> nn::Layer {
      const nn::RecurrentOptions options{
          .bidirectional = bidirectional, .return_sequences = true, .dtype = dtype};
      return is_gru ? nn::Layer(nn::GRU(units, options)) : nn::LSTM(units, options);
    };
    check_layer(make, shape, shape[0] * shape[1] + 4 * units + shape[2]);
  });
}

// On the CPU, threads divide up a weight matrix of this size instead of the sequences.
TEST_F(Sweep, WideRecurrentLayers) {
  if (!default_device().is_cpu()) GTEST_SKIP() << "it is about the CPU's kernel";
  repeat(4, [&] {
    const Shape shape{up_to(9), 3, 5};
    const std::int64_t units = 300 + up_to(300);
    const bool is_gru = up_to(2) == 1;
    const auto make = [&](DType dtype) -> nn::Layer {
      const nn::RecurrentOptions options{.return_sequences = true, .dtype = dtype};
      return is_gru ? nn::Layer(nn::GRU(units, options)) : nn::LSTM(units, options);
    };
    check_layer(make, shape, 4 * units);
  });
}

TEST_F(Sweep, BatchNorms) {
  repeat(80, [&] {
    const Shape shape{up_to(9) + 1, up_to(20), up_to(20) + 1, up_to(2) == 1 ? channels() : 4 * up_to(16)};
    SCOPED_TRACE(to_string(shape));
    check_layer([](DType dtype) { return nn::BatchNorm({.dtype = dtype}); }, shape,
                shape.elements() / shape[-1]);
  });
}

// Whole numbers keep the sums exact, so a kernel that works in 16 bits must round once, to the same value.
TEST_F(Sweep, SixteenBitConvolutionsRoundOnce) {
  if (!default_device().is_cpu()) GTEST_SKIP() << "it is about the CPU's kernels";
  repeat(60, [&] {
    const std::int64_t depth = 15 + channels(), size = one_of({1, 2, 3, 3, 5}),
                       groups = one_of({1, 1, depth});
    const Tensor x = whole_numbers_on_cpu({up_to(4), 9 + up_to(12), 9 + up_to(12), depth});
    const Tensor w = whole_numbers_on_cpu({groups > 1 ? depth : channels(), size, size, depth / groups});
    const Conv2DOptions options{.strides = one_of({1, 1, 2}), .padding = Padding::same, .groups = groups};
    const Tensor dy = whole_numbers_on_cpu(conv2d(x, w, options).shape());
    const auto results = [&](DType dtype) {
      const Tensors inputs{x.to(dtype).detach().set_requires_grad(),
                           w.to(dtype).detach().set_requires_grad()};
      const Tensor y = conv2d(inputs[0], inputs[1], options);
      Tensors all = grad(y, inputs, {.output_gradient = dy.to(dtype)});
      all.push_back(y);
      return all;
    };
    const DType dtype = up_to(2) == 1 ? bfloat16 : float16;
    const Tensors actual = results(dtype), exact = results(float64);
    for (const int i : {0, 1, 2}) ASSERT_TRUE(near(values(actual[i]), values(exact[i].to(dtype)), 0)) << i;
  });
}

// The shortcut of a residual block on RGB images. Each weight meets 32 * 16 * 16 ones.
TEST(Shortcut, AStridedPointwiseConvolutionOfFewChannelsHasTheRightFilterGradient) {
  if (!default_device().is_cpu()) GTEST_SKIP() << "it is about oneDNN";
  const auto gradient = [](const Shape& images, std::int64_t filters) {
    const Tensor w = ones({filters, 1, 1, images[3]}).set_requires_grad();
    sum(conv2d(ones(images), w, {.strides = 2})).backward();
    return values(w.grad());
  };
  EXPECT_EQ(gradient({32, 32, 32, 3}, 64), Values(64 * 3, 8192));
  EXPECT_EQ(gradient({32, 32, 32, 3}, 16), Values(16 * 3, 8192));
  EXPECT_EQ(gradient({32, 32, 32, 15}, 16), Values(16 * 15, 8192));
  EXPECT_EQ(gradient({8, 224, 224, 3}, 64), Values(64 * 3, 8 * 112 * 112));
}

}  // namespace
}  // namespace tare::test
