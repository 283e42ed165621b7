// Attention of queries, [batch, targets, features], to values, [batch, sources, features]. The padding of the
// keys and values is left out, and a query with nothing left to attend to gets weights of 0.
//
//   Tensor context = attention(state, memory);
//   Tensor y = heads(x, {.use_causal_mask = true});
#pragma once

#include <tare/nn/layers.h>

namespace tare::nn {

struct AttendOptions {
  Tensor key = {};   ///< The values if undefined.
  Tensor mask = {};  ///< Bool, true to attend; [batch, targets, sources], where any extent may be 1.
  bool use_causal_mask = false;  ///< Query i attends to sources 0 to i.
};

struct Attended {
  Tensor output;
  Tensor weights;  ///< [batch, targets, sources], or with heads [batch, heads, targets, sources]. Before
                   ///< dropout.
};

/// What the three kinds share. With one input, a layer attends from that to itself.
class TARE_API AttentionLayer : public Module {
 public:
  using Module::operator();
  Tensor operator()(const Tensor& query, const Tensor& value, const AttendOptions& options = {}) const;
  Tensor operator()(const Tensor& x, const AttendOptions& options) const { return (*this)(x, x, options); }
  Attended attend(const Tensor& query, const Tensor& value, const AttendOptions& options = {}) const;
  Tensor forward(const Tensor& x) const override;

 private:
  Attended checked_compute(const Tensor& query, const Tensor& value, const AttendOptions& options) const;
  /// `allowed` is like AttendOptions::mask, with padding and causality added.
  virtual Attended compute(const Tensor& query, const Tensor& key, const Tensor& value,
                           const Tensor& allowed) const = 0;
};

struct AttentionOptions {
  bool use_scale = false;  ///< Multiply the scores by a learnt scalar, "scale".
  double dropout = 0;      ///< Of the weights.
  DType dtype = float32;
};

/// Luong's: a score is the dot product of query and key.
class TARE_API Attention : public AttentionLayer {
 public:
  explicit Attention(const AttentionOptions& options = {});

 private:
  Attended compute(const Tensor& query, const Tensor& key, const Tensor& value,
                   const Tensor& allowed) const override;

  Dropout dropout_;
  std::optional<Parameter> scale_;
};

struct AdditiveAttentionOptions {
  bool use_scale = true;
  double dropout = 0;
  DType dtype = float32;
};

/// Bahdanau's: a score is the sum of "scale" * tanh(query + key) over the features.
class TARE_API AdditiveAttention : public AttentionLayer {
 public:
  explicit AdditiveAttention(const AdditiveAttentionOptions& options = {});

 private:
  Attended compute(const Tensor& query, const Tensor& key, const Tensor& value,
                   const Tensor& allowed) const override;

  Dropout dropout_;
  std::optional<Parameter> scale_;
};

struct MultiHeadAttentionOptions {
  std::optional<std::int64_t> value_dim = {};  ///< For each head; key_dim if absent.
  double dropout = 0;
  bool use_bias = true;
  std::optional<std::int64_t> output_dim = {};  ///< The query's features if absent.
  Initializer kernel_initializer = glorot_uniform;
  DType dtype = float32;
};

/// Scaled dot-product attention in `num_heads` heads of `key_dim` features each, between the Dense layers
/// "query", "key" and "value" and a last one of "output_weight" and "output_bias".
class TARE_API MultiHeadAttention : public AttentionLayer {
 public:
  MultiHeadAttention(std::int64_t num_heads, std::int64_t key_dim,
                     const MultiHeadAttentionOptions& options = {});

 private:
  Attended compute(const Tensor& query, const Tensor& key, const Tensor& value,
                   const Tensor& allowed) const override;

  std::int64_t heads_;
  std::optional<std::int64_t> output_dim_;
  Dropout dropout_;
  Dense query_, key_, value_;
  Parameter weight_;
  std::optional<Parameter> bias_;
};

}  // namespace tare::nn
