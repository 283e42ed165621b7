#include <tare/ops/assemble.h>
#include <tare/ops/index.h>
#include <tare/ops/math.h>
#include <tare/ops/view.h>

#include "common/checks.h"
#include "dispatch/mode.h"
#include "index/lookup.h"
#include "replica/samples.h"
#include "sequence/padding.h"
#include "tensor/impl.h"

namespace tare {
namespace {

void require_sequences(std::string_view op, const Tensor& x) {
  if (x.rank() < 2) fail<ShapeError>("{}: got the shape {}, expected [batch, time, ...]", op, x.shape());
}

Tensor with_other_lengths(const Tensor& x, const Tensor& lengths) {
  return attach_lengths(reshape(x, x.shape()), lengths);
}

}  // namespace

Tensor leading(const Tensor& x, int rank) {
  Shape shape = x.shape();
  while (shape.rank() < rank) shape.push_back(1);
  return reshape(x, shape);
}

Tensor fill_padding(const Tensor& x, Scalar value) {
  if (!x.lengths().defined()) return x;
  return where(leading(sequence_mask(x), x.rank()), x, x.dtype() == boolean ? Scalar(false) : value);
}

Tensor padded_to(const Tensor& x, const Tensor& lengths) {
  return fill_padding(with_other_lengths(x, lengths));
}

Tensor part_of(std::string_view op, const Tensor& x, const Range& range) {
  Tensor part = subview(op, x, range);
  if (range.axis != 1 || range.step < 0 || !x.lengths().defined() || part.lengths().defined()) return part;
  return attach_lengths(
      part, clip(floor_divide(x.lengths() + (range.step - 1 - range.start), range.step), 0, range.count));
}

void require_unpadded(std::string_view op, const Tensor& x) {
  if (!x.lengths().defined()) return;
  fail<ValueError>(
      "{}: got a padded batch of {}, whose padding would affect the result; use the 1-D layers, or drop the "
      "lengths with with_lengths(x, {{}})",
      op, x.shape());
}

Tensor lengths_or_full(const Tensor& x) {
  return x.lengths().defined() ? x.lengths() : full({x.shape()[0]}, x.shape()[1], {int64, Device::cpu()});
}

Tensor with_lengths(const Tensor& x, const Tensor& lengths) {
  if (!lengths.defined()) return with_other_lengths(x, {});
  require_sequences("with_lengths", x);
  require_integers("with_lengths", "lengths", lengths.dtype());
  if (lengths.shape() != Shape{x.shape()[0]}) {
    fail<ShapeError>("with_lengths: got lengths of {} for {}, expected one for each sequence",
                     lengths.shape(), x.shape());
  }
  if (const Storage& block = *TensorImpl::of(x).storage;
      current_mode() == Mode::eager && !block.has_memory() && !block.is_released()) {
    const ShapesOnly for_a_placeholder;
    const OwnerScope owner(memory::Kind::data);
    return with_lengths(x, lengths);
  }
  const Tensor own = lengths.to(int64).clone();
  require_below("with_lengths", "length", own, x.shape()[1] + 1);
  return padded_to(x, own);
}

Tensor pad_sequences(const Tensors& sequences) {
  if (sequences.empty()) fail<ValueError>("pad_sequences: got no sequences");
  std::vector<std::int64_t> lengths;
  for (const Tensor& x : sequences) {
    if (x.rank() == 0)
      fail<ShapeError>("pad_sequences: sequence {} is a scalar, expected [time, ...]", lengths.size());
    lengths.push_back(x.shape()[0]);
  }
  const std::int64_t longest = std::ranges::max(lengths);
  Tensors padded;
  for (const Tensor& x : sequences) {
    std::vector<Margin> margins(x.rank());
    margins[0].after = longest - x.shape()[0];
    padded.push_back(pad(x, margins));
  }
  return attach_lengths(stack(padded), Tensor::from(lengths));
}

Tensor pad_sequences(const std::vector<std::vector<std::int64_t>>& sequences) {
  std::vector<std::int64_t> lengths;
  for (const auto& tokens : sequences) lengths.push_back(std::ssize(tokens));
  const std::int64_t longest = lengths.empty() ? 0 : std::ranges::max(lengths);
  std::vector<std::int64_t> all(sequences.size() * longest);
  for (std::size_t i = 0; i < sequences.size(); ++i)
    std::ranges::copy(sequences[i], all.begin() + i * longest);
  return attach_lengths(Tensor::from(all, {std::ssize(sequences), longest}), Tensor::from(lengths));
}

Tensor sequence_mask(const Tensor& x) {
  require_sequences("sequence_mask", x);
  if (!x.lengths().defined())
    return with_sample_axis(ones(x.shape().slice(0, 2), {boolean, x.device()}),
                            sample_axis(x).axis < 2 ? sample_axis(x) : SampleAxis());
  return arange(x.shape()[1], {int64, x.device()}) < expand_dims(x.lengths().to(x.device()), 1);
}

}  // namespace tare
