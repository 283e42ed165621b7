#include <cmath>

#include "support/models.h"

namespace tare::test {
namespace {

/// Its logits depend on the sample and on the whole history, which the state holds as a number in base 3.
struct Searches : testing::Test {
  static constexpr int steps = 4;
  static constexpr int histories = 81;
  static constexpr int samples = 12;

  struct Best {
    Values tokens;
    double score, merit;
  };

  /// Tries every continuation, or with `greedy` only the likeliest.
  Best best_from(int sample, const Values& tokens, int history, double score, double penalty,
                 bool greedy) const {
    if (tokens.size() == steps) return {tokens, score, score / std::pow(steps, penalty)};
    const Values row = values(log_softmax(table[sample * histories + history]));
    Best best{{}, 0, -HUGE_VAL};
    for (int token = 0; token < 3; ++token) {
      if (greedy && row[token] < std::ranges::max(row)) continue;
      Values longer = tokens;
      longer.push_back(token);
      const double total = score + row[token];
      const Best found = token == 0 ? Best{tokens, total, total / std::pow(longer.size(), penalty)}
                                    : best_from(sample, longer, 3 * history + token, total, penalty, greedy);
      if (found.merit > best.merit) best = found;
    }
    return best;
  }

  void expect_best(const nn::Decoded& decoded, double penalty, bool greedy) const {
    for (int sample = 0; sample < samples; ++sample) {
      const Best best = best_from(sample, {}, 0, 0, penalty, greedy);
      EXPECT_EQ(
          values(slice(decoded.tokens[sample], 0, {.stop = decoded.tokens.lengths()[sample].item<int>()})),
          best.tokens);
      EXPECT_NEAR(decoded.scores[sample].item<double>(), best.score, rounding);
    }
  }

  Tensor table = host_normal({samples * histories, 3}) - Tensor::from({1, 0, 0});
  Fields start{{"sample", arange(samples)}, {"history", zeros({samples}, {int64})}};
  nn::DecoderStep step = [logits = table.to(default_device())](const Tensor& tokens, Fields& state) {
    state.set("history", 3 * state["history"] + tokens);
    return take(logits, state["sample"] * histories + state["history"]);
  };
};

TEST_F(Searches, GreedyTakesTheLikeliestTokenEachTime) {
  expect_best(nn::greedy_search(step, start, {.end = 0, .max_length = steps}), 0, true);
}

TEST_F(Searches, ABeamThatHoldsEverythingFindsTheBest) {
  for (const double penalty : {0, 1})
    expect_best(nn::beam_search(step, start,
                                {.end = 0, .max_length = steps, .beam_width = 40, .length_penalty = penalty}),
                penalty, false);
}

TEST_F(Searches, StopOnceAllHaveEnded) {
  int calls = 0;
  const auto ending = [&](const Tensor& tokens, Fields& /*state*/) {
    ++calls;
    return where(one_hot(tokens - 1, 4, boolean), 0, -HUGE_VAL);
  };
  const nn::Decoded decoded = nn::greedy_search(ending, start, {.start = 3, .end = 0});
  EXPECT_EQ(calls, 3);
  EXPECT_EQ(values(decoded.tokens[0]), (Values{2, 1}));
}

TEST_F(Searches, ExplainMisuse) {
  EXPECT_ERROR(nn::beam_search(step, start, {.beam_width = 0}), ValueError, "beam_width of 0");
  EXPECT_ERROR(nn::greedy_search(step, start, {.end = 3}), ShapeError, "end token");
  EXPECT_ERROR(nn::greedy_search(step, {}, {}), ShapeError, "samples");
  EXPECT_ERROR(nn::greedy_search([&](const Tensor& t, Fields& s) { return softmax(step(t, s)); }, start, {}),
               ValueError, "softmax");
}

TEST(BeamSearch, AHypothesisThatEndedOutlastsRivalsThatPushedItOut) {
  // Token 0 is the end. Each row gives the probabilities that follow one token, and the search starts at 1.
  const Tensor table = log(tensor({1,   0, 0,   0,   0,     //
                                   0.3, 0, 0.7, 0,   0,     //
                                   0,   0, 0,   0.5, 0.5,   //
                                   0.4, 0, 0,   0.3, 0.3,   //
                                   0.4, 0, 0,   0.3, 0.3},  //
                                  {5, 5}));
  const auto step = [&](const Tensor& tokens, Fields&) { return take(table, tokens); };
  const nn::Decoded best = nn::beam_search(step, zeros({1, 1}), {.start = 1, .end = 0, .beam_width = 2});
  EXPECT_EQ(best.tokens.elements(), 0);
  EXPECT_TRUE(near(values(exp(best.scores)), {0.3}, 1e-6));
}

}  // namespace
}  // namespace tare::test
