#include "inference/sampler.h"

#include <tare/ops/random.h>

#include <cmath>

#include "pretrained/origin.h"

namespace tare::models {
namespace {

/// Refuses settings that would change even greedy decoding. Sampling settings are ignored instead, because
/// the caller chooses how to sample.
void require_plain_decoding(const Config& config) {
  const std::pair<const char*, Config::Json> usual[] = {{"num_beams", 1},
                                                        {"min_length", 0},
                                                        {"min_new_tokens", 0},
                                                        {"no_repeat_ngram_size", 0},
                                                        {"guidance_scale", 1},
                                                        {"token_healing", false},
                                                        {"penalty_alpha", 0},
                                                        {"encoder_repetition_penalty", 1},
                                                        {"bad_words_ids", {}},
                                                        {"force_words_ids", {}},
                                                        {"suppress_tokens", {}},
                                                        {"begin_suppress_tokens", {}},
                                                        {"sequence_bias", {}},
                                                        {"stop_strings", {}},
                                                        {"forced_bos_token_id", {}},
                                                        {"forced_eos_token_id", {}},
                                                        {"watermarking_config", {}},
                                                        {"exponential_decay_length_penalty", {}}};
  for (const auto& [key, value] : usual)
    config.require(key, value, "; remove it, or set use_generation_config to false (--no-generation-config)");
}

Ids end_tokens(const Config& config) {
  const char* key = "eos_token_id";
  return config.has(key) && config.json[key].is_number() ? Ids{config.get<std::int64_t>(key, 0)}
                                                         : config.get<Ids>(key, {});
}

struct Candidate {
  double weight;
  std::int64_t id;
};

bool is_likelier(const Candidate& a, const Candidate& b) {
  return std::tie(b.weight, a.id) < std::tie(a.weight, b.id);
}

double total_of(const std::vector<Candidate>& candidates) {
  double total = 0;
  for (const Candidate& each : candidates) total += each.weight;
  return total;
}

void keep_nucleus(std::vector<Candidate>& candidates, double share) {
  const double total = total_of(candidates);
  // Candidates below this weight sum to less than the share that is cut off, so none of them can be in the
  // nucleus. Dropping them first avoids sorting most of the vocabulary.
  const double least = (1 - share) * total / static_cast<double>(candidates.size());
  std::erase_if(candidates, [&](const Candidate& each) { return each.weight < least; });
  std::ranges::sort(candidates, is_likelier);
  std::size_t count = 1;
  for (double sum = candidates[0].weight; count < candidates.size() && sum < share * total; ++count)
    sum += candidates[count].weight;
  candidates.resize(count);
}

}  // namespace

Sampler::Sampler(const CausalLM& model, const GenerateOptions& options)
    : temperature_(options.temperature), top_p_(options.top_p), top_k_(options.top_k) {
  const Origin& origin = Origin::of(model);
  const Config& own =
      options.use_generation_config && origin.generation_config ? *origin.generation_config : origin.config;
  if (options.use_generation_config) {
    require_plain_decoding(own);
    repetition_penalty_ = own.positive("repetition_penalty", 1);
  }
  repetition_penalty_ = options.repetition_penalty.value_or(repetition_penalty_);
  stop_tokens =
      options.stop_tokens ? *options.stop_tokens : end_tokens(own.has("eos_token_id") ? own : origin.config);

  if (!(temperature_ >= 0 && std::isfinite(temperature_)))
    refuse<ValueError>("generate: got a temperature of {}, expected at least 0", temperature_);
  if (!(top_p_ > 0 && top_p_ <= 1))
    refuse<ValueError>("generate: got a top_p of {}, expected above 0 and at most 1", top_p_);
  if (top_k_ && *top_k_ < 1) refuse<ValueError>("generate: got a top_k of {}, expected at least 1", *top_k_);
  if (!(repetition_penalty_ > 0 && std::isfinite(repetition_penalty_)))
    refuse<ValueError>("generate: got a repetition_penalty of {}, expected a finite number above 0",
                       repetition_penalty_);
  if (temperature_ == 0 && (top_p_ < 1 || top_k_ > 1))
    refuse<ValueError>("generate: top_k and top_p are for sampling, so they need a temperature above 0");
}

std::int64_t Sampler::pick(std::span<float> logits, const std::set<std::int64_t>& seen) const {
  if (const auto penalty = static_cast<float>(repetition_penalty_); penalty != 1) {
    for (const std::int64_t id : seen)
      logits[id] = logits[id] < 0 ? logits[id] * penalty : logits[id] / penalty;
  }
  const auto best = std::ranges::max_element(logits);
  if (!std::isfinite(*best) || std::ranges::count_if(logits, [](float x) { return std::isnan(x); }) > 0)
    refuse<NonFiniteError>("generate: the model's logits are NaN or infinite");
  return temperature_ == 0 ? best - logits.begin() : draw(logits, *best);
}

std::int64_t Sampler::draw(std::span<const float> logits, float best) const {
  std::vector<Candidate> candidates;
  candidates.reserve(logits.size());
  for (const float logit : logits)
    candidates.push_back({std::exp((logit - best) / temperature_), std::ssize(candidates)});
  if (top_k_ && *top_k_ < std::ssize(candidates)) {
    std::ranges::partial_sort(candidates, candidates.begin() + *top_k_, is_likelier);
    candidates.resize(*top_k_);
  }
  if (top_p_ < 1) keep_nucleus(candidates, top_p_);
  std::erase_if(candidates, [](const Candidate& each) { return each.weight == 0; });

  double rest = random_uniform({}, {float64, Device::cpu()}).item<double>() * total_of(candidates);
  for (const Candidate& each : candidates) {
    rest -= each.weight;
    if (rest < 0) return each.id;
  }
  return candidates.back().id;
}

}  // namespace tare::models
