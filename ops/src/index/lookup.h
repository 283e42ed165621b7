// Embedding lookups and range checks. Both use Gather, but treat a negative index as an error instead of
// counting from the end.
#pragma once

#include <tare/core/tensor.h>

namespace tare {

/// Looks up rows of an embedding table. If the bool tensor `real` is defined, ids where it is false are not
/// read and give zeros. If `sparse`, a table that accumulates gradients gets a sparse gradient.
Tensor look_up_rows(const Tensor& table, const Tensor& ids, const Tensor& real, bool sparse);

/// Reports an IndexError, as a kernel does, unless each of the int64 `values` is at least 0 and below
/// `limit`. The limit must be small, and `op` and `what` must be string literals.
void require_below(std::string_view op, std::string_view what, const Tensor& values, std::int64_t limit);

/// Reports an IndexError if any element of the bool tensor `violations` is true. The message is `sentence`,
/// which must end with a full stop.
inline void require_none(std::string_view op, std::string_view sentence, const Tensor& violations) {
  require_below(op, sentence, violations.to(int64), 1);
}

}  // namespace tare
