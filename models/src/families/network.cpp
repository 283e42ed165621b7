#include "families/network.h"

#include <tare/core/autograd.h>
#include <tare/ops/math.h>
#include <tare/ops/view.h>

namespace tare::models {

void Network::require_fit(const Tensor& ids) const {
  if (ids.rank() != 2 || ids.shape()[1] == 0)
    refuse<ShapeError>("got ids of shape {}, expected [batch, time] with at least one token",
                       to_string(ids.shape()));
  if (ids.shape()[1] > max_positions) {
    refuse<ValueError>("got {} tokens, but the model has only {} positions; truncate the text, or split it",
                       ids.shape()[1], max_positions);
  }
}

nn::Activation activation_of(const Config& config, const std::string& key, const std::string& otherwise) {
  const std::string name = config.get(key, otherwise);
  if (name == "gelu_new" || name == "gelu_pytorch_tanh" || name == "gelu_fast") return nn::gelu_tanh;
  for (const char* same : {"gelu", "relu", "relu6", "silu", "swish", "mish", "tanh", "sigmoid", "linear"}) {
    if (name == same) return name;
  }
  config.refuse_option(key);
}

std::int64_t heads_of(const Config& config, const std::string& key, std::int64_t otherwise,
                      std::int64_t features) {
  const std::int64_t heads = config.count(key, otherwise);
  if (features % heads != 0) config.refuse_value(key, fmt::format("a divisor of {}", features));
  return heads;
}

std::optional<std::int64_t> padding_id(const Config& config, std::optional<std::int64_t> otherwise) {
  if (config.has("pad_token_id")) return config.get<std::int32_t>("pad_token_id", 0);
  return config.json.contains("pad_token_id") ? std::nullopt : otherwise;
}

Tensor look_up(const nn::Embedding& table, const Tensor& ids, std::optional<std::int64_t> padding) {
  const Tensor rows = table(ids);
  return padding && needs_grad(rows) ? where(expand_dims(ids == *padding, -1), rows.detach(), rows) : rows;
}

Tensor in_heads(const Tensor& x, std::int64_t heads) {
  return reshape(x, {x.shape()[0], x.shape()[1], heads, x.shape()[2] / heads});
}

}  // namespace tare::models
