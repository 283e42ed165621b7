// A custom training loop, with length buckets and a time budget.
#pragma once

#include <ostream>

#include "translator.h"

namespace seq2seq {

/// Training stops as soon as any of these limits is reached.
struct Budget {
  std::optional<std::int64_t> minutes, epochs, steps;
};

struct Trained {
  double epochs = 0, seconds = 0, loss = 0;
};

/// Trains on the first target of each pair. The learning rate decays to 0 as the budget is used up.
Trained train(const Translator& translator, const Pairs& pairs, const Budget& budget, std::int64_t batch_size,
              std::uint64_t seed, const nn::Strategy& strategy, std::ostream& report);

}  // namespace seq2seq
