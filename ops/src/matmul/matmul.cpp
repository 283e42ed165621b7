// matmul() and affine(): broadcasting, the choice of op, and gradients.
#include <tare/ops/math.h>
#include <tare/ops/matmul.h>
#include <tare/ops/reduce.h>
#include <tare/ops/view.h>

#include "common/checks.h"
#include "dispatch/elementwise.h"
#include "matmul/affine.h"
#include "matmul/op.h"
#include "replica/factors.h"
#include "replica/whole_batch.h"
#include "sequence/padding.h"
#include "tensor/axes.h"
#include "tensor/counts.h"
#include "tensor/impl.h"
#include "tensor/precision.h"
#include "tensor/tracer.h"

namespace tare {
namespace {

Tensor flipped(const Tensor& x) { return swapaxes(x, -1, -2); }
Shape batch_of(const Tensor& x) { return x.shape().slice(0, x.rank() - 2); }
Shape matrix_of(const Tensor& x) { return x.shape().slice(x.rank() - 2, x.rank()); }

Tensor product(const Tensor& a, const Tensor& b, const Tensor& bias = {}) {
  const auto for_blas = [](const Tensor& x) { return MatrixLayout::of(spec_of(x)) ? x : x.clone(); };
  if (a.dtype() != b.dtype())
    return dispatch(WideningMatMul(matmul_allows_tf32()), {for_blas(a), for_blas(b)})[0];
  return bias.defined()
             ? dispatch(Affine(matmul_allows_tf32()), {for_blas(a), for_blas(b), bias.contiguous()})[0]
             : dispatch(MatMul(matmul_allows_tf32()), {for_blas(a), for_blas(b)})[0];
}

bool is_transposed(const Tensor& x) {
  return MatrixLayout::of(spec_of(x)).value_or(MatrixLayout{}).transposed;
}

/// Returns the product of a and b, in transposed layout if `transposed`. A transposed weight thus gets a
/// gradient in its own layout without a copy.
Tensor product_like(bool transposed, const Tensor& a, const Tensor& b) {
  return transposed ? flipped(matmul(flipped(b), flipped(a))) : matmul(a, b);
}

Tensor sum_of_outer_products(const Tensor& left, const Tensor& right) { return matmul(flipped(left), right); }

/// Multiplies operands that have at least two axes. Their batch axes are merged into one, or into the rows if
/// `b` is a matrix.
Tensor batched_product(const Tensor& a, const Tensor& b, const Tensor& bias) {
  const AxesIgnored axes_ignored;
  const Shape batch = broadcast("matmul", batch_of(a), batch_of(b));
  const std::int64_t k = a.shape()[-1];
  if (k == 0) return sum(expand_dims(a, -1) * expand_dims(b, -3), -2);  // Zeros, with no library call.
  if (batch.rank() == 0) return product(a, b, bias);

  const Shape result = join(batch, {a.shape()[-2], b.shape()[-1]});
  if (b.rank() == 2) return reshape(product(reshape(a, {a.elements() / k, k}), b, bias), result);
  const auto stacked = [&](const Tensor& x) {
    return reshape(broadcast_to(x, join(batch, matrix_of(x))), join({batch.elements()}, matrix_of(x)));
  };
  return reshape(product(stacked(a), stacked(b)), result);
}

/// Checks the operands and multiplies them. `widens` selects a WideningMatMul. With a bias or `widens`, `b`
/// must be a matrix, and `a` must have at least two axes and not be empty.
Tensor matrix_product(const Tensor& a, const Tensor& b, const Tensor& bias, bool widens = false) {
  if (a.rank() == 0 || b.rank() == 0 || a.shape()[-1] != b.shape()[b.rank() == 1 ? 0 : -2]) {
    fail<ShapeError>("matmul: got {} and {}, expected [..., m, k] and [..., k, n] with the same k", a.shape(),
                     b.shape());
  }
  if (const Tensor left = lowered(a), right = lowered(b); !widens && (!left.is(a) || !right.is(b)))
    return matrix_product(left, right, bias);
  require_floating("matmul", a.dtype());
  if (!widens) require_same_type("matmul", a.dtype(), b.dtype());
  if (b.rank() == 1) return squeeze(matmul(a, expand_dims(b, -1)), -1);
  if (a.rank() == 1) return squeeze(matmul(expand_dims(a, 0), b), -2);

  const int of_a = a.rank() - 1, of_b = b.rank() - 2;
  for (const PaddedAxis& first : padded_axes(a)) {
    for (const PaddedAxis& second : padded_axes(b)) {
      if (first.time.axis == of_a && second.time.axis == of_b) require_equal_counts("matmul", first, second);
    }
  }
  const Tensor left = masked_along(a, of_a, 0).values, right = masked_along(b, of_b, 0).values;
  Tensor y = batched_product(left, right, bias);
  if (Tracer* tracer = exporting_tracer()) tracer->add_call("matmul", {left, right, bias}, {y});
  if (WholeBatch* whole = active_comparison()) whole->compare("matmul", static_cast<double>(a.shape()[-1]));
  map_axes("matmul", left, y, AxisMap::kept(a.rank(), y.rank() - a.rank()).set(of_a, AxisMap::reduced));
  return map_axes("matmul", right, y,
                  AxisMap::kept(b.rank(), y.rank() - b.rank()).set(of_b, AxisMap::reduced));
}

}  // namespace

std::optional<MatrixLayout> MatrixLayout::of(const TensorSpec& spec) {
  const std::int64_t batch_stride = spec.shape.rank() > 2 && spec.shape[0] > 1 ? spec.strides[0] : 0;
  if (batch_stride < 0) return std::nullopt;
  for (const bool transposed : {false, true}) {
    const int along = transposed ? -2 : -1;
    const int across = transposed ? -1 : -2;
    const std::int64_t leading = spec.shape[across] == 1 ? spec.shape[along] : spec.strides[across];
    if ((spec.shape[along] == 1 || spec.strides[along] == 1) && leading >= spec.shape[along]) {
      return MatrixLayout{transposed, leading, batch_stride};
    }
  }
  return std::nullopt;
}

Gemm Gemm::of(const Signature& signature) {
  const TensorSpec& a = signature.inputs[0];
  const TensorSpec& b = signature.inputs[1];
  const auto left = MatrixLayout::of(a);
  const auto right = MatrixLayout::of(b);
  if (!left || !right)
    fail<ValueError>("matmul: got the strides {} and {}, which BLAS cannot use; make the operands contiguous",
                     a.strides, b.strides);
  return {a.shape.rank() > 2 ? a.shape[0] : 1,
          a.shape[-2],
          b.shape[-1],
          a.shape[-1],
          *left,
          *right,
          MatrixLayout::of(signature.outputs[0])->leading,
          static_cast<Accumulate>(signature.inputs.size() > 2)};
}

std::vector<int> MatMul::row_axes(const Signature& signature, std::int64_t rows) const {
  const Specs& inputs = signature.inputs;
  if (inputs[0].shape.rank() != 2) return {};
  // A transposed left operand means a weight's gradient, which sums over the rows of the batch.
  if (inputs.size() == 2 && MatrixLayout::of(inputs[0])->transposed)
    return inputs[0].shape[1] % rows == 0 ? std::vector{1, 0, whole} : std::vector<int>();
  std::vector<int> axes = first_axes(signature, inputs[0].shape[0], rows);
  for (std::size_t i = 1; i + 1 < axes.size(); ++i)
    axes[i] = i == 2 && inputs[i].shape.rank() == 2 ? 0 : whole;
  return axes;
}

Specs MatMul::infer(const Specs& inputs) const {
  Shape shape = inputs[0].shape;
  shape[-1] = inputs[1].shape[-1];
  return {TensorSpec::dense(shape, inputs[0].dtype)};
}

Backward MatMul::gradient(const Tensors& inputs, const Tensors& /*outputs*/) const {
  return [a = save_if(needs_grad(inputs[1]), inputs[0]), b = save_if(needs_grad(inputs[0]), inputs[1]),
          a_transposed = is_transposed(inputs[0]), b_transposed = is_transposed(inputs[1]),
          is_of_weight =
              inputs[1].rank() == 2 && TensorImpl::of(inputs[1]).storage->has_variable](const Tensors& g) {
    const auto of_b = [&] {
      if (!is_of_weight) return product_like(b_transposed, flipped(a.get()), g[0]);
      return b_transposed ? flipped(weight_gradient({g[0], a.get(), sum_of_outer_products}))
                          : weight_gradient({a.get(), g[0], sum_of_outer_products});
    };
    return Tensors{b ? product_like(a_transposed, g[0], flipped(b.get())) : Tensor(), a ? of_b() : Tensor()};
  };
}

Backward WideningMatMul::gradient(const Tensors& inputs, const Tensors& /*outputs*/) const {
  return [b = Saved(inputs[1])](const Tensors& g) {
    return Tensors{matrix_product(g[0], flipped(b.get()), {}, true), {}};
  };
}

std::size_t WideningMatMul::workspace_bound(const Signature& signature) const {
  const TensorSpec& b = signature.inputs[1];
  const std::int64_t length = b.shape[MatrixLayout::of(b)->transposed ? 0 : 1];
  return sizeof(float) * std::min(tile_rows(length) * length, b.shape.elements());
}

Backward Affine::gradient(const Tensors& inputs, const Tensors& outputs) const {
  return [of_product = MatMul::gradient(inputs, outputs),
          bias_wanted = needs_grad(inputs[2])](const Tensors& g) {
    // The bias gradient comes first, so that its sum can fuse with the activation's gradient.
    const Tensor of_bias = bias_wanted ? sum(g[0], 0) : Tensor();
    Tensors gradients = of_product(g);
    gradients.push_back(of_bias);
    return gradients;
  };
}

Tensor matmul(const Tensor& a, const Tensor& b) { return matrix_product(a, b, {}); }

Tensor affine(const Tensor& x, const Tensor& w, const Tensor& bias) {
  const Tensor left = lowered(x);
  const bool widens = left.dtype() == float32 && size_of(w.dtype()) <= 2 && x.rank() >= 2 && x.elements() > 0;
  const Tensor right = size_of(w.dtype()) == 2 && !widens ? w.to(left.dtype()) : w;
  // cuBLASLt has no epilogue for a vector. A bias that is added separately can still fuse with an activation.
  const bool has_epilogue = !x.device().is_cpu() && x.rank() >= 2 && x.elements() > x.shape()[-1] &&
                            w.shape()[1] > 1 && w.dtype() != float64 && !widens &&
                            exporting_tracer() == nullptr;
  if (has_epilogue || !bias.defined()) return matrix_product(left, right, lowered(bias), widens);
  // The bias is converted first, so that the addition directly follows the product.
  const Tensor narrow = lowered(bias), y = matrix_product(left, right, {}, widens);
  const NotCompared not_compared;
  return y + narrow;
}

}  // namespace tare
