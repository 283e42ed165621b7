// ctc_loss() and ctc_greedy_decode(). The kernels are in steps.h.
#include <tare/ops/assemble.h>
#include <tare/ops/ctc.h>
#include <tare/ops/index.h>
#include <tare/ops/math.h>
#include <tare/ops/reduce.h>
#include <tare/ops/sequence.h>
#include <tare/ops/softmax.h>
#include <tare/ops/view.h>

#include "autograd/node.h"
#include "common/checks.h"
#include "ctc/steps.h"
#include "dispatch/elementwise.h"
#include "index/lookup.h"
#include "replica/samples.h"
#include "select/select.h"
#include "sequence/padding.h"
#include "tensor/impl.h"

namespace tare {
namespace {

void check_logits(std::string_view op, const Tensor& logits, std::int64_t blank) {
  require_floating(op, logits.dtype());
  if (logits.rank() != 3)
    fail<ShapeError>("{}: got logits of {}, expected [batch, time, classes]", op, logits.shape());
  if (blank < 0 || blank >= logits.shape()[2])
    fail<ValueError>("{}: got a blank of {}, expected the index of one of the {} classes", op, blank,
                     logits.shape()[2]);
  require_batch_first(op, logits);
  require_unmixed(op, logits, 1);
}

/// Shifts `x` by `by` places towards the end of its second axis, and fills the start with `filler`.
Tensor delayed(const Tensor& x, std::int64_t by, Scalar filler) {
  return slice(pad(x, {{}, {by, 0}}, filler), 1, {.stop = x.shape()[1]});
}

/// Computes the losses from the inputs of CtcPaths with differentiable ops, one time step at a time, for
/// second derivatives.
Tensor ctc_in_simpler_ops(const Tensors& in, std::int64_t blank) {
  const Tensor &scores = in[0], &labels = in[1];
  const std::int64_t batch = labels.shape()[0], states = 2 * labels.shape()[1] + 1;
  const Tensor pairs = pad(expand_dims(labels, 2), {{}, {0, 1}, {1, 0}}, blank);
  const Tensor classes = slice(reshape(pairs, {batch, states + 1}), 1, {.stop = states});
  const Tensor may_skip = classes != delayed(classes, 2, blank);
  const Tensor emitted = take_along_axis(scores, expand_dims(classes, 1), 2);
  const Tensor state = arange(states, {int64, scores.device()}), last = expand_dims(2 * in[3], 1);
  // The empty sum is 0, but keeps the result in the graph even if there are no time steps.
  Tensor paths = where(state == 0, expand_dims(sum(slice(emitted, 1, {.stop = 0}), {1, 2}), 1), -INFINITY);
  for (std::int64_t step = 0; step < scores.shape()[1]; ++step) {
    const Tensors ways{paths, delayed(paths, 1, -INFINITY),
                       where(may_skip, delayed(paths, 2, -INFINITY), -INFINITY)};
    paths = where(expand_dims(in[2] > step, 1), logsumexp(stack(ways), 0) + select(emitted, 1, step), paths);
  }
  return -logsumexp(where(logical_or(state == last, state == last - 1), paths, -INFINITY), 1);
}

template <class T>
Tensor ctc_by_paths(const Tensors& inputs, std::int64_t blank) {
  const Shape& shape = inputs[0].shape();
  const CtcSizes sizes{{}, shape[0], shape[1], shape[2], inputs[1].shape()[1], blank};
  const Tensors out = dispatch(PerTask(CtcPaths<T>{sizes, false}), inputs);
  if (!needs_grad(inputs[0])) return out[1];
  attach_fixed_gradient(
      "ctc_loss", inputs, {&out[1], 1},
      [sizes, kept = std::vector<Saved>(inputs.begin(), inputs.end()), paths = Saved(out[0]),
       losses = Saved(out[1])](const Tensors& g) {
        Tensors operands;
        for (const Saved& x : kept) operands.push_back(x.get());
        const Tensor reversed = dispatch(PerTask(CtcPaths<T>{sizes, true}), operands)[0];
        const Tensor gradient = zeros(operands[0].shape(), like(operands[0]));
        operands.insert(operands.end(), {paths.get(), reversed, losses.get(), g[0], gradient});
        return Tensors{dispatch(PerTask(CtcGradient<T>{sizes}), operands, {gradient})[0], {}, {}, {}};
      });
  attach_decomposition(out[1], inputs,
                       [blank](const Tensors& in) { return Tensors{ctc_in_simpler_ops(in, blank)}; });
  return out[1];
}

Tensor unlabelled_ctc(const Tensor& logits, const Tensor& labels, const CtcOptions& options) {
  const AxesIgnored axes_ignored;
  const Device device = logits.device();
  const std::int64_t classes = logits.shape()[2];
  const Tensor given = fill_padding(labels).to(int64);
  require_below("ctc_loss", "label", given, classes);
  require_none("ctc_loss",
               "a label is the blank; reserve a class for the blank, and if the labels are padded, attach "
               "their lengths with with_lengths().",
               logical_and(sequence_mask(labels), given == options.blank));
  const auto lengths = [&](const Tensor& x) { return clip(lengths_or_full(x).to(device), 0, x.shape()[1]); };
  const Tensors inputs{log_softmax(fill_padding(logits).to(compute_type(logits.dtype()))),
                       clip(given, 0, classes - 1), lengths(logits), lengths(labels)};
  const Tensor losses =
      with_real_type(logits.dtype(), [&]<class T>(T) { return ctc_by_paths<T>(inputs, options.blank); });
  return (options.zero_infinity ? where(losses == INFINITY, 0, losses) : losses).to(logits.dtype());
}

}  // namespace

Tensor ctc_loss(const Tensor& logits, const Tensor& labels, const CtcOptions& options) {
  check_logits("ctc_loss", logits, options.blank);
  if (const std::string_view squashed_by = TensorImpl::of(logits).squashed_by; !squashed_by.empty())
    fail<ValueError>(
        "ctc_loss: got the output of {0}, expected logits; remove the {0} from the model's last layer",
        squashed_by);
  require_integers("ctc_loss", "labels", labels.dtype());
  if (labels.rank() != 2 || labels.shape()[0] != logits.shape()[0]) {
    fail<ShapeError>(
        "ctc_loss: got labels of {} for logits of {}, expected [batch, length] and [batch, time, classes]",
        labels.shape(), logits.shape());
  }
  require_batch_first("ctc_loss", labels);
  return map_samples("ctc_loss", labels,
                     map_samples("ctc_loss", logits, unlabelled_ctc(logits, labels, options)));
}

Tensor ctc_greedy_decode(const Tensor& logits, std::int64_t blank) {
  check_logits("ctc_greedy_decode", logits, blank);
  const Tensor decoded = [&] {
    const AxesIgnored axes_ignored;
    const Tensor best = where(sequence_mask(logits), argmax(logits, 2), blank);
    const auto [positions, counts] =
        true_positions(logical_and(best != blank, best != delayed(best, 1, blank)), best.shape()[1]);
    return padded_to(take_along_axis(best, positions, 1), counts);
  }();
  return map_samples("ctc_greedy_decode", logits, decoded);
}

}  // namespace tare
