// CausalLM, which connects a family's network to the files that it is loaded from.
#include <tare/models/causal_lm.h>
#include <tare/ops/index.h>

#include "families/decoder.h"
#include "pretrained/origin.h"

namespace tare::models {
namespace {

std::shared_ptr<const Decoder> decoder_for(const Origin& origin) {
  origin.require(Origin::Kind::decoder);
  return (origin.config.json["model_type"] == "gpt2" ? make_gpt2 : make_llama)(origin.config);
}

}  // namespace

CausalLM::CausalLM(const Repository& model, const ModelOptions& options)
    : CausalLM(std::make_shared<Origin>(model, options)) {}

CausalLM::CausalLM(const std::shared_ptr<Origin>& origin) : CausalLM(origin, decoder_for(*origin)) {}

CausalLM::CausalLM(const std::shared_ptr<Origin>& origin, std::shared_ptr<const Decoder> decoder)
    : Model(*decoder, origin), decoder_(std::move(decoder)) {
  if (const auto path = origin->options.config_only ? std::nullopt : origin->base.find(generation_file))
    origin->generation_config.emplace(*path);
  origin->open_weights();
  origin->load(*this, *decoder_);
}

Tensor CausalLM::forward(const Tensor& ids) const {
  decoder_->require_fit(ids);
  return decoder_->head.value()(
      decoder_->hidden_states(ids, {arange(ids.shape()[1], {int64, ids.device()})}));
}

std::vector<nn::KVCache> CausalLM::new_cache(std::int64_t capacity) const {
  if (capacity > max_positions())
    refuse<ValueError>("new_cache: got a capacity of {}, but the model has only {} positions", capacity,
                       max_positions());
  std::vector<nn::KVCache> cache;
  while (cache.size() < decoder_->layers()) cache.emplace_back(capacity);
  return cache;
}

Tensor CausalLM::hidden_states(const Tensor& ids, const Tensor& positions,
                               std::span<const nn::KVCache> cache) const {
  decoder_->require_fit(ids);
  if (cache.size() != decoder_->layers())
    refuse<ValueError>("hidden_states: got {} caches, expected the {} that new_cache() returns", cache.size(),
                       decoder_->layers());
  return in_own_name([&] { return decoder_->hidden_states(ids, {positions, cache}); });
}

Tensor CausalLM::logits(const Tensor& hidden_states) const {
  return in_own_name([&] { return decoder_->head.value()(hidden_states); });
}

Pretrained<CausalLM> causal_lm(const std::string& model, const ModelOptions& options) {
  const CausalLM loaded(Repository(model), options);
  return {loaded, Origin::of(loaded).load_tokenizer()};
}

}  // namespace tare::models
