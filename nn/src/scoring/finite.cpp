#include "commit/finite.h"

#include <tare/nn/losses.h>

#include "replica/samples.h"
#include "tensor/elementwise.h"

namespace tare::nn {

void check_finite(const Tensor& loss) {
  const WithinShard within_shard;
  const Tensor values = loss.detach();
  dispatch(CheckFinite(), {is_floating(loss.dtype()) ? values.to(compute_type(loss.dtype())) : values});
}

}  // namespace tare::nn
