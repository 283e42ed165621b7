#include "simulator/libraries/cudnn_engines.h"

#include <algorithm>
#include <atomic>
#include <cmath>
#include <random>

#include "simulator/libraries/fused_attention.h"
#include "simulator/runtime/memory.h"

namespace tare::simulator {
namespace {

std::int64_t bytes_of(const Operand& tensor) { return tensor.count() * element_size(tensor.type); }

// The workspaces follow those that cuDNN 9.19 plans for an H100. As there, no size is a round one.

/// The engines that do without tensor cores transpose all three tensors to NCHW.
std::int64_t transposed_copies(const Problem& problem) {
  std::int64_t bytes = 16;
  for (const Operand& tensor : problem.convolution.tensors) bytes += bytes_of(tensor);
  return bytes;
}

/// Tensor cores load whole vectors of channels.
std::int64_t padded_copies(const Problem& problem) {
  std::int64_t bytes = 144;
  for (Operand tensor : problem.convolution.tensors) {
    tensor.sizes[1] = round_up(tensor.sizes[1], 16 / element_size(tensor.type));
    bytes += bytes_of(tensor);
  }
  return bytes;
}

/// The partial results of a split sum, and their counters.
std::int64_t partial_sums(const Problem& problem) {
  return 131 + std::min(bytes_of(problem.convolution.tensors[tensor_w]), std::int64_t{2} << 20);
}

/// Each block's statistics, for no more blocks than fill the device.
template <int BlocksPerMultiprocessor>
std::int64_t partial_statistics(const Problem& problem) {
  return 56 + BlocksPerMultiprocessor *
                  std::min(bytes_of(problem.norm->tensors[BatchNorm::x]) / 2, std::int64_t{64} << 10);
}

constexpr std::int64_t attention_counters = 256;

/// The queries' gradient in float32, to which every block of keys adds atomically.
std::int64_t query_sums(const Problem& problem) {
  const FusedAttention a = *as_attention(*problem.fusion);
  return attention_counters + a.heads * a.queries * a.head_size * 4;
}

/// The whole gradient of the scores, in 16 bits and whole tiles.
std::int64_t score_gradients(const Problem& problem) {
  const FusedAttention a = *as_attention(*problem.fusion);
  return attention_counters + a.heads * round_up(a.queries, 64) * round_up(a.keys, 64) * 2;
}

std::int64_t beyond_any_device(const Problem& /*problem*/) { return std::int64_t{1} << 40; }

/// The traps come first, so that a caller who overlooks one gets wrong results or an error. For true float32
/// the tensor cores are traps too.
constexpr Engine convolution_engines[] = {
    {.mode = CUDNN_HEUR_MODE_A, .note = CUDNN_NUMERICAL_NOTE_NONDETERMINISTIC},
    {.mode = CUDNN_HEUR_MODE_A, .note = CUDNN_NUMERICAL_NOTE_DOWN_CONVERT_INPUTS},
    {.mode = CUDNN_HEUR_MODE_A, .can_be_planned = false},
    {.mode = CUDNN_HEUR_MODE_A, .workspace_bytes = beyond_any_device},
    {.mode = CUDNN_HEUR_MODE_A, .note = CUDNN_NUMERICAL_NOTE_TENSOR_CORE, .workspace_bytes = padded_copies},
    {.mode = CUDNN_HEUR_MODE_A, .note = CUDNN_NUMERICAL_NOTE_TENSOR_CORE, .workspace_bytes = partial_sums},
    {.mode = CUDNN_HEUR_MODE_A, .workspace_bytes = transposed_copies, .compiles = true},
    {.mode = CUDNN_HEUR_MODE_FALLBACK},
};

/// In cuDNN these are configurations of one engine, which is compiled at run time and has no numerical notes.
constexpr Engine norm_engines[] = {
    {.mode = CUDNN_HEUR_MODE_A, .can_be_planned = false, .compiles = true},
    {.mode = CUDNN_HEUR_MODE_A, .workspace_bytes = beyond_any_device, .compiles = true},
    {.mode = CUDNN_HEUR_MODE_A, .workspace_bytes = partial_statistics<1>, .compiles = true},
    {.mode = CUDNN_HEUR_MODE_FALLBACK, .workspace_bytes = partial_statistics<2>, .compiles = true},
};

constexpr Engine attention_engines[] = {
    {.mode = CUDNN_HEUR_MODE_A,
     .note = CUDNN_NUMERICAL_NOTE_TENSOR_CORE,
     .workspace_bytes = [](const Problem&) { return attention_counters; },
     .compiles = true},
};

constexpr Engine attention_gradient_engines[] = {
    {.mode = CUDNN_HEUR_MODE_A,
     .note = CUDNN_NUMERICAL_NOTE_TENSOR_CORE,
     .second_note = CUDNN_NUMERICAL_NOTE_NONDETERMINISTIC,
     .workspace_bytes = query_sums,
     .compiles = true},
    {.mode = CUDNN_HEUR_MODE_A,
     .note = CUDNN_NUMERICAL_NOTE_TENSOR_CORE,
     .workspace_bytes = score_gradients,
     .compiles = true},
};

bool has_engines(const BatchNorm& norm, int device) {
  const Operand& x = norm.tensors[BatchNorm::x];
  return is_ampere_or_later(device) && x.type != CUDA_R_64F && norm.tensors[BatchNorm::y].type == x.type &&
         x.sizes[1] * element_size(x.type) % norm_vector_bytes == 0 && norm.has(BatchNorm::inverse_deviation);
}

bool has_engines(const Problem& problem) {
  if (problem.fusion) return is_ampere_or_later(problem.device) && as_attention(*problem.fusion);
  if (problem.norm) return has_engines(*problem.norm, problem.device);
  const auto& [x, w, y] = problem.convolution.tensors;
  if (w.type != x.type || y.type != x.type) return false;
  if (x.type == CUDA_R_16BF) return problem.compute_type == CUDA_R_32F && is_ampere_or_later(problem.device);
  return problem.compute_type == x.type || (x.type == CUDA_R_16F && problem.compute_type == CUDA_R_32F);
}

bool suits_device(const Engine& engine, const Problem& problem) {
  return engine.note != CUDNN_NUMERICAL_NOTE_TENSOR_CORE || is_ampere_or_later(problem.device) ||
         problem.convolution.tensors[tensor_x].type == CUDA_R_16F;
}

int input_bits(const Engine& engine, cudaDataType type) {
  if (type != CUDA_R_32F) return float64_bits;
  if (engine.note == CUDNN_NUMERICAL_NOTE_TENSOR_CORE) return tf32_bits;
  return engine.note == CUDNN_NUMERICAL_NOTE_DOWN_CONVERT_INPUTS ? bfloat16_bits : float64_bits;
}

/// Changes the last bits, differently each time, as the order of atomic additions does.
void perturb(Values& values, cudaDataType type) {
  static std::atomic<unsigned> runs = 0;
  std::mt19937 random(++runs);
  std::uniform_int_distribution<int> steps(-1, 1);
  const double epsilon = std::ldexp(1.0, 1 - significand_bits(type));
  for (double& value : values) value *= 1 + steps(random) * epsilon;
}

}  // namespace

std::span<const Engine> candidates(const Problem& problem) {
  if (problem.fusion) {
    const auto attention = as_attention(*problem.fusion);
    return attention && attention->backward ? std::span<const Engine>(attention_gradient_engines)
                                            : attention_engines;
  }
  return problem.norm ? std::span<const Engine>(norm_engines) : convolution_engines;
}

std::int64_t index_of(const Engine& engine, const Problem& problem) {
  return problem.norm ? 0 : &engine - candidates(problem).data();
}

std::vector<const Engine*> engines_for(const Problem& problem, cudnnBackendHeurMode_t mode) {
  std::vector<const Engine*> found;
  for (const Engine& engine : candidates(problem)) {
    if (engine.mode == mode && has_engines(problem) && suits_device(engine, problem))
      found.push_back(&engine);
  }
  return found;
}

cudaError_t run_engine(const Engine& engine, const Problem& problem, void* workspace, cudaStream_t stream) {
  constexpr const char* call = "cudnnBackendExecute";
  const auto workspace_bytes = static_cast<std::size_t>(engine.workspace_bytes(problem));
  if (problem.norm) return submit_norm(call, stream, *problem.norm, {workspace, workspace_bytes});
  if (problem.fusion) {
    return submit_fusion(call, stream, *problem.fusion, as_attention(*problem.fusion)->type,
                         {workspace, workspace_bytes},
                         engine.second_note == CUDNN_NUMERICAL_NOTE_NONDETERMINISTIC ? perturb : nullptr);
  }

  const Convolution& convolution = problem.convolution;
  const cudaDataType type = convolution.tensors[convolution.result].type;
  const auto multiply = [convolution, type, compute_type = problem.compute_type, note = engine.note](
                            const Values& left, const Values& right) {
    Values result = convolve(convolution, compute_type, left, right);
    if (note == CUDNN_NUMERICAL_NOTE_NONDETERMINISTIC) perturb(result, type);
    return result;
  };
  const Product product{
      .left = convolution.tensors[convolution.left()],
      .right = convolution.tensors[convolution.right()],
      .result = convolution.tensors[convolution.result],
      .alpha = problem.alpha,
      .beta = problem.beta,
      .input_bits = input_bits(engine, type),
      .workspace = workspace,
      .workspace_bytes = workspace_bytes,
      .multiply = multiply,
  };
  return submit_product(call, stream, product);
}

}  // namespace tare::simulator
