// Reads tokenizers that predate tokenizer.json. They have vocab.txt, or vocab.json and merges.txt, and their
// class implies the rest of the pipeline.
#pragma once

#include "tokenizer/post_processor.h"
#include "tokenizer/settings.h"

namespace tare::models::tokens {

/// Builds the equivalent of tokenizer.json. The post-processor is left out, since it needs the added tokens'
/// ids.
Document legacy_definition(const Repository& model, Files& files, const Settings& settings);
PostProcessor legacy_post_processor(const Settings& settings, const AddedTokens& added);

}  // namespace tare::models::tokens
