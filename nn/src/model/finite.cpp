#include "model/finite.h"

#include <tare/nn/losses.h>

#include "commit/finite.h"
#include "dispatch/elementwise.h"
#include "replica/samples.h"

namespace tare::nn {

void FiniteCheck::add(std::string subject, const Tensor& values) {
  subjects_.push_back(std::move(subject));
  values_.push_back(values.detach());
}

void FiniteCheck::run(bool squares) {
  const AxesIgnored axes_ignored;
  const Tensors values = std::exchange(values_, {});
  const std::vector<std::string> subjects = std::exchange(subjects_, {});
  for (auto first = values.begin(), last = first; first != values.end(); first = last) {
    last = std::find_if(first, values.end(), [&](const Tensor& x) { return x.device() != first->device(); });
    const std::vector own(subjects.begin() + (first - values.begin()),
                          subjects.begin() + (last - values.begin()));
    dispatch(CheckFinite(own, squares), Tensors(first, last));
  }
}

void check_finite(const Tensor& loss) {
  FiniteCheck check;
  check.add("the loss", is_floating(loss.dtype()) ? loss.detach().to(compute_type(loss.dtype())) : loss);
  check.run();
}

}  // namespace tare::nn
