// Models from before tokenizer.json have vocab.txt, or vocab.json and merges.txt. Their class implies the
// rest.
#pragma once

#include "tokenizer/post_processor.h"
#include "tokenizer/settings.h"

namespace tare::models::tokens {

/// What tokenizer.json would say, but for the post-processor, which needs the ids of added tokens.
Document legacy_definition(const Repository& model, Files& files, const Settings& settings);
PostProcessor legacy_post_processor(const Settings& settings, const AddedTokens& added);

}  // namespace tare::models::tokens
