// Connectionist temporal classification (CTC), for training on transcripts that are not aligned with their
// inputs.
//
//   Tensor loss = mean(ctc_loss(model(features), transcripts));   // both may be padded batches
//   Tensor heard = ctc_greedy_decode(model(features));
#pragma once

#include <tare/core/tensor.h>

namespace tare {

/// Options of ctc_loss().
struct CtcOptions {
  std::int64_t blank = 0;  ///< The class that means "no label". It must not appear in a transcript.
  /// If true, a transcript that is too long for its input has a loss of 0 instead of infinity. In both cases
  /// its gradient is 0. A transcript needs one time step for each label, and one more between each pair of
  /// equal neighbouring labels.
  bool zero_infinity = false;
};

/// Returns the negative log-likelihood of each sequence's transcript, like PyTorch's `reduction="none"`.
///
/// `logits` is [batch, time, classes], and may also hold log-probabilities. The output of softmax() or
/// sigmoid() throws a ValueError. `labels` holds integers of shape [batch, length]. There are no arguments
/// for lengths, because each tensor carries its own if it is a padded batch.
TARE_API Tensor ctc_loss(const Tensor& logits, const Tensor& labels, const CtcOptions& options = {});

/// Picks the most likely class at each time step, merges repeats and removes blanks. Returns a padded batch
/// of int64 labels with the shape [batch, time], whose lengths are those of the decoded transcripts.
TARE_API Tensor ctc_greedy_decode(const Tensor& logits, std::int64_t blank = 0);

}  // namespace tare
