// Attention of queries, [batch, targets, features], to values, [batch, sources, features]. The padding of the
// keys and values is left out, and a query with nothing left to attend to gets weights of 0.
//
//   Tensor context = attention(state, memory);
//   Tensor y = heads(x, {.use_causal_mask = true});
#pragma once

#include <tare/nn/layers.h>
#include <tare/ops/attention.h>

namespace tare::nn {

struct AttendOptions {
  Tensor key = {};   ///< The values if undefined.
  Tensor mask = {};  ///< Bool, true to attend; [batch, targets, sources], where any extent may be 1.
  bool use_causal_mask = false;  ///< Query i attends to sources 0 to i.
  Tensor bias = {};  ///< Is added to the scores. It broadcasts to [batch, heads, targets, sources].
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
  /// Also gives the weights, and so takes memory for every pair of a query and a key.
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
  Attended compute(const Call& call) const override;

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
  Attended compute(const Call& call) const override;

  std::optional<Parameter> scale_;
};

struct MultiHeadAttentionOptions {
  std::optional<std::int64_t> value_dim = {};  ///< For each head; key_dim if absent.
  double dropout = 0;
  bool use_bias = true;
  std::optional<std::int64_t> output_dim = {};  ///< The query's features if absent.
  Initializer kernel_initializer = glorot_uniform;
  DType dtype = float32;
  /// A divisor of num_heads, for grouped-query attention. Each head has its own if absent.
  std::optional<std::int64_t> num_key_value_heads = {};
};

/// dot_product_attention() in `num_heads` heads of `key_dim` features each, between the Dense layers
/// "query", "key" and "value" and a last one of "output_weight" and "output_bias".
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
