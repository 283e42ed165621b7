// Describes attention to cuDNN as a graph of small operations. cuDNN recognises only exactly this pattern,
// and compiles it into fused kernels that never store the virtual tensors in between.
#include "libraries/attention_plan.h"

#include <array>

#include "host/parallel.h"
#include "memory/heap.h"

namespace tare::cuda {
namespace {

using Extents = std::array<std::int64_t, 4>;

/// A matrix for each sample and head.
struct Layout {
  static Layout dense(const Extents& e, cudnnDataType_t type = CUDNN_DATA_FLOAT) {
    return {e, {e[1] * e[2] * e[3], e[2] * e[3], e[3], 1}, type};
  }
  static Layout of(const TensorSpec& spec) {
    return dense({spec.shape[0], spec.shape[1], spec.shape[2], spec.shape[3]}, cudnn_type(spec.dtype));
  }
  /// Views a [batch, time, heads, features] tensor as [batch, heads, time, features].
  static Layout by_head(const TensorSpec& spec) { return of(spec).swapped(1, 2); }

  Layout swapped(int a, int b) const {
    Layout result = *this;
    std::swap(result.extents[a], result.extents[b]);
    std::swap(result.strides[a], result.strides[b]);
    return result;
  }
  Layout transposed() const { return swapped(2, 3); }
  Layout as(cudnnDataType_t other) const { return {extents, strides, other}; }

  Extents extents, strides;
  cudnnDataType_t type;
};

struct Term : Layout {
  Descriptor tensor;
};

/// Builds a list of cuDNN operations. Each writes to `result` if that is given, and otherwise to a virtual
/// float32 tensor.
class GraphBuilder {
 public:
  using Result = std::optional<Term>;

  /// stored() and number() assign ids in call order, which must match the order of the pointers passed at run
  /// time.
  Term stored(const Layout& layout) { return describe(layout, next_id_++, false, false); }
  Term number() { return describe(Layout::dense({1, 1, 1, 1}), next_id_++, false, true); }
  Term unstored(const Layout& layout) { return describe(layout, next_virtual_id_++, true, false); }

  Term matmul(const Term& a, const Term& b, const Result& result = {}) {
    Term c =
        result ? *result : unstored(Layout::dense({a.extents[0], a.extents[1], a.extents[2], b.extents[3]}));
    add(Descriptor(CUDNN_BACKEND_OPERATION_MATMUL_DESCRIPTOR)
            .set(CUDNN_ATTR_OPERATION_MATMUL_DESC,
                 Descriptor(CUDNN_BACKEND_MATMUL_DESCRIPTOR)
                     .set(CUDNN_ATTR_MATMUL_COMP_TYPE, CUDNN_TYPE_DATA_TYPE, CUDNN_DATA_FLOAT)
                     .finalize())
            .set(CUDNN_ATTR_OPERATION_MATMUL_ADESC, a.tensor)
            .set(CUDNN_ATTR_OPERATION_MATMUL_BDESC, b.tensor)
            .set(CUDNN_ATTR_OPERATION_MATMUL_CDESC, c.tensor));
    return c;
  }

  /// The later operands broadcast to the first.
  Term apply(cudnnPointwiseMode_t mode, const std::vector<Term>& operands, const Result& result = {}) {
    return pointwise(function(mode, CUDNN_DATA_FLOAT), operands,
                     result ? *result : unstored(Layout::dense(operands[0].extents)));
  }

  /// Returns `x` on and below the diagonal, and `hidden` above it.
  Term lower_triangle(const Term& x, const Term& hidden) {
    const auto index = [&](std::int64_t axis) {
      return pointwise(
          function(CUDNN_POINTWISE_GEN_INDEX, CUDNN_DATA_FLOAT).set(CUDNN_ATTR_POINTWISE_AXIS, {axis}), {x},
          unstored(x.as(CUDNN_DATA_INT32)));
    };
    const Term row = index(2), column = index(3);
    const Term is_seen = pointwise(function(CUDNN_POINTWISE_CMP_GE, CUDNN_DATA_BOOLEAN), {row, column},
                                   unstored(x.as(CUDNN_DATA_BOOLEAN)));
    return apply(CUDNN_POINTWISE_BINARY_SELECT, {x, hidden, is_seen});
  }

  /// Reduces over the axes where `result` is shorter than `x`. Without a `result`, reduces each row.
  Term reduce(cudnnReduceTensorOp_t how, const Term& x, const Result& result = {}) {
    Term y = result ? *result : unstored(Layout::dense({x.extents[0], x.extents[1], x.extents[2], 1}));
    add(Descriptor(CUDNN_BACKEND_OPERATION_REDUCTION_DESCRIPTOR)
            .set(CUDNN_ATTR_OPERATION_REDUCTION_DESC,
                 Descriptor(CUDNN_BACKEND_REDUCTION_DESCRIPTOR)
                     .set(CUDNN_ATTR_REDUCTION_OPERATOR, CUDNN_TYPE_REDUCTION_OPERATOR_TYPE, how)
                     .set(CUDNN_ATTR_REDUCTION_COMP_TYPE, CUDNN_TYPE_DATA_TYPE, CUDNN_DATA_FLOAT)
                     .finalize())
            .set(CUDNN_ATTR_OPERATION_REDUCTION_XDESC, x.tensor)
            .set(CUDNN_ATTR_OPERATION_REDUCTION_YDESC, y.tensor));
    return y;
  }

  Term transpose(const Term& x, cudnnDataType_t type) {
    Term y = unstored(x.transposed().as(type));
    add(Descriptor(CUDNN_BACKEND_OPERATION_RESHAPE_DESCRIPTOR)
            .set(CUDNN_ATTR_OPERATION_RESHAPE_XDESC, x.tensor)
            .set(CUDNN_ATTR_OPERATION_RESHAPE_YDESC, y.tensor));
    return y;
  }

  std::vector<Descriptor> operations;

 private:
  static Term describe(const Layout& layout, std::int64_t id, bool is_virtual, bool is_by_value) {
    return {layout, Descriptor(CUDNN_BACKEND_TENSOR_DESCRIPTOR)
                        .set(CUDNN_ATTR_TENSOR_DATA_TYPE, CUDNN_TYPE_DATA_TYPE, layout.type)
                        .set(CUDNN_ATTR_TENSOR_DIMENSIONS, CUDNN_TYPE_INT64, 4, layout.extents.data())
                        .set(CUDNN_ATTR_TENSOR_STRIDES, CUDNN_TYPE_INT64, 4, layout.strides.data())
                        .set(CUDNN_ATTR_TENSOR_UNIQUE_ID, {id})
                        .set(CUDNN_ATTR_TENSOR_BYTE_ALIGNMENT, {16})
                        .set(CUDNN_ATTR_TENSOR_IS_VIRTUAL, CUDNN_TYPE_BOOLEAN, is_virtual)
                        .set(CUDNN_ATTR_TENSOR_IS_BY_VALUE, CUDNN_TYPE_BOOLEAN, is_by_value)
                        .finalize()};
  }

  static Descriptor function(cudnnPointwiseMode_t mode, cudnnDataType_t precision) {
    return Descriptor(CUDNN_BACKEND_POINTWISE_DESCRIPTOR)
        .set(CUDNN_ATTR_POINTWISE_MODE, CUDNN_TYPE_POINTWISE_MODE, mode)
        .set(CUDNN_ATTR_POINTWISE_MATH_PREC, CUDNN_TYPE_DATA_TYPE, precision);
  }

  Term pointwise(Descriptor what, const std::vector<Term>& operands, Term y) {
    constexpr std::array names = {CUDNN_ATTR_OPERATION_POINTWISE_XDESC, CUDNN_ATTR_OPERATION_POINTWISE_BDESC,
                                  CUDNN_ATTR_OPERATION_POINTWISE_TDESC};
    Descriptor operation(CUDNN_BACKEND_OPERATION_POINTWISE_DESCRIPTOR);
    for (std::size_t i = 0; i < operands.size(); ++i) operation.set(names.at(i), operands[i].tensor);
    add(operation.set(CUDNN_ATTR_OPERATION_POINTWISE_PW_DESCRIPTOR, what.finalize())
            .set(CUDNN_ATTR_OPERATION_POINTWISE_YDESC, y.tensor));
    return y;
  }

  void add(Descriptor& operation) { operations.push_back(operation.finalize()); }

  std::int64_t next_id_ = first_tensor_id, next_virtual_id_ = 100;
};

void describe_forward(GraphBuilder& g, const Signature& signature, bool is_causal) {
  const Specs &in = signature.inputs, &out = signature.outputs;
  const Term q = g.stored(Layout::by_head(in[0])), kt = g.stored(Layout::by_head(in[1]).transposed()),
             v = g.stored(Layout::by_head(in[2])), y = g.stored(Layout::by_head(out[0])),
             statistics = g.stored(Layout::of(out[1])), scale = g.number();

  Term scores = g.apply(CUDNN_POINTWISE_MUL, {g.matmul(q, kt), scale});
  if (is_causal) scores = g.lower_triangle(scores, g.number());
  const Term largest = g.reduce(CUDNN_REDUCE_TENSOR_MAX, scores);
  const Term powers = g.apply(CUDNN_POINTWISE_EXP, {g.apply(CUDNN_POINTWISE_SUB, {scores, largest})});
  const Term total = g.reduce(CUDNN_REDUCE_TENSOR_ADD, powers);
  g.apply(CUDNN_POINTWISE_ADD, {largest, g.apply(CUDNN_POINTWISE_LOG, {total})}, statistics);
  g.matmul(g.apply(CUDNN_POINTWISE_DIV, {powers, total}, g.unstored(powers.as(q.type))), v, y);
}

void describe_backward(GraphBuilder& g, const Signature& signature, bool is_causal) {
  const Specs &in = signature.inputs, &out = signature.outputs;
  const Term q = g.stored(Layout::by_head(in[0])), kt = g.stored(Layout::by_head(in[1]).transposed()),
             vt = g.stored(Layout::by_head(in[2]).transposed()), y = g.stored(Layout::by_head(in[3])),
             statistics = g.stored(Layout::of(in[4])), dy = g.stored(Layout::by_head(in[5])),
             dq = g.stored(Layout::by_head(out[0])), dk = g.stored(Layout::by_head(out[1])),
             dv = g.stored(Layout::by_head(out[2])), mean = g.stored(statistics), one = g.number(),
             scale = g.number();
  // result = transpose(a) b, summed over the heads that share a key head.
  const auto to_sources = [&](const Term& a, const Term& b, const Term& result) {
    const Term at = g.transpose(a, q.type);
    Extents each = result.extents;
    each[1] = q.extents[1];
    if (each == result.extents) return g.matmul(at, b, result);
    return g.reduce(CUDNN_REDUCE_TENSOR_ADD, g.matmul(at, b, g.unstored(Layout::dense(each, q.type))),
                    result);
  };

  // The weighted mean of a row of dweights equals dy . y. The factor `one` stands where cuDNN's pattern has
  // the dropout scale.
  g.apply(CUDNN_POINTWISE_MUL,
          {g.reduce(CUDNN_REDUCE_TENSOR_ADD, g.apply(CUDNN_POINTWISE_MUL, {dy, y})), one}, mean);
  const Term scores = g.apply(CUDNN_POINTWISE_MUL, {g.matmul(q, kt), scale});
  Term logarithms = g.apply(CUDNN_POINTWISE_SUB, {scores, statistics});
  if (is_causal) logarithms = g.lower_triangle(logarithms, g.number());
  const Term weights = g.apply(CUDNN_POINTWISE_EXP, {logarithms});
  to_sources(weights, dy, dv);
  const Term centred = g.apply(CUDNN_POINTWISE_SUB, {g.matmul(dy, vt), mean});
  const Term dproducts =
      g.apply(CUDNN_POINTWISE_MUL, {g.apply(CUDNN_POINTWISE_MUL, {centred, weights}), scale});
  to_sources(dproducts, q, dk);
  // If dq were float32, cuDNN would accumulate it with atomics, in an engine that it does not mark as
  // nondeterministic. With a 16-bit dq, it keeps dproducts in its workspace and multiplies afterwards.
  g.matmul(dproducts, g.transpose(kt, CUDNN_DATA_FLOAT), dq);
}

}  // namespace

std::int64_t samples_at_once(const LibraryAttention& op, const Signature& signature) {
  const Shape &q = signature.inputs[0].shape, &k = signature.inputs[1].shape;
  // Only the backward pass is split, and only if each part's statistics stay 16-byte aligned.
  if (op.pass == LibraryAttention::Pass::forward || q[1] * q[2] % 4 != 0) return q[0];
  constexpr std::size_t tile = 128;  // cuDNN keeps whole tiles of scores.
  const std::size_t each = 2 * q[2] * round_up(q[1], tile) * round_up(k[1], tile);
  const Bytes wanted = signature.saves_workspace ? 16_MiB : 256_MiB;
  const std::size_t room = std::min(LibraryAttention::room_for_scores(signature), wanted.count());
  return ceil_div(q[0], ceil_div(q[0], std::max<std::int64_t>(room / each, 1)));
}

PlanRequest attention_request(const LibraryAttention& op, const Signature& signature) {
  Signature part{signature.device, signature.inputs};
  for (TensorSpec& spec : part.inputs) spec.shape[0] = samples_at_once(op, signature);
  part.outputs = op.infer(part.inputs);
  GraphBuilder graph;
  const auto describe = op.pass == LibraryAttention::Pass::forward ? describe_forward : describe_backward;
  describe(graph, part, op.is_causal);
  return {op, part, std::move(graph.operations), false, op.engine_limit(signature)};
}

}  // namespace tare::cuda
