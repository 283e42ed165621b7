// Measures a model's sequence and token error rates.
#pragma once

#include "pairs.h"

struct Errors {
  double sequences;  ///< The fraction of outputs that match none of their targets.
  double tokens;     ///< The edit distance to the closest targets, divided by their length.
};

Errors errors_of(const std::vector<Tokens>& outputs, const Pairs& pairs, const std::string& unit);
