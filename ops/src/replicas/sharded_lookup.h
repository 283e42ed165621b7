#pragma once

#include <tare/core/tensor.h>

namespace tare {

/// As look_up_rows(), for a table of `rows` rows of which `part` is this replica's. All replicas call it.
Tensor look_up_sharded_rows(const Tensor& part, std::int64_t rows, const Tensor& ids, const Tensor& real);

}  // namespace tare
