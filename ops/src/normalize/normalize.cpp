// BatchNorm, LayerNorm and RMSNorm. Where no single kernel applies, they are written as chains of
// element-wise ops that end in sums, which the compiler fuses. Each chain subtracts the mean again, because
// that is cheaper than a pass through memory, and the backward pass then needs to save only the input.
#include "normalize/normalize.h"

#include <tare/ops/assemble.h>
#include <tare/ops/math.h>
#include <tare/ops/reduce.h>
#include <tare/ops/view.h>

#include "autograd/node.h"
#include "base/environment.h"
#include "common/aligned.h"
#include "common/checks.h"
#include "dispatch/elementwise.h"
#include "dispatch/registry.h"
#include "elementwise/apply.h"
#include "normalize/op.h"
#include "replica/collectives.h"
#include "replica/context.h"
#include "replica/micro_batches.h"
#include "replica/samples.h"
#include "sequence/padding.h"
#include "tensor/tracer.h"

namespace tare {
namespace {

Tensor wide(const Tensor& x) { return x.to(compute_type(x.dtype())); }

/// What the backward pass saves. get() recomputes the standardised input.
struct Standardized {
  Tensor get() const { return (wide(x.get()) - mean.get()) * scale.get(); }
  Saved x, mean, scale;
};

Tensor only(const Saved& real, const Tensor& x) { return real ? where(real.get(), x, 0) : x; }
Tensor channel_sums(const Tensor& x) { return sum_to(x, {x.shape()[-1]}); }

Shape image_shape(const Tensor& x) {
  return {x.shape()[0], 1, x.shape().slice(1, x.rank() - 1).elements(), x.shape()[-1]};
}
Tensor as_images(const Tensor& x) { return reshape(aligned(x), image_shape(x)); }

/// Returns whether one kernel can compute the statistics of all of `x`. That rules out padding, and a step
/// that is to run in tiles, since each tile would need its own statistics.
bool is_whole(const Tensor& x) {
  return !x.lengths().defined() && x.elements() > x.shape()[-1] && !this_thread.prefers_tiles;
}

/// Returns whether to use cuDNN, which by default only eager code does. In a compiled step, chains move fewer
/// bytes, because they fuse with the addition and the activation that follow. They also need no recompilation
/// for each batch size.
bool library_offers(const Tensor& x, const Tensor& weight, double epsilon) {
  const bool stays_eager = current_mode() == Mode::eager;
  if (x.device().is_cpu() || !is_whole(x) || !has_kernels() ||
      !environment_switch("TARE_CUDNN_NORM", stays_eager))
    return false;
  const auto images = TensorSpec::dense(image_shape(x), x.dtype());
  const auto each = TensorSpec::dense(weight.shape(), weight.dtype());
  const auto offers = [&](LibraryBatchNorm::Pass pass, const Specs& inputs) {
    return try_prepare(LibraryBatchNorm(pass, epsilon), {x.device(), inputs, {images, each, each}}) !=
           nullptr;
  };
  return offers(LibraryBatchNorm::Pass::forward, {images, each, each}) &&
         offers(LibraryBatchNorm::Pass::backward, {images, each, each, each, images});
}

/// Replaces this replica's statistics by the statistics of all replicas. Each variance is about its own mean,
/// so no precision is lost.
void merge_statistics(BatchNormalized& own) {
  const std::int64_t channels = own.mean.elements();
  const Tensor all = all_gather(concat({own.mean, own.variance, reshape(own.count, {1})}));
  const Tensor means = slice(all, 1, {0, channels});
  const Tensor variances = slice(all, 1, {channels, 2 * channels});
  const Tensor counts = slice(all, 1, {.start = -1});
  own.count = sum(counts);
  const Tensor shares = counts / maximum(own.count, 1);
  own.mean = sum(shares * means, 0);
  own.variance = sum(shares * (variances + square(means - own.mean)), 0);
}

Backward by_library(const Tensor& x, const Tensor& weight, const Tensor& bias, double epsilon,
                    BatchNormalized& result) {
  const Tensor images = as_images(x);
  const Tensors out = dispatch(LibraryBatchNorm(LibraryBatchNorm::Pass::forward, epsilon),
                               {images, aligned(weight), aligned(bias)});
  result = {reshape(out[0], x.shape()), out[1], maximum(1 / square(out[2]) - epsilon, 0),
            full({}, x.elements() / x.shape()[-1], like(weight))};
  return [epsilon, kept = Standardized{Saved(images), Saved(out[1]), Saved(out[2])},
          weight = Saved(weight)](const Tensors& g) {
    Tensors gradients =
        dispatch(LibraryBatchNorm(LibraryBatchNorm::Pass::backward, epsilon),
                 {kept.x.get(), aligned(weight.get()), kept.mean.get(), kept.scale.get(), as_images(g[0])});
    gradients[0] = reshape(gradients[0], g[0].shape());
    return gradients;
  };
}

Backward by_chains(const Tensor& x, const Tensor& weight, const Tensor& bias, double epsilon,
                   bool across_replicas, BatchNormalized& result) {
  const Saved real =
      x.lengths().defined() && x.rank() > 2 ? Saved(leading(sequence_mask(x), x.rank())) : Saved();
  result.count = real ? (sum(real.get()) * x.shape().slice(2, x.rank() - 1).elements()).to(weight.dtype())
                      : full({}, x.shape().slice(0, x.rank() - 1).elements(), like(weight));
  Tensor count = maximum(result.count, 1);
  if (is_whole(x) && x.dtype() != float64) {
    const Tensors moments = dispatch(ChannelMoments(), {x});
    result.mean = moments[0];
    result.variance = moments[1];
  } else {
    result.mean = channel_sums(only(real, wide(x))) / count;
    result.variance = channel_sums(only(real, square(wide(x) - result.mean))) / count;
  }
  if (across_replicas) {
    merge_statistics(result);
    count = maximum(result.count, 1);
  }
  const Tensor scale = rsqrt(result.variance + epsilon);
  const Tensor gain = scale * weight;
  result.y = only(real, (wide(x) - result.mean) * gain + bias).to(x.dtype());
  return [real, across_replicas, kept = Standardized{Saved(x), Saved(result.mean), Saved(scale)},
          gain = Saved(gain), count = Saved(count)](const Tensors& g) {
    // dy is recomputed in each chain, so that it is never stored.
    const auto dy = [&] { return only(real, wide(g[0])); };
    const Tensor dbias = channel_sums(dy());
    const Tensor dweight = channel_sums(dy() * (wide(kept.x.get()) - kept.mean.get())) * kept.scale.get();
    // dweight and dbias are returned unreduced, because they are all-reduced later with the other parameters'
    // gradients.
    const Tensor both = across_replicas ? stack({dbias, dweight}) : Tensor();
    if (across_replicas) all_reduce(both);
    const Tensor shift = (across_replicas ? both[0] : dbias) / count.get();
    const Tensor slope = (across_replicas ? both[1] : dweight) * kept.scale.get() / count.get();
    const Tensor dx = (dy() - shift - (wide(kept.x.get()) - kept.mean.get()) * slope) * gain.get();
    return Tensors{only(real, dx).to(g[0].dtype()), dweight, dbias};
  };
}

Backward layer_norm_by_rows(const Tensor& x, const Tensor& weight, const Tensor& bias, double epsilon,
                            Tensor& y) {
  using enum LayerNormRows::Pass;
  const Tensor dense = aligned(x);
  const bool centres = bias.defined();
  Tensors inputs{dense, aligned(weight)};
  if (centres) inputs.push_back(aligned(bias));
  const Tensors out = dispatch(LayerNormRows(forward, centres, epsilon), inputs);
  y = out[0];
  return [centres, epsilon, kept = Standardized{Saved(dense), Saved(out[1]), Saved(out[2])},
          weight = Saved(weight)](const Tensors& g) {
    const std::int64_t rows = g[0].elements() / g[0].shape()[-1];
    const Tensors parts =
        dispatch(LayerNormRows(backward, centres, epsilon, LayerNormRows::parts_of(rows, g[0].device())),
                 {aligned(g[0]), kept.x.get(), aligned(weight.get()), kept.mean.get(), kept.scale.get()});
    return Tensors{parts[0], sum(parts[1], 0), centres ? sum(parts[2], 0) : Tensor()};
  };
}

Backward layer_norm_by_chains(const Tensor& x, const Tensor& weight, const Tensor& bias, double epsilon,
                              Tensor& y) {
  static constexpr auto average = [](const Tensor& of) { return mean(of, -1, {.keepdims = true}); };
  const bool centres = bias.defined();
  const Tensor centre = centres ? average(wide(x)) : zeros({}, like(weight));
  const Standardized kept{Saved(x), Saved(centre), Saved(rsqrt(average(square(wide(x) - centre)) + epsilon))};
  y = (centres ? kept.get() * weight + bias : kept.get() * weight).to(x.dtype());
  return [centres, kept, weight = Saved(weight)](const Tensors& g) {
    const auto scaled = [&] { return wide(g[0]) * weight.get(); };
    const Tensor shift = centres ? average(scaled()) : kept.mean.get();
    const Tensor slope = average(scaled() * kept.get());
    return Tensors{((scaled() - shift - kept.get() * slope) * kept.scale.get()).to(g[0].dtype()),
                   channel_sums(wide(g[0]) * kept.get()), centres ? channel_sums(wide(g[0])) : Tensor()};
  };
}

/// Computes BatchNorm from (x, weight, bias) for second derivatives.
Tensors batch_norm_in_simpler_ops(const Tensors& in, const Tensor& lengths, double epsilon,
                                  bool across_replicas) {
  const Tensor& x = in[0];
  const Tensor real = lengths.defined() && x.rank() > 2
                          ? leading(sequence_mask(attach_lengths(x.detach(), lengths)), x.rank())
                          : ones({}, {boolean, x.device()});
  const auto total = [&](const Tensor& terms) {
    const Tensor own = channel_sums(where(real, terms, 0));
    return across_replicas ? sum_over_replicas(own) : own;
  };
  const Tensor values = where(real, wide(x), 0);
  const Tensor count = maximum(total(broadcast_to(ones({}, like(values)), x.shape())), 1);
  const Tensor centred = values - total(values) / count;
  const Tensor y = centred * (rsqrt(total(square(centred)) / count + epsilon) * in[1]) + in[2];
  return {where(real, y, 0).to(x.dtype())};
}

/// Computes LayerNorm from (x, weight, bias) for second derivatives. Without a bias it computes RMSNorm.
Tensors layer_norm_in_simpler_ops(const Tensors& in, double epsilon) {
  const auto average = [](const Tensor& of) { return mean(of, -1, {.keepdims = true}); };
  const Tensor centred = in[2].defined() ? wide(in[0]) - average(wide(in[0])) : wide(in[0]);
  const Tensor y = centred * rsqrt(average(square(centred)) + epsilon) * in[1];
  return {(in[2].defined() ? y + in[2] : y).to(in[0].dtype())};
}

}  // namespace

BatchNormalized batch_norm(const Tensor& x, const Tensor& weight, const Tensor& bias, double epsilon,
                           bool synchronized) {
  MicroBatches::refuse_statistics("BatchNorm");
  require_batch_first("batch_norm", x);
  const bool across_replicas = synchronized && replica_count() > 1;
  BatchNormalized result;
  Backward backward;
  {
    const NoGrad no_grad;
    const AxesIgnored axes_ignored;
    backward = !across_replicas && library_offers(x, weight, epsilon)
                   ? by_library(x, weight, bias, epsilon, result)
                   : by_chains(x, weight, bias, epsilon, across_replicas, result);
    if (!synchronized && replica_count() > 1) merge_statistics(result);
  }
  map_axes("batch_norm", x, result.y, AxisMap::kept(x.rank()));
  attach_fixed_gradient("batch_norm", Tensors{x, weight, bias}, {&result.y, 1}, std::move(backward));
  attach_decomposition(result.y, {x, weight, bias},
                       [=, lengths = save_if(x.lengths().defined(), x.lengths())](const Tensors& in) {
                         return batch_norm_in_simpler_ops(in, lengths ? lengths.get() : Tensor(), epsilon,
                                                          across_replicas);
                       });
  return result;
}

Tensor layer_norm(const Tensor& x, const Tensor& weight, const Tensor& bias, double epsilon) {
  const std::string_view name = bias.defined() ? "layer_norm" : "rms_norm";
  require_unmixed(name, x, x.rank() - 1);
  for (const PaddedAxis& padded : padded_axes(x)) {
    if (padded.time.axis == x.rank() - 1) refuse_padding(name, x);
  }
  const bool has_kernel = x.elements() > 0 && (x.device().is_cpu() || LayerNormRows::takes(spec_of(weight)));
  Tensor y;
  Backward backward;
  {
    const NoGrad no_grad;
    const AxesIgnored axes_ignored;
    backward = (has_kernel ? layer_norm_by_rows : layer_norm_by_chains)(x, weight, bias, epsilon, y);
  }
  map_axes(name, x, y, AxisMap::kept(x.rank()));
  attach_fixed_gradient(name, Tensors{x, weight, bias}, {&y, 1}, std::move(backward));
  attach_decomposition(y, {x, weight, bias},
                       [epsilon](const Tensors& in) { return layer_norm_in_simpler_ops(in, epsilon); });
  return y;
}

}  // namespace tare
