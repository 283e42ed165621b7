// Attention layers. Queries have the shape `[batch, targets, features]`, and keys and values
// `[batch, sources, features]`. Padded keys and values are ignored. If a query has nothing to attend to, all
// its attention weights are 0.
//
//   Tensor context = attention(state, memory);
//   Tensor y = heads(x, {.use_causal_mask = true});
#pragma once

#include <tare/nn/layers.h>
#include <tare/ops/attention.h>

namespace tare::nn {

/// Options for one call of an attention layer.
struct AttendOptions {
  Tensor key = {};  ///< The keys. If this is undefined, the values also serve as the keys.
  /// A bool tensor that is true where a query may attend to a source. Its shape is
  /// `[batch, targets, sources]`, and any of those extents may be 1.
  Tensor mask = {};
  bool use_causal_mask = false;  ///< Lets query i attend only to sources 0 to i.
  /// Added to the scores before the softmax. It must broadcast to `[batch, heads, targets, sources]`.
  Tensor bias = {};
};

/// The result of AttentionLayer::attend().
struct Attended {
  Tensor output;  ///< The layer's output, of shape `[batch, targets, features]`.
  /// The attention weights before dropout. Their shape is `[batch, targets, sources]`, or
  /// `[batch, heads, targets, sources]` for MultiHeadAttention.
  Tensor weights;
};

/// The base class of Attention, AdditiveAttention and MultiHeadAttention. Called with a single input, an
/// attention layer computes self-attention.
///
/// Attention and MultiHeadAttention use dot_product_attention(), whose memory grows linearly with the
/// sequence length, unless you call attend().
class TARE_API AttentionLayer : public Module {
 public:
  using Module::operator();
  /// Attends from `query` to `value`, and returns one output for each query.
  Tensor operator()(const Tensor& query, const Tensor& value, const AttendOptions& options = {}) const;
  /// Computes self-attention with options, such as a causal mask.
  Tensor operator()(const Tensor& x, const AttendOptions& options) const { return (*this)(x, x, options); }
  /// Returns the attention weights as well as the output. That needs memory for every pair of a query and a
  /// key.
  Attended attend(const Tensor& query, const Tensor& value, const AttendOptions& options = {}) const;
  Tensor forward(const Tensor& x) const override;

 protected:
  AttentionLayer(std::string_view name, double dropout);
  struct Call;

 private:
  Attended checked_compute(const Tensor& query, const Tensor& value, const AttendOptions& options,
                           bool wants_weights) const;
  virtual Attended compute(const Call& call) const = 0;

  double dropout_;
};

/// Options for Attention.
struct AttentionOptions {
  bool use_scale = false;  ///< Multiplies the scores by a learnt scalar parameter named "scale".
  double dropout = 0;      ///< The dropout rate for the attention weights.
  DType dtype = float32;
};

/// Luong attention, in which a score is the dot product of a query and a key. Queries and keys must have the
/// same number of features.
class TARE_API Attention : public AttentionLayer {
 public:
  explicit Attention(const AttentionOptions& options = {});

 private:
  Attended compute(const Call& call) const override;

  std::optional<Parameter> scale_;
};

/// Options for AdditiveAttention.
struct AdditiveAttentionOptions {
  bool use_scale = true;  ///< Learns one factor per feature, in a parameter named "scale".
  double dropout = 0;     ///< The dropout rate for the attention weights.
  DType dtype = float32;
};

/// Bahdanau attention, in which a score is the sum of `scale * tanh(query + key)` over the features. Queries
/// and keys must have the same number of features.
class TARE_API AdditiveAttention : public AttentionLayer {
 public:
  explicit AdditiveAttention(const AdditiveAttentionOptions& options = {});

 private:
  Attended compute(const Call& call) const override;

  std::optional<Parameter> scale_;
};

/// Options for MultiHeadAttention.
struct MultiHeadAttentionOptions {
  /// The size of each head's values. The default is `key_dim`.
  std::optional<std::int64_t> value_dim = {};
  double dropout = 0;    ///< The dropout rate for the attention weights.
  bool use_bias = true;  ///< Gives all four projections a bias.
  /// The number of output features. The default is the number of features of the query.
  std::optional<std::int64_t> output_dim = {};
  Initializer kernel_initializer = glorot_uniform;
  DType dtype = float32;
  /// The number of key and value heads, for grouped-query attention. It must divide `num_heads`, which is
  /// also the default.
  std::optional<std::int64_t> num_key_value_heads = {};
};

/// Multi-head scaled dot-product attention, with `num_heads` heads of `key_dim` features each.
///
/// The input projections are Dense layers named "query", "key" and "value". The output projection has the
/// parameters "output_weight" and "output_bias". It is not a Dense, so add_lora() does not adapt it.
class TARE_API MultiHeadAttention : public AttentionLayer {
 public:
  MultiHeadAttention(std::int64_t num_heads, std::int64_t key_dim,
                     const MultiHeadAttentionOptions& options = {});

 private:
  Attended compute(const Call& call) const override;

  std::int64_t heads_, key_heads_;
  std::optional<std::int64_t> output_dim_;
  Dense query_, key_, value_;
  Parameter weight_;
  std::optional<Parameter> bias_;
};

}  // namespace tare::nn
