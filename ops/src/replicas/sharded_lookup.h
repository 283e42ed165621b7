#pragma once

#include <tare/core/tensor.h>

namespace tare {

/// Like look_up_rows(), for a sharded table of `rows` rows, of which this replica holds `part`. All replicas
/// must call it.
Tensor look_up_sharded_rows(const Tensor& part, std::int64_t rows, const Tensor& ids, const Tensor& real);

}  // namespace tare
