#include <cuda_bf16.h>

#include <algorithm>
#include <bit>
#include <utility>

#include "simulator/tests/fusion_fixture.h"

namespace tare::simulator {
namespace {

/// Causal and padded, with four heads of queries and two of keys. A position's row of memory holds the heads
/// of Q, K, V and O side by side, and its gradients lie likewise.
class Attention : public CudnnFusion {
 protected:
  static constexpr std::int64_t sequences = 2, heads = 4, positions = 5, q = 0, k = 4, v = 6, o = 8,
                                slots = 12;
  static constexpr std::array<int, sequences> lengths{5, 3};
  static constexpr Sizes score_sizes{sequences, heads, positions, positions},
      row_sizes{sequences, heads, positions, 1};

  void SetUp() override {
    Cudnn::SetUp();
    std::mt19937 random;
    for (Array* array : {&values, &gradients}) {
      std::vector<__nv_bfloat16> halves(at(sequences, 0, 0));
      for (auto& half : halves) half = std::uniform_real_distribution<float>(-1, 1)(random);
      *array = blank(halves.size() / 2);
      ASSERT_OK(cudaMemcpyAsync(array->data, halves.data(), array->bytes(), cudaMemcpyHostToDevice, stream));
      ASSERT_OK(cudaStreamSynchronize(stream));
    }
    device_lengths = ints(sequences);
    ASSERT_OK(
        cudaMemcpyAsync(device_lengths, lengths.data(), sizeof lengths, cudaMemcpyHostToDevice, stream));
    statistics = blank(sequences * heads * positions);
  }

  std::vector<double> widened(Array array) const {
    std::vector<double> all;
    for (const float pair : get(array)) {
      for (const auto half : std::bit_cast<std::array<std::uint16_t, 2>>(pair))
        all.push_back(std::bit_cast<float>(std::uint32_t{half} << 16U));
    }
    return all;
  }

  std::int64_t at(std::int64_t sequence, std::int64_t position, std::int64_t slot) const {
    return ((sequence * positions + position) * slots + slot) * features;
  }

  Node part(Array array, std::int64_t slot, bool transpose = false) {
    const Sizes sizes{sequences, slot == k || slot == v ? 2 : heads, positions, features};
    const Sizes strides{at(1, 0, 0), features, at(0, 1, 0), 1};
    return node(type, transpose ? swapped(sizes) : sizes, transpose ? swapped(strides) : strides,
                array.data + at(0, 0, slot) / 2);
  }

  /// Starts a graph.
  Node masked_scores() {
    operations.clear();
    pointers.clear();
    queries = part(values, q);
    keys = part(values, k, true);
    used = node(CUDNN_DATA_INT32, {sequences, 1, 1, 1}, {1, 1, 1, 1}, device_lengths);
    log_sums = node(CUDNN_DATA_FLOAT, row_sizes, packed(row_sizes), statistics.data);
    const Node s = apply(CUDNN_POINTWISE_MUL,
                         {matmul(queries, keys, unstored(score_sizes), used, used, {}), scalar(scale)});
    const Node row = apply_into(unstored(score_sizes, CUDNN_DATA_INT32), CUDNN_POINTWISE_GEN_INDEX, {s}, 2);
    const Node column =
        apply_into(unstored(score_sizes, CUDNN_DATA_INT32), CUDNN_POINTWISE_GEN_INDEX, {s}, 3);
    const Node seen = apply(CUDNN_POINTWISE_LOGICAL_AND,
                            {apply(CUDNN_POINTWISE_CMP_GE, {row, column}, CUDNN_DATA_BOOLEAN),
                             apply(CUDNN_POINTWISE_CMP_LT, {row, used}, CUDNN_DATA_BOOLEAN)},
                            CUDNN_DATA_BOOLEAN);
    return apply(CUDNN_POINTWISE_BINARY_SELECT, {s, scalar(hidden), seen});
  }

  std::vector<Descriptor> forward_engines() {
    const Node s = masked_scores(), most = reduce(CUDNN_REDUCE_TENSOR_MAX, s, unstored(row_sizes));
    const Node e = apply(CUDNN_POINTWISE_EXP, {apply(CUDNN_POINTWISE_SUB, {s, most})});
    const Node sum = reduce(CUDNN_REDUCE_TENSOR_ADD, e, unstored(row_sizes));
    apply_into(log_sums, CUDNN_POINTWISE_ADD, {most, apply(CUDNN_POINTWISE_LOG, {sum})});
    matmul(apply(CUDNN_POINTWISE_DIV, {e, sum}), part(values, v), part(values, o), used, {}, used);
    return configurations(operations, CUDNN_HEUR_MODE_A);
  }

  std::vector<Descriptor> backward_engines() {
    const Node s = masked_scores(), d_o = part(gradients, o);
    const Node p = apply(CUDNN_POINTWISE_EXP, {apply(CUDNN_POINTWISE_SUB, {s, log_sums})});
    const Node mean = reduce(CUDNN_REDUCE_TENSOR_ADD, apply(CUDNN_POINTWISE_MUL, {d_o, part(values, o)}),
                             unstored(row_sizes));
    const Node d_p = matmul(d_o, part(values, v, true), unstored(score_sizes), used, used, {});
    const Node d_s =
        apply(CUDNN_POINTWISE_MUL,
              {apply(CUDNN_POINTWISE_MUL, {apply(CUDNN_POINTWISE_SUB, {d_p, mean}), p}), scalar(scale)});
    const auto sum_groups = [&](const Node& left, const Node& right, std::int64_t slot) {
      const Node each = matmul(transposed(left, type), right, unstored(right.sizes, type), used, {}, used);
      reduce(CUDNN_REDUCE_TENSOR_ADD, each, part(gradients, slot));
    };
    sum_groups(p, d_o, v);
    sum_groups(d_s, queries, k);
    matmul(d_s, transposed(keys, type), part(gradients, q), used, {}, used);
    return configurations(operations, CUDNN_HEUR_MODE_A);
  }

  /// Adds one query's share to O in `x`, and to the gradients of Q, K and V in `dx`.
  void attend(std::vector<double>& x, std::vector<double>& dx, int b, int h, int i) const {
    const auto dot_of = [&](const double* left, const double* right) {
      return std::inner_product(left, left + features, right, 0.0);
    };
    const auto add_to = [&](double* to, double factor, const double* from) {
      for (int f = 0; f < features; ++f) to[f] += factor * from[f];
    };
    const std::int64_t query = at(b, i, q + h), out = at(b, i, o + h);
    std::vector<double> p(i + 1);
    for (int j = 0; j <= i; ++j) p[j] = std::exp(scale * dot_of(&x[query], &x[at(b, j, k + h / 2)]));
    const double sum = std::accumulate(p.begin(), p.end(), 0.0);
    for (int j = 0; j <= i; ++j) add_to(&x[out], p[j] /= sum, &x[at(b, j, v + h / 2)]);
    for (int j = 0; j <= i; ++j) {
      const std::int64_t key = at(b, j, k + h / 2), value = at(b, j, v + h / 2);
      const double d_s = scale * p[j] * (dot_of(&dx[out], &x[value]) - dot_of(&dx[out], &x[out]));
      add_to(&dx[value], p[j], &dx[out]);
      add_to(&dx[key], d_s, &x[query]);
      add_to(&dx[query], d_s, &x[key]);
    }
  }

  static std::vector<cudnnBackendNumericalNote_t> notes_of(Descriptor configuration) {
    Descriptor engine = create(CUDNN_BACKEND_ENGINE_DESCRIPTOR);
    cudnnBackendGetAttribute(configuration, CUDNN_ATTR_ENGINECFG_ENGINE, CUDNN_TYPE_BACKEND_DESCRIPTOR, 1,
                             nullptr, static_cast<void*>(&engine));
    std::vector<cudnnBackendNumericalNote_t> notes(4);
    std::int64_t count = 0;
    cudnnBackendGetAttribute(engine, CUDNN_ATTR_ENGINE_NUMERICAL_NOTE, CUDNN_TYPE_NUMERICAL_NOTE, 4, &count,
                             notes.data());
    notes.resize(count);
    return notes;
  }

  std::int64_t features = 8;
  cudnnDataType_t type = CUDNN_DATA_BFLOAT16;
  float scale = 0.7F, hidden = -INFINITY;
  Array values, gradients, statistics;
  int* device_lengths = nullptr;
  Node queries, keys, used, log_sums;
};

TEST_F(Attention, MatchesLoopsAlsoFromJson) {
  std::vector<double> x = widened(values), dx = widened(gradients);
  for (std::int64_t i = 0; i < std::ssize(x); ++i) (i / features % slots >= o ? x : dx)[i] = 0;
  for (int b = 0; b < sequences; ++b) {
    for (int h = 0; h < heads; ++h) {
      for (int i = 0; i < lengths[b]; ++i) attend(x, dx, b, h, i);
    }
  }
  for (const bool backward : {false, true}) {
    Descriptor plan = finalized(plan_of(backward ? backward_engines().at(1) : forward_engines().at(0)));
    execute(finalized(plan_from(json_of(plan))), pointers);
    const std::vector<double> got = widened(backward ? gradients : values);
    for (std::size_t i = 0; i < got.size(); ++i) ASSERT_NEAR(got[i], (backward ? dx : x)[i], 0.02) << i;
  }
}

TEST_F(Attention, OffersANondeterministicGradientFirst) {
  Descriptor plan = finalized(plan_of(forward_engines().at(0)));
  EXPECT_EQ(workspace_of(plan), 256);
  execute(plan, pointers);
  const std::vector<Descriptor> engines = backward_engines();
  ASSERT_EQ(engines.size(), 2);
  for (const bool deterministic : {false, true}) {
    Descriptor engine = engines[deterministic ? 1 : 0];
    EXPECT_EQ(std::ranges::count(notes_of(engine), CUDNN_NUMERICAL_NOTE_TENSOR_CORE), 1);
    EXPECT_EQ(std::ranges::count(notes_of(engine), CUDNN_NUMERICAL_NOTE_NONDETERMINISTIC) == 0,
              deterministic);
    plan = finalized(plan_of(engine));
    execute(plan, pointers);
    const std::vector<double> first = widened(gradients);
    execute(plan, pointers);
    EXPECT_EQ(widened(gradients) == first, deterministic);
  }
}

TEST_F(Attention, HasEnginesOnlyWithinItsLimits) {
  const auto engines_with = [&](auto& setting, auto value) {
    const auto before = std::exchange(setting, value);
    const std::size_t count = forward_engines().size() + backward_engines().size();
    setting = before;
    return count;
  };
  EXPECT_EQ(engines_with(features, 128), 3);
  EXPECT_EQ(engines_with(features, 136), 0);
  EXPECT_EQ(engines_with(features, 12), 0);
  EXPECT_EQ(engines_with(type, CUDNN_DATA_HALF), 3);
  EXPECT_EQ(engines_with(type, CUDNN_DATA_FLOAT), 0);
  EXPECT_EQ(engines_with(alignment, 8), 0);
  EXPECT_EQ(engines_with(settings().capability, 75), 0);
}

TEST_F(Attention, ChecksItsPointers) {
  Descriptor plan = finalized(plan_of(forward_engines().at(0)));
  void*& out = std::ranges::find(pointers, values.data + at(0, 0, o) / 2, [](const auto& entry) {
                 return entry.second;
               })->second;
  out = values.data + 1;
  EXPECT_VIOLATION(execute(plan, pointers), "not aligned");
  out = values.data + at(0, 0, o - 1) / 2;
  EXPECT_VIOLATION(execute(plan, pointers), "overlaps");
}

}  // namespace
}  // namespace tare::simulator
