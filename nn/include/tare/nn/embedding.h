// From integers to learnt vectors.
//
//   nn::Sequential model{nn::Embedding(8000, 64, {.mask_zero = true}), nn::GRU(128), nn::Dense(2)};
#pragma once

#include <tare/nn/module.h>

namespace tare::nn {

struct EmbeddingOptions {
  Initializer embeddings_initializer = uniform();
  std::optional<Regularizer> embeddings_regularizer = {};
  /// For ids of [batch, time] that have no lengths: the zeros at the end of each row are padding, and the
  /// result has lengths. A zero before another id is an IndexError.
  bool mask_zero = false;
  Tensor weights =
      {};  ///< Pretrained, of [input_dim, output_dim]. They are copied, and converted to `dtype`.
  /// This id always gives zeros, and its row gets no gradient.
  std::optional<std::int64_t> padding_index = {};
  /// The gradient holds only the rows that were used, and optimizers update only those, their momentum and
  /// weight decay included. A regulariser or a tied layer makes it dense again.
  bool sparse = false;
  DType dtype = float32;
};

/// Ids of [...], from 0 to input_dim - 1, to [..., output_dim]. "weight" is [input_dim, output_dim].
class TARE_API Embedding : public Module {
 public:
  Embedding(std::int64_t input_dim, std::int64_t output_dim, const EmbeddingOptions& options = {});
  Tensor forward(const Tensor& ids) const override;
  const Parameter& weight() const { return weight_; }

 private:
  friend class EmbeddingBag;
  friend class ShardedEmbedding;
  friend class ShardedEmbeddingBag;

  /// Which ids are neither padding nor the padding index. Undefined if all are.
  Tensor real_ids(const Tensor& ids) const;
  Tensor look_up(const Tensor& ids, const Tensor& real) const;
  void shard(const EmbeddingOptions& options) const;

  bool mask_zero_, sparse_;
  std::optional<std::int64_t> padding_index_;
  Parameter weight_;
};

enum class Combiner : std::uint8_t { mean, sum, max };

/// For features with several values: ids of [..., bag] to [..., output_dim]. It leaves out the padding of a
/// padded batch, the padding index and, with mask_zero, every 0. An empty bag gives zeros.
class TARE_API EmbeddingBag : public Embedding {
 public:
  EmbeddingBag(std::int64_t input_dim, std::int64_t output_dim, Combiner combiner = Combiner::mean,
               const EmbeddingOptions& options = {});
  Tensor forward(const Tensor& ids) const override;

 private:
  Combiner combiner_;
};

/// An Embedding with `sparse` gradients, for a table that is too large for one device. Its rows and their
/// optimizer state are spread evenly over the strategy's replicas, and only those that a step uses travel.
/// Results and saved files are the same. It takes no regulariser, and cannot be tied. See
/// docs/guide/distributed.md.
class TARE_API ShardedEmbedding : public Embedding {
 public:
  ShardedEmbedding(std::int64_t input_dim, std::int64_t output_dim, const EmbeddingOptions& options = {});
};

/// The same for an EmbeddingBag.
class TARE_API ShardedEmbeddingBag : public EmbeddingBag {
 public:
  ShardedEmbeddingBag(std::int64_t input_dim, std::int64_t output_dim, Combiner combiner = Combiner::mean,
                      const EmbeddingOptions& options = {});
};

}  // namespace tare::nn
