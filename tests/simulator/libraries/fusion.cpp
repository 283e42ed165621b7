#include "simulator/libraries/fusion.h"

#include <algorithm>
#include <cmath>

namespace tare::simulator {
namespace {

using Index = std::array<std::int64_t, 4>;

constexpr double truth(bool condition) { return condition ? 1 : 0; }

constexpr PointwiseMode pointwise_modes[] = {
    {CUDNN_POINTWISE_IDENTITY, 1, [](double x, double, double) { return x; }},
    {CUDNN_POINTWISE_GEN_INDEX, 1, [](double index, double, double) { return index; }},
    {CUDNN_POINTWISE_NEG, 1, [](double x, double, double) { return -x; }},
    {CUDNN_POINTWISE_EXP, 1, [](double x, double, double) { return std::exp(x); }},
    {CUDNN_POINTWISE_LOG, 1, [](double x, double, double) { return std::log(x); }},
    {CUDNN_POINTWISE_RECIPROCAL, 1, [](double x, double, double) { return 1 / x; }},
    {CUDNN_POINTWISE_TANH_FWD, 1, [](double x, double, double) { return std::tanh(x); }},
    {CUDNN_POINTWISE_LOGICAL_NOT, 1, [](double x, double, double) { return truth(x == 0); }},
    {CUDNN_POINTWISE_ADD, 2, [](double x, double b, double) { return x + b; }},
    {CUDNN_POINTWISE_SUB, 2, [](double x, double b, double) { return x - b; }},
    {CUDNN_POINTWISE_MUL, 2, [](double x, double b, double) { return x * b; }},
    {CUDNN_POINTWISE_DIV, 2, [](double x, double b, double) { return x / b; }},
    {CUDNN_POINTWISE_MAX, 2, [](double x, double b, double) { return std::fmax(x, b); }},
    {CUDNN_POINTWISE_MIN, 2, [](double x, double b, double) { return std::fmin(x, b); }},
    {CUDNN_POINTWISE_CMP_EQ, 2, [](double x, double b, double) { return truth(x == b); }},
    {CUDNN_POINTWISE_CMP_NEQ, 2, [](double x, double b, double) { return truth(x != b); }},
    {CUDNN_POINTWISE_CMP_GT, 2, [](double x, double b, double) { return truth(x > b); }},
    {CUDNN_POINTWISE_CMP_GE, 2, [](double x, double b, double) { return truth(x >= b); }},
    {CUDNN_POINTWISE_CMP_LT, 2, [](double x, double b, double) { return truth(x < b); }},
    {CUDNN_POINTWISE_CMP_LE, 2, [](double x, double b, double) { return truth(x <= b); }},
    {CUDNN_POINTWISE_LOGICAL_AND, 2, [](double x, double b, double) { return truth(x != 0 && b != 0); }},
    {CUDNN_POINTWISE_LOGICAL_OR, 2, [](double x, double b, double) { return truth(x != 0 || b != 0); }},
    {CUDNN_POINTWISE_BINARY_SELECT, 3, [](double x, double b, double t) { return t != 0 ? x : b; }},
};

/// Visits, in row-major order, the index of each row's first element.
template <class Visit>
void for_each_row(const Index& sizes, Visit visit) {
  for (std::int64_t i = 0; i < sizes[0]; ++i) {
    for (std::int64_t j = 0; j < sizes[1]; ++j) {
      for (std::int64_t k = 0; k < sizes[2]; ++k) visit(Index{i, j, k, 0});
    }
  }
}

/// Where the row of `small` starts that serves a row of `large`. Along each axis, neighbours in `large` share
/// an element: all of them in a broadcast, and a group of them with grouped heads.
std::int64_t row_start(const Index& small, const Index& large, const Index& row) {
  std::int64_t start = 0;
  for (int axis = 0; axis < 3; ++axis) start = start * small[axis] + row[axis] * small[axis] / large[axis];
  return start * small[3];
}

Values rounded(Values values, cudaDataType type) {
  for (double& value : values) value = type == CUDA_R_8U ? truth(value != 0) : round_to_type(value, type);
  return values;
}

/// One run of a graph.
struct Evaluation {
  const Fusion& fusion;
  cudaDataType product_type;
  std::vector<Values> values;  ///< Of each tensor.

  const Index& sizes(int tensor) const { return fusion.tensors[tensor].sizes; }

  /// How much of an extent is in use for one sequence of the batch.
  std::int64_t used(int lengths, std::int64_t sequence, std::int64_t extent) const {
    if (lengths == Fusion::absent) return extent;
    const auto length = static_cast<std::int64_t>(values[lengths][sequence]);
    if (length >= 0 && length <= extent) return length;
    violation("cudnnBackendExecute: a sequence length of " + std::to_string(length) + " is outside 0 to " +
              std::to_string(extent));
  }

  template <class T>
  Values product(const Fusion::Step& step) const {
    const Index &left = sizes(step.inputs[0]), &right = sizes(step.inputs[1]), &all = sizes(step.output);
    const auto a = converted<T>(rounded(values[step.inputs[0]], product_type));
    const auto b = converted<T>(rounded(values[step.inputs[1]], product_type));
    std::vector<T> c(fusion.tensors[step.output].count(), static_cast<T>(step.padding));
    for_each_row(all, [&](const Index& row) {
      if (row[2] >= used(step.inputs[2], row[0], all[2])) return;
      const std::int64_t columns = used(step.inputs[3], row[0], all[3]);
      const std::int64_t depth = used(step.inputs[4], row[0], left[3]);
      const T* const factors = &a[row_start(left, all, row)];
      const T* const matrix = &b[row_start(right, all, {row[0], row[1], 0, 0})];
      T* const sums = &c[row_start(all, all, row)];
      std::fill_n(sums, columns, T{0});
      for (std::int64_t k = 0; k < depth; ++k) {
        for (std::int64_t n = 0; n < columns; ++n) sums[n] += factors[k] * matrix[k * all[3] + n];
      }
    });
    return converted<double>(c);
  }

  Values pointwise(const Fusion::Step& step) const {
    const PointwiseMode& mode = *find_pointwise_mode(step.mode);
    const Index& all = sizes(step.output);
    Values result;
    for_each_row(all, [&](Index at) {
      std::array<const double*, 3> rows{};
      for (int i = 0; i < mode.inputs; ++i)
        rows[i] = &values[step.inputs[i]][row_start(sizes(step.inputs[i]), all, at)];
      for (; at[3] < all[3]; ++at[3]) {
        std::array<double, 3> in{};
        for (int i = 0; i < mode.inputs; ++i) in[i] = rows[i][sizes(step.inputs[i])[3] == 1 ? 0 : at[3]];
        if (step.mode == CUDNN_POINTWISE_GEN_INDEX) in[0] = static_cast<double>(at[step.axis]);
        result.push_back(mode.apply(step.alphas[0] * in[0], step.alphas[1] * in[1], in[2]));
      }
    });
    return result;
  }

  template <class T>
  Values reduction(const Fusion::Step& step) const {
    const Index &all = sizes(step.inputs[0]), &kept = sizes(step.output);
    const bool adds = step.mode == CUDNN_REDUCE_TENSOR_ADD;
    std::vector<T> result(fusion.tensors[step.output].count(), adds ? 0 : -INFINITY);
    auto next = values[step.inputs[0]].begin();
    for_each_row(all, [&](const Index& row) {
      T* const totals = &result[row_start(kept, all, row)];
      for (std::int64_t n = 0; n < all[3]; ++n) {
        T& total = totals[kept[3] == 1 ? 0 : n];
        const auto term = static_cast<T>(*next++);
        total = adds ? total + term : std::fmax(total, term);
      }
    });
    return converted<double>(result);
  }

  Values transpose(const Fusion::Step& step) const {
    const Index& all = sizes(step.output);
    Values result;
    for_each_row(all, [&](const Index& row) {
      const double* const matrix = &values[step.inputs[0]][row_start(all, all, {row[0], row[1], 0, 0})];
      for (std::int64_t n = 0; n < all[3]; ++n) result.push_back(matrix[n * all[2] + row[2]]);
    });
    return result;
  }

  Values result_of(const Fusion::Step& step) const {
    if (step.kind == Fusion::Kind::pointwise) return pointwise(step);
    if (step.kind == Fusion::Kind::transpose) return transpose(step);
    return with_accumulator(CUDA_R_32F, [&]<class T>(T) {
      return step.kind == Fusion::Kind::matmul ? product<T>(step) : reduction<T>(step);
    });
  }
};

}  // namespace

const Fusion::Step* Fusion::maker_of(int tensor) const {
  const auto found = std::ranges::find(steps, tensor, &Step::output);
  return found == steps.end() ? nullptr : &*found;
}

const PointwiseMode* find_pointwise_mode(std::int64_t mode) {
  const auto* const found = std::ranges::find(pointwise_modes, mode, &PointwiseMode::mode);
  return found == std::end(pointwise_modes) ? nullptr : found;
}

cudaError_t submit_fusion(const std::string& call, cudaStream_t stream, const Fusion& fusion,
                          cudaDataType product_type, Workspace workspace,
                          void (*spoil)(Values&, cudaDataType)) {
  Footprint footprint{.inputs = {}, .outputs = {}, .workspace = workspace, .may_interleave = true};
  std::vector<Values> scalars(fusion.tensors.size());
  std::vector<int> loaded;
  for (int i = 0; i < std::ssize(fusion.tensors); ++i) {
    const Operand& tensor = fusion.tensors[i];
    if (fusion.places[i] == Fusion::Place::nowhere) continue;
    if (fusion.places[i] == Fusion::Place::host) {
      if (tensor.data == nullptr) violation(call + ": a scalar that is passed by value is null");
      scalars[i] = {read_element(tensor.type, tensor.data)};
    } else if (fusion.maker_of(i) == nullptr) {
      footprint.inputs.push_back(tensor);
      loaded.push_back(i);
    } else {
      footprint.outputs.push_back(tensor);
    }
  }
  return submit_checked(call, stream, footprint, [fusion, product_type, scalars, loaded, spoil] {
    Evaluation run{fusion, product_type, scalars};
    for (const int i : loaded) run.values[i] = load(fusion.tensors[i]);
    for (const Fusion::Step& step : fusion.steps) {
      const Operand& output = fusion.tensors[step.output];
      run.values[step.output] = rounded(run.result_of(step), output.type);
      if (fusion.places[step.output] != Fusion::Place::device) continue;
      Values stored = run.values[step.output];
      if (spoil != nullptr) spoil(stored, output.type);
      store(output, stored);
    }
  });
}

}  // namespace tare::simulator
