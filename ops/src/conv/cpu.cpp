// Chooses the CPU's kernel for a convolution.
#include "conv/cpu.h"

#include <array>

#include "dispatch/registry.h"
#include "host/parallel.h"
#include "matmul/op.h"

namespace tare {
namespace {

/// A 1x1 convolution. Each pass is one matrix product, with the pixels as rows.
class PointwiseConvolution final : public Kernel {
 public:
  PointwiseConvolution(const Convolution& op, DType dtype)
      : swaps_(op.pass == Convolution::Pass::filter_gradient) {
    const std::int64_t pixels = op.window.output_shape(1).elements(), channels = op.window.channels;
    const auto rows = [&](std::int64_t m, std::int64_t n) { return TensorSpec::dense({m, n}, dtype); };
    const auto columns = [&](std::int64_t m, std::int64_t n) { return TensorSpec{dtype, {m, n}, {1, m}}; };
    const Specs inputs = op.pass == Convolution::Pass::forward
                             ? Specs{rows(pixels, channels), columns(channels, op.filters)}
                         : op.pass == Convolution::Pass::input_gradient
                             ? Specs{rows(pixels, op.filters), rows(op.filters, channels)}
                             : Specs{columns(op.filters, pixels), rows(pixels, channels)};
    product_ = prepare(MatMul(), {Device::cpu(), inputs, MatMul().infer(inputs)});
    workspace_bytes = product_->workspace_bytes;
  }

  void run(const Launch& launch) const override {
    const std::array inputs = {launch.inputs[swaps_ ? 1 : 0], launch.inputs[swaps_ ? 0 : 1]};
    product_->run({.inputs = inputs, .outputs = launch.outputs, .workspace = launch.workspace});
  }

 private:
  bool swaps_;
  std::shared_ptr<const Kernel> product_;
};

bool is_depthwise(const Convolution& op) {
  const auto& [batch, channels, rows, columns] = op.window;
  return op.groups > 1 && op.groups == channels && op.filters == channels &&
         rows.taps * columns.taps <= most_depthwise_taps;
}

/// Winograd's transforms pay off only with many channels for each tile, and many tiles for each filter.
bool suits_winograd(const Convolution& op) {
  const auto& [batch, channels, rows, columns] = op.window;
  const auto is_plain = [](const Slide& slide) {
    return slide.taps == 3 && slide.stride == 1 && slide.dilation == 1 && slide.output >= 4;
  };
  return is_plain(rows) && is_plain(columns) && op.groups == 1 && std::min(channels, op.filters) >= 16 &&
         batch * ceil_div(rows.output, 2) * ceil_div(columns.output, 2) >= 96;
}

/// With small images and many channels, oneDNN's direct kernels are slow: they spend their time rearranging
/// the filters, and the rows are too short to fill a register.
bool is_small_and_deep(const Convolution& op) {
  return op.window.rows.output * op.window.columns.output <= 16 &&
         std::min(op.window.channels, op.filters) / op.groups >= 128;
}

/// For the filter gradient of a strided 1x1 convolution, oneDNN packs the pixels that it reads into a
/// scratchpad sized for their channels, but addresses it by blocks of 8 or 16 channels. With fewer channels
/// than a block it writes past the end (https://github.com/uxlfoundation/oneDNN/issues/6035).
bool overruns_in_onednn(const Convolution& op) {
  const auto& [batch, channels, rows, columns] = op.window;
  return op.pass == Convolution::Pass::filter_gradient && rows.taps * columns.taps == 1 &&
         rows.stride * columns.stride > 1 && channels / op.groups < 16;
}

/// Chooses among the general kernels, which support only float32 and float64.
std::unique_ptr<Kernel> general_convolution(const Op& any, const Signature& signature) {
  const auto& op = static_cast<const Convolution&>(any);
  const DType dtype = signature.inputs[0].dtype;
  if (dtype == float64 || signature.saves_workspace || is_small_and_deep(op) || overruns_in_onednn(op))
    return unfolded_convolution(op, dtype);
  if (auto kernel = long_filter_gradient(op)) return kernel;
  // With channels last, oneDNN is slower than unfolding for these filter gradients.
  if (op.pass == Convolution::Pass::filter_gradient && op.groups == 1) return unfolded_convolution(op, dtype);
  return onednn_convolution(op, signature.inputs.size() > 2);
}

const KernelRegistration convolution_on_cpu(typeid(Convolution), DeviceType::cpu, cpu_convolution,
                                            {.cached = true});

}  // namespace

std::unique_ptr<Kernel> cpu_convolution(const Op& any, const Signature& signature) {
  const auto& op = static_cast<const Convolution&>(any);
  const DType dtype = signature.inputs[0].dtype;
  if (op.is_pointwise()) return std::make_unique<PointwiseConvolution>(op, dtype);
  if (dtype != float64 && is_depthwise(op)) return depthwise_convolution(op, dtype);
  if (dtype != float64 && suits_winograd(op) && !signature.saves_workspace)
    return winograd_convolution(op, dtype);
  return prepare_widened(general_convolution, Widen::halves, op, signature);
}

}  // namespace tare
