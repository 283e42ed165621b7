// cumsum(), with its CPU kernel and its gradient.
#include "reduce/cumsum.h"

#include <tare/ops/reduce.h>
#include <tare/ops/view.h>

#include "autograd/subview.h"
#include "host/parallel.h"
#include "reduce/reducers.h"
#include "sequence/padding.h"
#include "tensor/axes.h"

namespace tare {
namespace {

class CumsumOnCpu final : public Kernel {
 public:
  CumsumOnCpu(const Cumsum& op, const Signature& signature)
      : folded_(op.folded(signature)), dtype_(signature.inputs[0].dtype) {}

  void run(const Launch& launch) const override {
    const std::int64_t inner = folded_.inner;
    const std::int64_t blocks = ceil_div(inner, column_block);
    with_compute_type(dtype_, [&]<class T>(T) {
      parallel_for(folded_.outer * blocks, folded_.extent * std::min(inner, column_block),
                   [&](std::int64_t first, std::int64_t last) {
                     for (std::int64_t task = first; task < last; ++task) {
                       const std::int64_t column = task % blocks * column_block;
                       const std::int64_t start = task / blocks * folded_.extent * inner + column;
                       scan(launch.in<T>(0) + start, launch.out<T>() + start,
                            std::min(column_block, inner - column));
                     }
                   });
    });
  }

 private:
  static constexpr std::int64_t column_block = 128;

  template <class T>
  void scan(const T* __restrict x, T* __restrict y, std::int64_t width) const {
    const auto [outer, extent, inner] = folded_;
    if (inner == 1) {
      Wide<T> total = 0;
      for (std::int64_t i = 0; i < extent; ++i) y[i] = static_cast<T>(total += x[i]);
      return;
    }
    Wide<T> totals[column_block];
    std::fill_n(totals, width, 0);
    for (std::int64_t row = 0; row < extent * inner; row += inner) {
      for (std::int64_t i = 0; i < width; ++i) y[row + i] = static_cast<T>(totals[i] += x[row + i]);
    }
  }

  Folded folded_;
  DType dtype_;
};

const KernelFor<Cumsum, CumsumOnCpu> cumsum_kernel(DeviceType::cpu, {.widen = Widen::all});

}  // namespace

Backward Cumsum::gradient(const Tensors& /*inputs*/, const Tensors& /*outputs*/) const {
  return [axis = axis](const Tensors& g) { return Tensors{flip(cumsum(flip(g[0], axis), axis), axis)}; };
}

Tensor cumsum(const Tensor& x, std::optional<int> axis) {
  if (!axis) return cumsum(reshape(x, {x.elements()}), 0);
  const int along = checked_axis("cumsum", *axis, x.shape());
  const Tensor y = dispatch(Cumsum(along), {masked_along(x, along, 0).values})[0];
  return map_axes("cumsum", x, y, AxisMap::kept(x.rank()));
}

}  // namespace tare
