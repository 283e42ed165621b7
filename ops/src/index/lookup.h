// Uses of Gather for which a negative number is a mistake, and not a position from the end.
#pragma once

#include <tare/core/tensor.h>

namespace tare {

/// Rows of a matrix, for an embedding. Where the bool `real` is defined and false, the id is not read and the
/// row is zeros. If `sparse`, a table that collects gradients gets a sparse one.
Tensor look_up_rows(const Tensor& table, const Tensor& ids, const Tensor& real, bool sparse);

/// An IndexError, as from any kernel, unless each of the int64 `values` is at least 0 and below the small
/// `limit`. `op` and `what` must be literals.
void require_below(std::string_view op, std::string_view what, const Tensor& values, std::int64_t limit);

/// Likewise if any element of the bool `violations` is true. The error is the `sentence`, with its full stop.
inline void require_none(std::string_view op, std::string_view sentence, const Tensor& violations) {
  require_below(op, sentence, violations.to(int64), 1);
}

}  // namespace tare
