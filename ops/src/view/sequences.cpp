// The public functions for padded batches, which tare/ops/sequence.h declares.
#include <tare/ops/assemble.h>
#include <tare/ops/index.h>
#include <tare/ops/math.h>
#include <tare/ops/view.h>

#include "common/checks.h"
#include "index/lookup.h"
#include "replica/samples.h"
#include "sequence/padding.h"
#include "tensor/impl.h"
#include "tensor/tracer.h"

namespace tare {
namespace {

void require_sequences(std::string_view op, const Tensor& x) {
  if (x.rank() < 2) fail<ShapeError>("{}: got the shape {}, expected [batch, time, ...]", op, x.shape());
}

}  // namespace

Tensor with_lengths(const Tensor& x, const Tensor& lengths) {
  if (!lengths.defined()) return padded_to(x, {});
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
  if (!x.lengths().defined()) {
    require_unpadded("sequence_mask", x);
    const Tensor all = ones(x.shape().slice(0, 2), {boolean, x.device()});
    return labels_of(x).samples.axis < 2 ? with_samples(all, labels_of(x).samples, labels_of(x).shard) : all;
  }
  return arange(x.shape()[1], {int64, x.device()}) < expand_dims(x.lengths().to(x.device()), 1);
}

}  // namespace tare
