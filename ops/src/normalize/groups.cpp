// group_norm(), by a kernel on the CPU, and by simpler ops on a GPU or for a padded batch.
#include <tare/ops/math.h>
#include <tare/ops/reduce.h>
#include <tare/ops/view.h>

#include "autograd/node.h"
#include "normalize/normalize.h"
#include "normalize/op.h"
#include "replica/samples.h"
#include "sequence/padding.h"
#include "tensor/tracer.h"

namespace tare {
namespace {

/// `in` is (x, weight, bias), where x is [batch, positions, channels]. The mask `real` broadcasts against x,
/// or is undefined if there is no padding. Each sum over the positions fuses with the ops that feed it.
Tensor group_norm_in_simpler_ops(const Tensors& in, const Tensor& real, std::int64_t groups, double epsilon) {
  const std::int64_t batch = in[0].shape()[0], channels = in[0].shape()[2];
  const auto only_real = [&](const Tensor& x) { return real.defined() ? where(real, x, 0) : x; };
  const Operand positions = real.defined() ? Operand(maximum(sum(real, 1, {.keepdims = true}), 1))
                                           : Operand(std::max<std::int64_t>(in[0].shape()[1], 1));
  const auto mean_of_group = [&](const Tensor& terms) {
    const Tensor each = reshape(sum(only_real(terms), 1), {batch, groups, channels / groups});
    const Tensor of_group = broadcast_to(mean(each, 2, {.keepdims = true}), each.shape());
    return reshape(of_group, {batch, 1, channels}) / positions;
  };
  const Tensor x = only_real(in[0].to(in[1].dtype())), centred = x - mean_of_group(x);
  return only_real(centred * (rsqrt(mean_of_group(square(centred)) + epsilon) * in[1]) + in[2])
      .to(in[0].dtype());
}

Tensor group_norm_by_kernel(const Tensors& inputs, std::int64_t groups, double epsilon) {
  using enum GroupNormImages::Pass;
  const Tensors out = dispatch(GroupNormImages(forward, groups, epsilon), inputs);
  if (std::ranges::none_of(inputs, needs_grad)) return out[0];
  attach_fixed_gradient(
      "group_norm", inputs, {out.data(), 1},
      [op = GroupNormImages(backward, groups, epsilon), x = Saved(inputs[0]), weight = Saved(inputs[1]),
       mean = Saved(out[1]), scale = Saved(out[2])](const Tensors& g) {
        const Tensors parts = dispatch(op, {g[0], weight.get(), x.get(), mean.get(), scale.get()});
        return Tensors{parts[0], sum(parts[1], 0), sum(parts[2], 0)};
      });
  attach_decomposition(out[0], inputs, [=](const Tensors& in) {
    return Tensors{group_norm_in_simpler_ops(in, {}, groups, epsilon)};
  });
  return out[0];
}

}  // namespace

Tensor group_norm(const Tensor& x, std::int64_t groups, const Tensor& weight, const Tensor& bias,
                  double epsilon) {
  for (const PaddedAxis& padded : padded_axes(x)) {
    if (padded.time.axis == x.rank() - 1 || padded.batch.axis != 0) refuse_padding("group_norm", x);
  }
  const Tensor y = [&] {
    const AxesIgnored axes_ignored;
    const Shape places = x.shape().slice(0, x.rank() - 1);
    const std::int64_t positions = places.slice(1, places.rank()).elements();
    const Tensors inputs{reshape(x, {places[0], positions, x.shape()[-1]}), weight, bias};
    const Tensor real = real_positions(x);
    if (x.device().is_cpu() && x.elements() > 0 && !real.defined())
      return reshape(group_norm_by_kernel(inputs, groups, epsilon), x.shape());
    const Tensor each =
        real.defined() ? reshape(broadcast_to(real, join(places, {1})), {places[0], positions, 1}) : real;
    return reshape(group_norm_in_simpler_ops(inputs, each, groups, epsilon), x.shape());
  }();
  if (Tracer* tracer = exporting_tracer(); tracer != nullptr && labels_of(x).padded.empty())
    tracer->add_call("group_norm", {x, weight, bias}, {y}, {static_cast<double>(groups), epsilon});
  for (int axis = 1; axis < x.rank(); ++axis) require_unmixed("group_norm", x, axis);
  return map_axes("group_norm", x, y, AxisMap::kept(x.rank()));
}

}  // namespace tare
