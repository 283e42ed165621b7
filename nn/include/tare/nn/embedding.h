// Embedding layers, which map integer ids to learnt vectors.
//
//   nn::Sequential model{nn::Embedding(8000, 64, {.mask_zero = true}), nn::GRU(128), nn::Dense(2)};
#pragma once

#include <tare/nn/module.h>

namespace tare::nn {

/// Options for Embedding, EmbeddingBag and their sharded forms.
struct EmbeddingOptions {
  Initializer embeddings_initializer = uniform();
  std::optional<Regularizer> embeddings_regularizer = {};
  /// Treats the zeros at the end of each row of `[batch, time]` ids as padding, and attaches the resulting
  /// sequence lengths to the output. A zero before a non-zero id throws an IndexError. Ids that already have
  /// lengths keep them.
  bool mask_zero = false;
  /// Pretrained initial weights, of shape `[input_dim, output_dim]`. They are copied and converted to
  /// `dtype`.
  Tensor weights = {};
  /// An id that always maps to zeros. Its row of the table gets no gradient.
  std::optional<std::int64_t> padding_index = {};
  /// Makes the gradient sparse, so that it holds only the rows that the batch used. Optimizers then update
  /// only those rows, and apply momentum and weight decay only to them. With a regulariser or a tied layer,
  /// the gradient is dense again.
  bool sparse = false;
  DType dtype = float32;
};

/// Looks up a vector for each id. Ids range from 0 to `input_dim - 1`, and an input of shape `[...]` gives an
/// output of shape `[..., output_dim]`.
class TARE_API Embedding : public Module {
 public:
  Embedding(std::int64_t input_dim, std::int64_t output_dim, const EmbeddingOptions& options = {});
  Tensor forward(const Tensor& ids) const override;
  /// Returns the table, a parameter named "weight" of shape `[input_dim, output_dim]`. To tie an output layer
  /// to the table, pass it as DenseOptions::tied_weight.
  const Parameter& weight() const { return weight_; }

 private:
  friend class EmbeddingBag;
  friend class ShardedEmbedding;
  friend class ShardedEmbeddingBag;

  /// Returns a mask of the ids that are neither padding nor `padding_index`, or an undefined tensor if no id
  /// needs masking.
  Tensor real_ids(const Tensor& ids) const;
  Tensor look_up(const Tensor& ids, const Tensor& real) const;
  void shard(const EmbeddingOptions& options) const;

  bool mask_zero_, sparse_;
  std::optional<std::int64_t> padding_index_;
  Parameter weight_;
};

/// How EmbeddingBag combines the vectors of one bag.
enum class Combiner : std::uint8_t { mean, sum, max };

/// Looks up a bag of ids and combines their vectors into one, for features with several values. An input of
/// shape `[..., bag]` gives an output of shape `[..., output_dim]`.
///
/// The layer ignores the padding of a padded batch, the `padding_index`, and with `mask_zero` every id of 0.
/// An empty bag gives zeros.
class TARE_API EmbeddingBag : public Embedding {
 public:
  EmbeddingBag(std::int64_t input_dim, std::int64_t output_dim, Combiner combiner = Combiner::mean,
               const EmbeddingOptions& options = {});
  Tensor forward(const Tensor& ids) const override;

 private:
  Combiner combiner_;
};

/// An Embedding whose table is sharded across the strategy's replicas, for a table that is too large for one
/// device. It gives the same results as an Embedding with `sparse` gradients.
///
/// Each replica holds an equal share of the rows and of their optimizer state. A hash assigns the rows, so
/// skewed ids do not overload one replica. A step transfers each distinct id, its row and its gradient once.
/// It touches no other rows, so its time hardly depends on the size of the table.
///
/// Saved files hold an ordinary table, and load on any number of replicas. In a multi-process job, all ranks
/// must save or load together. They stream the table, and each rank keeps its share on the host until its
/// next step.
///
/// The limits are:
///
/// - The layer cannot have a regulariser, and its weight cannot be tied.
/// - On a GPU, the host waits once per lookup to learn how many rows to transfer.
/// - Outside the replicas, calling the model or `weight().value()` gathers the whole table on one device. In
///   a multi-process job, such a call of the model is an error, and `value()` or EarlyStopping's
///   `restore_best_weights` copies the whole table to every host. Use Trainer::predict() and ModelCheckpoint
///   instead.
/// - Pretrained `weights` need the whole table in each host's memory once. So do all initialisers except
///   `constant`, `uniform`, `normal` and the He and LeCun ones.
/// - If the loss is not finite, the error names the step but not the layer at fault.
class TARE_API ShardedEmbedding : public Embedding {
 public:
  ShardedEmbedding(std::int64_t input_dim, std::int64_t output_dim, const EmbeddingOptions& options = {});
};

/// An EmbeddingBag whose table is sharded across the strategy's replicas. ShardedEmbedding describes the
/// sharding and its limits.
class TARE_API ShardedEmbeddingBag : public EmbeddingBag {
 public:
  ShardedEmbeddingBag(std::int64_t input_dim, std::int64_t output_dim, Combiner combiner = Combiner::mean,
                      const EmbeddingOptions& options = {});
};

}  // namespace tare::nn
