// The op implementations that are too long for table.cpp, grouped by source file.
#pragma once

#include <tare/ops/conv.h>
#include <tare/ops/reduce.h>

#include "ops/call.h"

namespace tare::onnx {

// arithmetic.cpp
Tensor truncated_quotient(const Aligned& x, DType dtype);
Tensor arc_tangent(const Tensor& x);
Tensor area_sine(const Tensor& x);
Values run_matmul(const Call& call);
Values run_mod(const Call& call);
Values run_pow(const Call& call);
Values run_clip(const Call& call);
Values run_gemm(const Call& call);
Values run_dropout(const Call& call);
Values run_random(const Call& call);

// shapes.cpp
Values run_constant(const Call& call);
Values run_shape(const Call& call);
Values run_reshape(const Call& call);
Values run_flatten(const Call& call);
Values run_squeeze(const Call& call);
Values run_unsqueeze(const Call& call);
Values run_transpose(const Call& call);
Values run_expand(const Call& call);
Values run_concat(const Call& call);
Values run_split(const Call& call);
Values run_slice(const Call& call);
Values run_pad(const Call& call);
Values run_tile(const Call& call);
Values run_depth_to_space(const Call& call);
Values run_space_to_depth(const Call& call);
/// Reshapes `x` to a matrix whose rows are the axes before `axis`, and whose columns are the remaining axes.
Value as_matrix(const Value& x, int axis);

// indexing.cpp
Values run_gather(const Call& call);
Values run_gather_elements(const Call& call);
Values run_gather_nd(const Call& call);
Values run_scatter_elements(const Call& call);
Values run_scatter_nd(const Call& call);
Values run_one_hot(const Call& call);
Values run_reverse_sequence(const Call& call);
Values run_compress(const Call& call);
Values run_non_zero(const Call& call);
/// Reverses the first `lengths` steps of each sequence in [batch, time, ...]. If `lengths` is undefined, it
/// reverses all the steps.
Tensor reversed_sequences(const Tensor& x, const Tensor& lengths);

// reductions.cpp
using Reduction = Tensor (*)(const Tensor& x, const Axes& axes, const ReduceOptions& options);
Values run_reduce(const Call& call, Reduction reduction);
Values run_global_pool(const Call& call, Reduction reduction);
Values run_arg(const Call& call, Reduction position_of);
Values run_softmax(const Call& call, Tensor (*function)(const Tensor& x, int axis));
Values run_cumsum(const Call& call);
Values run_top_k(const Call& call);
Values run_likelihood_loss(const Call& call);

// norms.cpp
Values run_batch_norm(const Call& call);
Values run_layer_norm(const Call& call);
Values run_group_norm(const Call& call);
Values run_lrn(const Call& call);
Values run_mean_variance_norm(const Call& call);
Values run_lp_norm(const Call& call);

// windows.cpp
Values run_conv(const Call& call);
Values run_conv_transpose(const Call& call);
Values run_pool(const Call& call);

// images.cpp
Values run_resize(const Call& call);
Values run_grid_sample(const Call& call);
Values run_roi_align(const Call& call);
Values run_nms(const Call& call);

// recurrent.cpp
Values run_recurrent(const Call& call);

// sequences.cpp
Value sequence_of(Values items);
Values run_sequence_at(const Call& call);
Values run_sequence_insert(const Call& call);
Values run_sequence_length(const Call& call);
Values run_split_to_sequence(const Call& call);
Values run_concat_from_sequence(const Call& call);

// attention.cpp
Values run_attention(const Call& call);
Values run_rotary(const Call& call);

// control.cpp
Values run_if(const Call& call);
Values run_loop(const Call& call);

}  // namespace tare::onnx
