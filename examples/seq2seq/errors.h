#pragma once

#include "pairs.h"

struct Errors {
  double sequences;  ///< The share of outputs that equal none of their targets.
  double tokens;     ///< Edits to the nearest targets, over the tokens in those.
};

Errors errors_of(const std::vector<Tokens>& outputs, const Pairs& pairs, const std::string& unit);
