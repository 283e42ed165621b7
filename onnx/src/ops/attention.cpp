// The Attention and RotaryEmbedding ops.
#include <tare/ops/assemble.h>
#include <tare/ops/attention.h>
#include <tare/ops/index.h>
#include <tare/ops/view.h>

#include <cmath>

#include "base/fail.h"
#include "ops/functions.h"

namespace tare::onnx {
namespace {

/// Returns an input as [batch, time, heads, features]. ONNX supplies either [batch, heads, time, features] or
/// [batch, time, heads * features].
Tensor by_heads(const Call& call, std::size_t input, std::string_view heads) {
  const Value x = call[input];
  if (x.rank() == 4) return x.in_order({0, 2, 1, 3});
  if (x.rank() != 3) fail<ShapeError>("{}: got {}, expected three or four axes", call.node.type, x.shape());
  return reshape(x.plain(), {x.shape()[0], x.shape()[1], call.integer(heads), -1});
}

Value like_first_input(const Call& call, const Tensor& y) {
  return call.inputs[0].rank() == 4 ? Value(y, {0, 2, 1, 3}) : Value(flatten(y, 2));
}

}  // namespace

Values run_attention(const Call& call) {
  const auto with_past = [&](std::size_t input, std::size_t past) {
    const Tensor now = by_heads(call, input, "kv_num_heads");
    return call.has(past) ? concat({by_heads(call, past, "kv_num_heads"), now}, 1) : now;
  };
  const Tensor query = by_heads(call, 0, "q_num_heads"), key = with_past(1, 4), value = with_past(2, 5);
  const std::int64_t sources = key.shape()[1], past = call.has(4) ? call.inputs[4].shape()[-2] : 0;
  DotProductAttentionOptions options{.is_causal = call.flag("is_causal") && past == 0};
  if (call.node.find("scale") != nullptr) options.scale = call.real("scale", 1);
  if (call.has(3)) {
    Tensor given = call.plain(3);
    const bool is_mask = given.dtype() == boolean;
    if (given.shape()[-1] < sources) {  // Keys beyond the end of a short mask are masked out.
      std::vector<Margin> margins(given.rank());
      margins.back().after = sources - given.shape()[-1];
      given = pad(given, margins, is_mask ? Scalar(false) : Scalar(-HUGE_VAL));
    }
    (is_mask ? options.mask : options.bias) = given;
  }
  if (call.flag("is_causal") && past > 0) {
    const Tensor earlier = tril(ones({query.shape()[1], sources}, {boolean, call.device}), past);
    options.mask = options.mask.defined() ? logical_and(options.mask, earlier) : earlier;
  }
  return {like_first_input(call, dot_product_attention(query, key, value, options)),
          {key, {0, 2, 1, 3}},
          {value, {0, 2, 1, 3}}};
}

Values run_rotary(const Call& call) {
  const Tensor x = by_heads(call, 0, "num_heads");
  const std::int64_t given = call.integer("rotary_embedding_dim", 0),
                     turned = given > 0 ? given : x.shape()[3];
  const auto factor = [&](std::size_t input) {
    const Tensor table = call.has(3) ? take(call.plain(input), call.plain(3)) : call.plain(input);
    return expand_dims(slice(table, -1, {.stop = turned / 2}), 2);
  };
  const bool is_interleaved = call.flag("interleaved");
  const Tensor a = slice(x, 3, is_interleaved ? Slice{0, turned, 2} : Slice{0, turned / 2});
  const Tensor b = slice(x, 3, is_interleaved ? Slice{1, turned, 2} : Slice{turned / 2, turned});
  const Tensor cosines = factor(1), sines = factor(2);
  const Tensor y =
      flatten(stack({a * cosines - b * sines, a * sines + b * cosines}, is_interleaved ? 4 : 3), 3);
  return {like_first_input(call, turned < x.shape()[3] ? concat({y, slice(x, 3, {.start = turned})}, 3) : y)};
}

}  // namespace tare::onnx
