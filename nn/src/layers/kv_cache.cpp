// The KV cache for autoregressive decoding.
#include <tare/nn/kv_cache.h>
#include <tare/ops/attention.h>
#include <tare/ops/index.h>
#include <tare/ops/math.h>
#include <tare/ops/reduce.h>
#include <tare/ops/view.h>

#include "index/op.h"
#include "layers/checks.h"
#include "sequence/padding.h"
#include "tensor/tracer.h"

namespace tare::nn {
namespace {

/// Allocates `stored` as [batch, capacity, heads, features] on first use, and checks that `entries` match it.
void make_room(Tensor& stored, const Tensor& entries, std::int64_t capacity) {
  Shape shape = entries.shape();
  shape[1] = capacity;
  if (!stored.defined()) stored = eagerly([&] { return zeros(shape, like(entries)); });
  if (stored.shape() != shape || stored.dtype() != entries.dtype()) {
    fail<ShapeError>(
        "KVCache: got entries of {} {}, but it holds {} {}; make a new cache for another batch or layer",
        entries.dtype(), entries.shape(), stored.dtype(), stored.shape());
  }
}

void store(const Tensor& stored, const Tensor& entries, const Tensor& positions) {
  const Shape& shape = entries.shape();
  Scatter write("KVCache", {fold(stored.shape(), 1, 2), shape[1], true, false}, Scatter::Action::assign);
  write.what = "position";
  dispatch(write, {stored, broadcast_to(reshape(positions, {shape[0], shape[1], 1, 1}), shape), entries},
           {stored});
}

void check_cached(const Tensor& query, const Tensor& key, const Tensor& value, const Tensor& positions) {
  require_integers("KVCache", "positions", positions.dtype());
  for (const Tensor& x : {query, key, value}) {
    if (x.rank() != 4 || x.shape().slice(0, 2) != positions.shape() || x.elements() == 0) {
      fail<ShapeError>(
          "KVCache: got {} for positions of {}, expected [batch, time, heads, features] and [batch, time]",
          x.shape(), positions.shape());
    }
    require_unpadded("KVCache", x);
    if (needs_grad(x)) fail<GradientError>("KVCache: no gradient flows through a cache; use it under NoGrad");
  }
}

}  // namespace

struct KVCache::State {
  std::int64_t capacity;
  Tensor keys, values;
};

KVCache::KVCache(std::int64_t capacity) : state_(std::make_shared<State>()) {
  state_->capacity = at_least_one("KVCache", "positions", capacity);
}

std::int64_t KVCache::capacity() const { return state_->capacity; }

Tensor KVCache::attend(const Tensor& query, const Tensor& key, const Tensor& value, const Tensor& positions,
                       std::optional<double> scale) const {
  check_cached(query, key, value, positions);
  const Tensor at = positions.to(int64).to(key.device()), new_keys = lowered(key),
               new_values = lowered(value);
  Tensor &keys = real_or_dry(state_->keys), &values = real_or_dry(state_->values);
  if (ShapesOnly::active()) return dot_product_attention(query, key, value, {.scale = scale});
  make_room(keys, new_keys, capacity());
  make_room(values, new_values, capacity());
  store(keys, new_keys, at);
  store(values, new_values, at);

  // The lengths let the kernels stop early. With a single query, they also make a mask unnecessary.
  const bool is_single = at.shape()[1] == 1;
  const Tensor lengths = (is_single ? squeeze(at, 1) : max(at, 1)) + 1;
  const Tensor mask =
      is_single ? Tensor() : arange(capacity(), {int64, at.device()}) <= expand_dims(expand_dims(at, 1), -1);
  return dot_product_attention(query, attach_lengths(keys.detach(), lengths), values,
                               {.mask = mask, .scale = scale});
}

}  // namespace tare::nn
