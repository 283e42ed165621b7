// The embedding layers, plain and sharded.
#include <tare/nn/embedding.h>
#include <tare/ops/index.h>
#include <tare/ops/math.h>
#include <tare/ops/reduce.h>
#include <tare/ops/view.h>

#include <cmath>

#include "base/log.h"
#include "common/checks.h"
#include "index/lookup.h"
#include "layers/checks.h"
#include "model/quantized.h"
#include "replicas/sharded_lookup.h"
#include "sequence/padding.h"

namespace tare::nn {
namespace {

/// Returns `values` with the padding row set to zero. `values` holds the table's rows from `first` on.
Tensor without_padding_row(Tensor values, std::int64_t first, std::optional<std::int64_t> padding) {
  if (!padding || *padding < first || *padding >= first + values.shape()[0]) return values;
  values = values.clone();
  values[*padding - first].fill(0);
  return values;
}

Initializer initializer_for(const Shape& table, const EmbeddingOptions& options) {
  at_least_one("Embedding", "as input_dim", table[0]);
  at_least_one("Embedding", "as output_dim", table[1]);
  const auto padding = options.padding_index;
  if (padding && (*padding < 0 || *padding >= table[0])) {
    fail<ValueError>("Embedding: got a padding_index of {}, expected 0 to {}", *padding, table[0] - 1);
  }
  if (options.weights.defined() && options.weights.shape() != table) {
    fail<ShapeError>("Embedding: got weights of {}, expected {}", options.weights.shape(), table);
  }
  return [padding, weights = options.weights, otherwise = options.embeddings_initializer](
             const Shape& shape, const TensorOptions& kind) {
    return without_padding_row(weights.defined() ? weights.to(kind.dtype) : otherwise(shape, kind), 0,
                               padding);
  };
}

Tensor both(const Tensor& a, const Tensor& b) { return a.defined() ? logical_and(a, b) : b; }

}  // namespace

Embedding::Embedding(std::int64_t input_dim, std::int64_t output_dim, const EmbeddingOptions& options)
    : mask_zero_(options.mask_zero),
      sparse_(options.sparse),
      padding_index_(options.padding_index),
      weight_(add_parameter("weight", initializer_for({input_dim, output_dim}, options),
                            {options.dtype, options.embeddings_regularizer, Shape{input_dim, output_dim}})) {
  describe(text("{}, {}", input_dim, output_dim));
  ParameterState::of(weight_).may_stay_narrow = true;
}

Tensor Embedding::real_ids(const Tensor& ids) const {
  require_integers("Embedding", "ids", ids.dtype());
  Tensor real = real_positions(ids);
  if (real.defined()) real = broadcast_to(real, ids.shape());
  return padding_index_ ? both(real, ids != *padding_index_) : real;
}

Tensor Embedding::look_up(const Tensor& ids, const Tensor& real) const {
  if (table_of(weight_) != nullptr)
    return look_up_sharded_rows(own_part(weight_), weight_.shape()[0], ids, real);
  const Tensor table = stored_value(weight_, weight_.shape()), rows = look_up_rows(table, ids, real, sparse_);
  if (!is_quantized(table)) return rows.to(weight_.dtype());
  return dequantized(rows, look_up_rows(expand_dims(scales_of(table), 1), ids, real, false));
}

void Embedding::shard(const EmbeddingOptions& options) const {
  if (options.embeddings_regularizer) {
    fail<ValueError>(
        "ShardedEmbedding: got a regulariser, which would touch every row in every step; use the "
        "optimizer's weight_decay");
  }
  if (options.weights.defined()) return nn::shard(weight_, {});
  if (!treats_rows_alike(options.embeddings_initializer)) {
    if (const Bytes whole(weight_.shape().elements() * size_of(options.dtype)); whole > 1_GiB) {
      write_log(LogLevel::warning,
                text("ShardedEmbedding: its initialiser needs the whole table ({}) in each process's host "
                     "memory; the uniform, normal and constant initialisers avoid this",
                     whole));
    }
    return nn::shard(weight_, {});
  }
  nn::shard(weight_, [initializer = options.embeddings_initializer, padding = padding_index_](
                         std::int64_t first, const Shape& shape, const TensorOptions& kind) {
    return without_padding_row(initializer(shape, kind), first, padding);
  });
}

Tensor Embedding::forward(const Tensor& ids) const {
  // One id for each sample, as in a step of decoding, has no padding to find.
  if (!mask_zero_ || ids.lengths().defined() || ids.rank() == 1) return look_up(ids, real_ids(ids));
  require_shape(ids.rank() == 2, "Embedding with mask_zero", ids, "[batch, time]");
  const Tensor padded = attach_lengths(ids.detach(), sum(ids != 0, 1));
  const Tensor real = real_ids(padded);
  require_none("mask_zero",
               "a row has ids after a 0, but padding must come last; pad on the right, as pad_sequences() "
               "does, and keep the id 0 for padding alone.",
               any(logical_and(ids != 0, logical_not(sequence_mask(padded))), 1));
  return look_up(padded, real);
}

EmbeddingBag::EmbeddingBag(std::int64_t input_dim, std::int64_t output_dim, Combiner combiner,
                           const EmbeddingOptions& options)
    : Embedding(input_dim, output_dim, options), combiner_(combiner) {}

Tensor EmbeddingBag::forward(const Tensor& ids) const {
  require_shape(ids.rank() >= 2, "EmbeddingBag", ids, "[batch, ..., bag]");
  const Tensor real = mask_zero_ ? both(real_ids(ids), ids != 0) : real_ids(ids);
  const Tensor rows = look_up(ids, real);
  if (combiner_ == Combiner::sum || ids.shape()[-1] == 0) return sum(rows, -2);
  if (!real.defined()) return combiner_ == Combiner::mean ? mean(rows, -2) : max(rows, -2);
  const Tensor count = sum(real, -1, {.keepdims = true});
  if (combiner_ == Combiner::mean) return sum(rows, -2) / maximum(count, 1);
  return where(count > 0, max(where(expand_dims(real, -1), rows, -HUGE_VAL), -2), 0);
}

ShardedEmbedding::ShardedEmbedding(std::int64_t input_dim, std::int64_t output_dim,
                                   const EmbeddingOptions& options)
    : Embedding(input_dim, output_dim, options) {
  shard(options);
}

ShardedEmbeddingBag::ShardedEmbeddingBag(std::int64_t input_dim, std::int64_t output_dim, Combiner combiner,
                                         const EmbeddingOptions& options)
    : EmbeddingBag(input_dim, output_dim, combiner, options) {
  shard(options);
}

}  // namespace tare::nn
