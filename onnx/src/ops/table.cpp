// The table of supported ONNX ops, each implemented with Tare's ops. Loading checks each node against its
// row, and the list in docs/reference/onnx.md is generated from the table.
#include <tare/nn/functions.h>
#include <tare/ops/assemble.h>
#include <tare/ops/index.h>
#include <tare/ops/matmul.h>
#include <tare/ops/softmax.h>
#include <tare/ops/view.h>

#include <cmath>

#include "ops/functions.h"

namespace tare::onnx {
namespace {

template <class F>
Values map_elements(const Call& c, const F& function) {
  const Value x = c[0];
  return {x.with(function(x.stored()))};
}

template <class F>
Values combine(const Call& c, const F& function, std::size_t tensors = 0) {
  const Aligned x = c.aligned(tensors);
  return {x.result(function(x))};
}

template <class F>
Values accumulate(const Call& c, const F& function) {
  return combine(
      c,
      [&](const Aligned& x) {
        Operand total = x[0];
        for (std::size_t i = 1; i < x.operands.size(); ++i) total = function(total, x[i]);
        return total.tensor;
      },
      1);
}

Tensor hard_maximum(const Tensor& x, int axis) {
  return swapaxes(one_hot(argmax(swapaxes(x, axis, -1), -1), x.shape()[axis], x.dtype()), axis, -1);
}

}  // namespace

// In these macros' expressions, `c` is the Call. UNARY provides the tensor `x`. NARY provides the operands
// `x[0]`, `x[1]` and so on. REDUCE provides `x`, `axes` and `options`.
// clang-format off
#define CALL(...) [](const Call& c) -> Values { return {__VA_ARGS__}; }
#define UNARY(...) [](const Call& c) { return map_elements(c, [&](const Tensor& x) { return __VA_ARGS__; }); }
#define NARY(...) [](const Call& c) { return combine(c, [&](const Aligned& x) { return __VA_ARGS__; }); }
#define REDUCE(type, ...) {type, "t|s", "axes:I keepdims:i noop_with_empty_axes:i", [](const Call& c) { \
  return run_reduce(c, [](const Tensor& x, const Axes& axes, const ReduceOptions& options) { return __VA_ARGS__; }); }}
#define WINDOW "auto_pad:s=NOTSET|VALID|SAME_UPPER|SAME_LOWER kernel_shape:I pads:I strides:I "
#define RECURRENT "activations:S=Sigmoid|Tanh|Relu clip:f direction:s=forward|reverse|bidirectional hidden_size:i layout:i"

std::span<const Operator> operators() {
  constexpr std::size_t any = SIZE_MAX;
  constexpr bool makes_tensor = true;
  static const Operator table[] = {
    {"Abs", "t", "", UNARY(abs(x))},
    {"Acos", "t", "", UNARY(2 * arc_tangent(sqrt((1 - x) / (1 + x))))},
    {"Acosh", "t", "", UNARY(log1p(x - 1 + sqrt(x - 1) * sqrt(x + 1)))},
    {"Add", "tt", "", NARY(x[0] + x[1])},
    {"And", "tt", "", NARY(logical_and(x[0], x[1]))},
    {"ArgMax", "t", "axis:i keepdims:i select_last_index:i", CALL(run_arg(c, argmax))},
    {"ArgMin", "t", "axis:i keepdims:i select_last_index:i", CALL(run_arg(c, argmin))},
    {"Asin", "t", "", UNARY(arc_tangent(x / sqrt((1 - x) * (1 + x))))},
    {"Asinh", "t", "", UNARY(area_sine(x))},
    {"Atan", "t", "", UNARY(arc_tangent(x))},
    {"Atanh", "t", "", UNARY((log1p(x) - log1p(-x)) / 2)},
    {"Attention", "ttt|ttt", "is_causal:i kv_num_heads:i q_num_heads:i qk_matmul_output_mode:i=0 scale:f softcap:f=0 softmax_precision:i=1",
     run_attention, 3},
    {"AveragePool", "t", WINDOW "ceil_mode:i count_include_pad:i dilations:I=1", run_pool},
    {"BatchNormalization", "ttttt", "epsilon:f momentum:f spatial:i=1 training_mode:i", run_batch_norm, 5},
    {"Cast", "t", "to:i saturate:i=1 round_mode:s=up", UNARY(x.to(dtype_of_code(c.integer("to")).value()))},
    {"CastLike", "to", "saturate:i=1 round_mode:s=up", UNARY(x.to(c.inputs[1].dtype()))},
    {"Ceil", "t", "", UNARY(ceil(x))},
    {"Celu", "t", "alpha:f", UNARY(nn::CELU(c.real("alpha", 1))(x))},
    {"Clip", "t|tt", "max:f min:f", run_clip},
    {"Compress", "tt", "axis:i", run_compress},
    {"Concat", "t*", "axis:i", run_concat},
    {"ConcatFromSequence", "t", "axis:i new_axis:i", run_concat_from_sequence},
    {"Constant", "", "value:t value_float:f value_floats:F value_int:i value_ints:I", run_constant},
    {"ConstantOfShape", "s", "value:t", run_constant, 1, makes_tensor},
    {"Conv", "tt|t", WINDOW "dilations:I group:i", run_conv},
    {"ConvTranspose", "tt|t", WINDOW "dilations:I group:i output_padding:I output_shape:I", run_conv_transpose},
    {"Cos", "t", "", UNARY(cos(x))},
    {"Cosh", "t", "", UNARY((exp(x) + exp(-x)) / 2)},
    {"CumSum", "ts", "exclusive:i reverse:i", run_cumsum},
    {"DepthToSpace", "t", "blocksize:i mode:s=DCR|CRD", run_depth_to_space},
    {"Div", "tt", "", NARY(is_floating(c.inputs[0].dtype()) ? x[0] / x[1] : truncated_quotient(x, c.inputs[0].dtype()))},
    {"Dropout", "t|ss", "ratio:f seed:i", run_dropout, 2},
    {"Einsum", "t*", "equation:s", [](const Call& c) {
       Tensors operands;
       for (std::size_t i = 0; i < c.inputs.size(); ++i) operands.push_back(c.plain(i));
       return Values{einsum(c.word("equation"), operands)}; }},
    {"Elu", "t", "alpha:f", UNARY(nn::ELU(c.real("alpha", 1))(x))},
    {"Equal", "tt", "", NARY(x[0] == x[1])},
    {"Erf", "t", "", UNARY(erf(x))},
    {"Erfc", "t", "", UNARY(1 - erf(x))},  // It is not in the standard, but Keras writes it for GELU.
    {"Exp", "t", "", UNARY(exp(x))},
    {"Expand", "ts", "", run_expand, 1, makes_tensor},
    {"Expm1", "t", "", UNARY(expm1(x))},
    {"EyeLike", "o", "dtype:i k:i", [](const Call& c) {
       const Tensor all = ones(c.inputs[0].shape(), {c.type("dtype", c.inputs[0].dtype()), c.device});
       return Values{tril(triu(all, c.integer("k", 0)), c.integer("k", 0))}; }, 1, makes_tensor},
    {"Flatten", "t", "axis:i", run_flatten},
    {"Floor", "t", "", UNARY(floor(x))},
    {"GRU", "ttt|ttt", RECURRENT " linear_before_reset:i", run_recurrent, 2},
    {"Gather", "tt", "axis:i", run_gather},
    {"GatherElements", "tt", "axis:i", run_gather_elements},
    {"GatherND", "tt", "batch_dims:i", run_gather_nd},
    {"Gelu", "t", "approximate:s=none|tanh", UNARY(c.word("approximate") == "tanh" ? nn::gelu_tanh(x) : nn::gelu(x))},
    {"Gemm", "tt|t", "alpha:f beta:f transA:i transB:i", run_gemm},
    {"GlobalAveragePool", "t", "", CALL(run_global_pool(c, mean))},
    {"GlobalMaxPool", "t", "", CALL(run_global_pool(c, max))},
    {"Greater", "tt", "", NARY(x[0] > x[1])},
    {"GreaterOrEqual", "tt", "", NARY(x[0] >= x[1])},
    {"GridSample", "tt", "align_corners:i mode:s=bilinear|linear|nearest padding_mode:s=zeros|border|reflection", run_grid_sample},
    {"GroupNormalization", "ttt", "epsilon:f num_groups:i stash_type:i=1", run_group_norm},
    {"HardSigmoid", "t", "alpha:f beta:f", UNARY(clip(x * c.real("alpha", 0.2) + c.real("beta", 0.5), 0, 1))},
    {"HardSwish", "t", "", UNARY(nn::hard_swish(x))},
    {"Hardmax", "t", "axis:i", CALL(run_softmax(c, hard_maximum))},
    {"Identity", "t", "", CALL(c[0])},
    {"If", "s", "else_branch:g then_branch:g", run_if, any},
    {"InstanceNormalization", "ttt", "epsilon:f", run_group_norm},
    {"IsInf", "t", "detect_negative:i detect_positive:i",
     UNARY(logical_and(isinf(x), where(x < 0, c.flag("detect_negative", true), c.flag("detect_positive", true))))},
    {"IsNaN", "t", "", UNARY(isnan(x))},
    {"LRN", "t", "alpha:f beta:f bias:f size:i", run_lrn},
    {"LSTM", "ttt|ttttt", RECURRENT " input_forget:i=0", run_recurrent, 3},
    {"LayerNormalization", "tt|t", "axis:i epsilon:f stash_type:i=1", run_layer_norm, 3},
    {"LeakyRelu", "t", "alpha:f", UNARY(prelu(x, c.real("alpha", 0.01)))},
    {"Less", "tt", "", NARY(x[0] < x[1])},
    {"LessOrEqual", "tt", "", NARY(x[0] <= x[1])},
    {"Log", "t", "", UNARY(log(x))},
    {"Log1p", "t", "", UNARY(log1p(x))},
    {"LogSoftmax", "t", "axis:i", CALL(run_softmax(c, log_softmax))},
    {"Loop", "|sst*", "body:g", run_loop, any},
    {"LpNormalization", "t", "axis:i p:i=1|2", run_lp_norm},
    {"MatMul", "tt", "", run_matmul},
    {"Max", "t*", "", CALL(accumulate(c, maximum))},
    {"MaxPool", "t", WINDOW "ceil_mode:i dilations:I storage_order:i=0", run_pool},
    {"Mean", "t*", "", [](const Call& c) {
       const Value total = accumulate(c, std::plus<Operand>())[0];
       return Values{total.with(total.stored() / c.inputs.size())}; }},
    {"MeanVarianceNormalization", "t", "axes:I", run_mean_variance_norm},
    {"Min", "t*", "", CALL(accumulate(c, minimum))},
    {"Mish", "t", "", UNARY(nn::mish(x))},
    {"Mod", "tt", "fmod:i=0|1", run_mod},
    {"Mul", "tt", "", NARY(x[0] * x[1])},
    {"Neg", "t", "", UNARY(-x)},
    {"NegativeLogLikelihoodLoss", "tt|t", "ignore_index:i reduction:s=none|sum|mean", run_likelihood_loss},
    {"NonMaxSuppression", "tt|sss", "center_point_box:i=0|1", run_nms},
    {"NonZero", "t", "", run_non_zero},
    {"Not", "t", "", UNARY(logical_not(x))},
    {"OneHot", "tss", "axis:i", run_one_hot},
    {"Or", "tt", "", NARY(logical_or(x[0], x[1]))},
    {.type = "PRelu", .inputs = "tt", .attributes = "",
     .run = CALL(combine(c, [](const Aligned& x) { return prelu(x[0].tensor, x[1]); }, 1)), .first_opset = 7},
    {"Pad", "t|sss", "mode:s=constant|reflect|edge|wrap pads:I value:f", run_pad},
    {"Pow", "tt", "", run_pow},
    {"RMSNormalization", "tt", "axis:i epsilon:f stash_type:i=1", run_layer_norm},
    {"RNN", "ttt|ttt", RECURRENT, run_recurrent, 2},
    {"RandomNormal", "", "dtype:i mean:f scale:f shape:I", run_random, 1, makes_tensor},
    {"RandomNormalLike", "o", "dtype:i mean:f scale:f", run_random, 1, makes_tensor},
    {"RandomUniform", "", "dtype:i high:f low:f shape:I", run_random, 1, makes_tensor},
    {"RandomUniformLike", "o", "dtype:i high:f low:f", run_random, 1, makes_tensor},
    {"Range", "sss", "stash_type:i=1", CALL(arange(c.number(0), c.number(1), c.number(2), {c.inputs[0].dtype(), c.device})), 1, makes_tensor},
    {"Reciprocal", "t", "", UNARY(1 / x)},
    REDUCE("ReduceL1", sum(abs(x), axes, options)),
    REDUCE("ReduceL2", norm(is_floating(x.dtype()) ? x : x.to(float64), axes, {options.keepdims})),
    REDUCE("ReduceLogSum", log(sum(x, axes, options))),
    REDUCE("ReduceLogSumExp", logsumexp(x, axes, options)),
    REDUCE("ReduceMax", max(x, axes, options)),
    REDUCE("ReduceMean", mean(is_floating(x.dtype()) ? x : x.to(float64), axes, options)),
    REDUCE("ReduceMin", min(x, axes, options)),
    REDUCE("ReduceProd", prod(x, axes, options)),
    REDUCE("ReduceSum", sum(x, axes, options)),
    REDUCE("ReduceSumSquare", sum(square(x), axes, options)),
    {"Relu", "t", "", UNARY(relu(x))},
    {"Reshape", "ts", "allowzero:i", run_reshape},
    {.type = "Resize", .inputs = "t|sss",
     .attributes = "antialias:i axes:I coordinate_transformation_mode:s=half_pixel|half_pixel_symmetric|pytorch_half_pixel|"
                   "align_corners|asymmetric|tf_half_pixel_for_nn cubic_coeff_a:f exclude_outside:i extrapolation_value:f "
                   "keep_aspect_ratio_policy:s=stretch|not_larger|not_smaller mode:s=nearest|linear|cubic "
                   "nearest_mode:s=round_prefer_floor|round_prefer_ceil|floor|ceil",
     .run = run_resize, .first_opset = 11},
    {"ReverseSequence", "tt", "batch_axis:i=0|1 time_axis:i=0|1", run_reverse_sequence},
    {"RoiAlign", "ttt", "coordinate_transformation_mode:s=half_pixel|output_half_pixel mode:s=avg output_height:i output_width:i "
     "sampling_ratio:i spatial_scale:f", run_roi_align},
    {"RotaryEmbedding", "ttt|t", "interleaved:i num_heads:i rotary_embedding_dim:i", run_rotary},
    {"Round", "t", "", UNARY(round(x))},
    {"ScatterElements", "ttt", "axis:i reduction:s=none|add", run_scatter_elements},
    {"ScatterND", "ttt", "reduction:s=none|add", run_scatter_nd},
    {"Selu", "t", "alpha:f gamma:f", UNARY(c.real("gamma", 1.0507009873554805) * nn::ELU(c.real("alpha", 1.6732632423543772))(x))},
    {"SequenceAt", "ts", "", run_sequence_at},
    {"SequenceConstruct", "t*", "", CALL(sequence_of(c.inputs))},
    {"SequenceEmpty", "", "dtype:i", [](const Call& /*call*/) { return Values{sequence_of({})}; }},
    {"SequenceInsert", "tt|s", "", run_sequence_insert},
    {"SequenceLength", "t", "", run_sequence_length},
    {"Shape", "o", "end:i start:i", run_shape},
    {"Shrink", "t", "bias:f lambd:f", UNARY(where(abs(x) > c.real("lambd", 0.5), x - sign(x) * c.real("bias", 0), 0).to(x.dtype()))},
    {"Sigmoid", "t", "", UNARY(sigmoid(x))},
    {"Sign", "t", "", UNARY(sign(x))},
    {"Sin", "t", "", UNARY(sin(x))},
    {"Sinh", "t", "", UNARY((expm1(x) - expm1(-x)) / 2)},
    {"Size", "o", "", run_shape},
    {"Slice", "t|ssss", "axes:I ends:I starts:I", run_slice},
    {"Softmax", "t", "axis:i", CALL(run_softmax(c, softmax))},
    {"SoftmaxCrossEntropyLoss", "tt|t", "ignore_index:i reduction:s=none|sum|mean", run_likelihood_loss, 2},
    {"Softplus", "t", "", UNARY(softplus(x))},
    {"Softsign", "t", "", UNARY(nn::softsign(x))},
    {"SpaceToDepth", "t", "blocksize:i mode:s=DCR|CRD", run_space_to_depth},
    {"Split", "t|s", "axis:i num_outputs:i split:I", run_split, any},
    {"SplitToSequence", "t|s", "axis:i keepdims:i", run_split_to_sequence},
    {"Sqrt", "t", "", UNARY(sqrt(x))},
    {"Squeeze", "t|s", "axes:I", run_squeeze},
    {"Sub", "tt", "", NARY(x[0] - x[1])},
    {"Sum", "t*", "", CALL(accumulate(c, std::plus<Operand>()))},
    {"Swish", "t", "alpha:f", UNARY(c.real("alpha", 1) == 1 ? nn::silu(x) : x * sigmoid(x * c.real("alpha", 1)))},
    {"Tan", "t", "", UNARY(sin(x) / cos(x))},
    {"Tanh", "t", "", UNARY(tanh(x))},
    {"ThresholdedRelu", "t", "alpha:f", UNARY(where(x > c.real("alpha", 1), x, 0))},
    {"Tile", "ts", "", run_tile, 1, makes_tensor},
    {"TopK", "ts", "axis:i largest:i sorted:i", run_top_k, 2},
    {"Transpose", "t", "perm:I", run_transpose},
    {"Trilu", "t|s", "upper:i", CALL((c.flag("upper", true) ? triu : tril)(c.plain(0), c.has(1) ? c.whole_number(1) : 0))},
    {"Unsqueeze", "t|s", "axes:I", run_unsqueeze},
    {"Where", "ttt", "", CALL(combine(c, [](const Aligned& x) { return where(x[0].tensor, x[1], x[2]); }, 1))},
    {"Xor", "tt", "", NARY(x[0] != x[1])},
  };
  return table;
}

#undef CALL
#undef UNARY
#undef NARY
#undef REDUCE
#undef WINDOW
#undef RECURRENT
// clang-format on

}  // namespace tare::onnx
