// Tiled attention, for the cases that cuDNN does not handle. The backward pass recomputes the attention
// weights twice: once for the queries' gradient, and once for the gradients of the keys, values and bias.
// Each gradient element then has a single writer, so no atomics are needed.
#include "attention/op.h"
#include "kernels/attention_tiles.cuh"

namespace tare::cuda {
namespace {

using Input = DotProductAttention::Input;

template <class T>
struct AttentionOperands {
  AttentionProblem p;
  Draw draw;
  const T *query, *key, *value, *bias;
  const bool* mask;
  const std::int64_t *query_lengths, *key_lengths;
  T *y, *statistics;  ///< The backward pass only reads them.
  const T* dy = nullptr;
  T *dquery = nullptr, *dkey = nullptr, *dvalue = nullptr, *dbias = nullptr;
  T* means = nullptr;  ///< For each query, the weighted mean of its weights' gradients.
};

/// One head of one sample.
template <class Tiles, class T = typename Tiles::T>
struct Head {
  static constexpr T hidden = -HUGE_VAL;

  __device__ Head(const AttentionOperands<T>& a, std::int64_t pair)
      : a(a),
        p(a.p),
        sample(pair / p.heads),
        head(pair % p.heads),
        targets(p.has_query_lengths ? within(a.query_lengths[sample], p.targets) : p.targets),
        sources(p.has_key_lengths ? within(a.key_lengths[sample], p.sources) : p.sources) {}

  __device__ static std::int64_t within(std::int64_t count, std::int64_t most) {
    return count < 0 ? 0 : count < most ? count : most;
  }

  /// of_queries() and of_keys() return the tile that starts at row `first` of a tensor with a row for each
  /// query or key.
  __device__ HeadRows<T> of_queries(const T* data, std::int64_t width, std::int64_t first) const {
    return {data + ((sample * p.targets + first) * p.heads + head) * width, p.heads * width,
            static_cast<int>(within(targets - first, Tiles::rows)), static_cast<int>(width)};
  }
  __device__ HeadRows<T> of_keys(const T* data, std::int64_t width, std::int64_t first) const {
    return {data + ((sample * p.sources + first) * p.key_heads + head / (p.heads / p.key_heads)) * width,
            p.key_heads * width, static_cast<int>(within(sources - first, Tiles::rows)),
            static_cast<int>(width)};
  }
  __device__ std::int64_t query_number(std::int64_t t) const {
    return (sample * p.heads + head) * p.targets + t;
  }

  /// Returns the end of the range of keys that the query tile at `first` can attend to.
  __device__ std::int64_t keys_end(std::int64_t first) const {
    return first >= targets ? 0 : p.is_causal ? within(first + Tiles::rows, sources) : sources;
  }

  /// Returns the bias to add to the score of query `t` and key `s`, or `hidden` if the pair is masked.
  __device__ T offset(std::int64_t t, std::int64_t s) const {
    if (t >= targets || s >= sources || (p.is_causal && s > t)) return hidden;
    if (p.mask.is_given && !a.mask[p.mask.offset(sample, head, t, s)]) return hidden;
    return p.bias.is_given ? a.bias[p.bias.offset(sample, head, t, s)] : T(0);
  }

  /// Returns the factor by which dropout multiplies a weight.
  __device__ T kept(std::int64_t t, std::int64_t s) const {
    if (!p.drops()) return 1;
    const auto number = static_cast<std::uint64_t>(a.draw.first + p.weight_number(sample, head, t, s));
    const auto [w] = philox(a.draw.seed, a.draw.current_stream(), number / Dropout::per_block);
    const std::uint32_t word =
        number % 4 < 2 ? (number % 2 == 0 ? w[0] : w[1]) : (number % 2 == 0 ? w[2] : w[3]);
    return word >= p.drop_below ? static_cast<T>(p.kept_scale) : T(0);
  }

  /// Calls `f(i, j, t, s)` for this thread's pairs of query `t` and key `s`, in the tile that starts at
  /// `query` and `key`.
  template <bool owns_keys, class F>
  __device__ static void for_pairs(std::int64_t query, std::int64_t key, F f) {
#pragma unroll
    for (int i = 0; i < Tiles::side; ++i) {
#pragma unroll
      for (int j = 0; j < Tiles::side; ++j) {
        const int own = Tiles::own_row(i), other = Tiles::other_row(j);
        f(i, j, query + (owns_keys ? other : own), key + (owns_keys ? own : other));
      }
    }
  }

  /// Computes the tile's scores. Returns false, on all threads, if the whole tile is masked.
  template <bool owns_keys>
  __device__ bool find_scores(Tiles& tiles, std::int64_t query, std::int64_t key,
                              typename Tiles::Pairs& scores) const {
    if (p.mask.is_given || p.bias.is_given) {
      bool is_shown = false;
      for_pairs<owns_keys>(query, key, [&](int, int, auto t, auto s) { is_shown |= offset(t, s) != hidden; });
      if (!tiles.any(is_shown)) return false;
    }
    const HeadRows<T> queries = of_queries(a.query, p.features, query),
                      keys = of_keys(a.key, p.features, key);
    tiles.multiply(owns_keys ? keys : queries, owns_keys ? queries : keys, scores);
    for_pairs<owns_keys>(query, key, [&](int i, int j, auto t, auto s) {
      const T added = offset(t, s);
      scores[i][j] = added == hidden ? hidden : scores[i][j] * static_cast<T>(p.scale) + added;
    });
    return true;
  }

  /// Writes this thread's row `i` of the tile at `first` into a tensor of shape [batch, length, heads,
  /// width].
  __device__ void put(T* data, std::int64_t length, std::int64_t width, std::int64_t first, int i,
                      const typename Tiles::Sums& sums, T factor) const {
    const std::int64_t row = first + Tiles::own_row(i);
#pragma unroll
    for (int c = 0; c < Tiles::depth; ++c) {
      const int feature = c * Tiles::lanes + Tiles::lane();
      if (row < length && feature < width)
        data[((sample * length + row) * p.heads + head) * width + feature] = sums[i][c] * factor;
    }
  }

  const AttentionOperands<T>& a;
  const AttentionProblem& p;
  std::int64_t sample, head, targets, sources;
};

/// Calls `f(head, first_row)` for each tile assigned to this block. Each head has `length` rows.
template <class Tiles, class T, class F>
__device__ void for_own_tiles(const AttentionOperands<T>& a, std::int64_t length, F f) {
  const std::int64_t tiles = (length + Tiles::rows - 1) / Tiles::rows;
#pragma unroll 1
  for (std::int64_t task = blockIdx.x; task < a.p.batch * a.p.heads * tiles; task += gridDim.x)
    f(Head<Tiles>(a, task / tiles), task % tiles * Tiles::rows);
}

template <class Tiles, class T = typename Tiles::T>
__global__ void __launch_bounds__(Tiles::threads, 1) attend(const __grid_constant__ AttentionOperands<T> a) {
  using std::exp;
  __shared__ Tiles tiles;
  for_own_tiles<Tiles>(a, a.p.targets, [&](const Head<Tiles>& head, std::int64_t query) {
    typename Tiles::Sums sums = {};
    T largest[Tiles::side], total[Tiles::side] = {};
    for (T& each : largest) each = head.hidden;
    for (std::int64_t key = 0; key < head.keys_end(query); key += Tiles::rows) {
      typename Tiles::Pairs weights;
      if (!head.template find_scores<false>(tiles, query, key, weights)) continue;
#pragma unroll
      for (int i = 0; i < Tiles::side; ++i) {
        const auto larger = [](T x, T y) { return x > y ? x : y; };
        T best = largest[i];
        for (const T score : weights[i]) best = larger(score, best);
        best = Tiles::merged(best, larger);
        const T base = best == head.hidden ? 0 : best, shrink = exp(largest[i] - base);
        largest[i] = best;
        total[i] *= shrink;
        for (T& weight : weights[i]) total[i] += weight = exp(weight - base);
        for (T& sum : sums[i]) sum *= shrink;
      }
      head.template for_pairs<false>(query, key,
                                     [&](int i, int j, auto t, auto s) { weights[i][j] *= head.kept(t, s); });
      tiles.accumulate(weights, head.of_keys(a.value, a.p.value_features, key), sums);
    }
#pragma unroll
    for (int i = 0; i < Tiles::side; ++i) {
      const T all = Tiles::total(total[i]), share = all != 0 ? 1 / all : 0;
      head.put(a.y, a.p.targets, a.p.value_features, query, i, sums, share);
      if (const std::int64_t t = query + Tiles::own_row(i); t < a.p.targets && Tiles::lane() == 0) {
        a.statistics[2 * head.query_number(t)] = all != 0 ? largest[i] : 0;
        a.statistics[2 * head.query_number(t) + 1] = share;
      }
    }
  });
}

/// Replaces the tile's scores, passed in `weights`, with its weights after dropout, and computes the scores'
/// gradients.
template <bool owns_keys, class Tiles, class T, class Mean>
__device__ void find_gradients(Tiles& tiles, const Head<Tiles, T>& head, std::int64_t query, std::int64_t key,
                               typename Tiles::Pairs& weights, typename Tiles::Pairs& gradients,
                               Mean mean_of) {
  using std::exp;
  const HeadRows<T> dy = head.of_queries(head.a.dy, head.p.value_features, query);
  const HeadRows<T> values = head.of_keys(head.a.value, head.p.value_features, key);
  tiles.multiply(owns_keys ? values : dy, owns_keys ? dy : values, gradients);
  head.template for_pairs<owns_keys>(query, key, [&](int i, int j, auto t, auto s) {
    if (weights[i][j] == head.hidden) {
      weights[i][j] = gradients[i][j] = 0;
      return;
    }
    const T* statistics = head.a.statistics + 2 * head.query_number(t);
    const T weight = exp(weights[i][j] - statistics[0]) * statistics[1], factor = head.kept(t, s);
    gradients[i][j] = weight * (gradients[i][j] * factor - mean_of(i, t));
    weights[i][j] = weight * factor;
  });
}

template <class Tiles, class T = typename Tiles::T>
__global__ void __launch_bounds__(Tiles::threads, 1)
    query_gradient(const __grid_constant__ AttentionOperands<T> a) {
  __shared__ Tiles tiles;
  for_own_tiles<Tiles>(a, a.p.targets, [&](const Head<Tiles>& head, std::int64_t query) {
    const auto y = head.of_queries(a.y, a.p.value_features, query),
               dy = head.of_queries(a.dy, a.p.value_features, query);
    T means[Tiles::side] = {};
#pragma unroll
    for (int i = 0; i < Tiles::side; ++i) {
      const int row = Tiles::own_row(i);
      for (int feature = Tiles::lane(); feature < y.width; feature += Tiles::lanes)
        means[i] += y.at(row, feature) * dy.at(row, feature);
      means[i] = Tiles::total(means[i]);
      if (row < y.count && Tiles::lane() == 0) a.means[head.query_number(query + row)] = means[i];
    }
    typename Tiles::Sums sums = {};
    for (std::int64_t key = 0; key < head.keys_end(query); key += Tiles::rows) {
      typename Tiles::Pairs weights, gradients;
      if (!head.template find_scores<false>(tiles, query, key, weights)) continue;
      find_gradients<false>(tiles, head, query, key, weights, gradients,
                            [&](int i, auto) { return means[i]; });
      tiles.accumulate(gradients, head.of_keys(a.key, a.p.features, key), sums);
    }
#pragma unroll
    for (int i = 0; i < Tiles::side; ++i)
      head.put(a.dquery, a.p.targets, a.p.features, query, i, sums, static_cast<T>(a.p.scale));
  });
}

template <class Tiles, class T = typename Tiles::T>
__global__ void __launch_bounds__(Tiles::threads, 1)
    key_gradients(const __grid_constant__ AttentionOperands<T> a) {
  __shared__ Tiles tiles;
  const ScoreStrides& dbias = a.p.bias_gradient;
  for_own_tiles<Tiles>(a, a.p.sources, [&](const Head<Tiles>& head, std::int64_t key) {
    typename Tiles::Sums of_keys = {}, of_values = {};
    T of_bias[Tiles::side] = {};  // Used when the bias is broadcast over the queries.
    for (std::int64_t query = a.p.is_causal ? key : 0; key < head.sources && query < head.targets;
         query += Tiles::rows) {
      typename Tiles::Pairs weights, gradients;
      if (!head.template find_scores<true>(tiles, query, key, weights)) continue;
      find_gradients<true>(tiles, head, query, key, weights, gradients,
                           [&](int, auto t) { return a.means[head.query_number(t)]; });
      head.template for_pairs<true>(query, key, [&](int i, int j, auto t, auto s) {
        of_bias[i] += gradients[i][j];
        if (dbias.target != 0 && t < head.targets && s < head.sources)
          a.dbias[dbias.offset(head.sample, head.head, t, s)] = gradients[i][j];
      });
      tiles.accumulate(weights, head.of_queries(a.dy, a.p.value_features, query), of_values);
      tiles.accumulate(gradients, head.of_queries(a.query, a.p.features, query), of_keys);
    }
#pragma unroll
    for (int i = 0; i < Tiles::side; ++i) {
      head.put(a.dkey, a.p.sources, a.p.features, key, i, of_keys, static_cast<T>(a.p.scale));
      head.put(a.dvalue, a.p.sources, a.p.value_features, key, i, of_values, 1);
      if (!dbias.is_given || dbias.target != 0) continue;
      const T all = Tiles::total(of_bias[i]);
      if (const std::int64_t s = key + Tiles::own_row(i); s < head.sources && Tiles::lane() == 0)
        a.dbias[dbias.offset(head.sample, head.head, 0, s)] = all;
    }
  });
}

template <class Tiles, class T = typename Tiles::T>
class AttentionOnGpu final : public Kernel {
 public:
  AttentionOnGpu(const DotProductAttention& op, const Signature& signature)
      : op_(op), p_(op, signature), is_forward_(op.pass == DotProductAttention::Pass::forward) {
    if (is_forward_) return;
    workspace_bytes = signature.inputs[Input::statistics].bytes() / 2;
    bias_bytes_ = signature.outputs[3].bytes();
  }

  void run(const Launch& launch) const override {
    AttentionOperands<T> a{
        p_,
        draw_of(op_, launch),
        launch.in<T>(Input::query),
        launch.in<T>(Input::key),
        launch.in<T>(Input::value),
        launch.in<T>(Input::bias),
        launch.in<bool>(Input::mask),
        launch.in<std::int64_t>(Input::query_lengths),
        launch.in<std::int64_t>(Input::key_lengths),
        static_cast<T*>(is_forward_ ? launch.outputs[0] : launch.inputs[Input::output]),
        static_cast<T*>(is_forward_ ? launch.outputs[1] : launch.inputs[Input::statistics])};
    const auto over = [&](std::int64_t length, auto kernel) {
      const std::int64_t tasks = p_.batch * p_.heads * ((length + Tiles::rows - 1) / Tiles::rows);
      if (tasks > 0) launch_kernel(kernel, grid_for(tasks, 1, Tiles::threads), launch, a);
    };
    if (is_forward_) return over(p_.targets, attend<Tiles>);
    a.dy = launch.in<T>(Input::output_gradient);
    std::tie(a.dquery, a.dkey, a.dvalue, a.dbias) =
        std::tuple(launch.out<T>(0), launch.out<T>(1), launch.out<T>(2), launch.out<T>(3));
    a.means = static_cast<T*>(launch.workspace);
    if (bias_bytes_ > 0)
      check(cudaMemsetAsync(a.dbias, 0, bias_bytes_, static_cast<cudaStream_t>(launch.stream)),
            "cudaMemsetAsync");
    over(p_.targets, query_gradient<Tiles>);
    over(p_.sources, key_gradients<Tiles>);
  }

 private:
  DotProductAttention op_;
  AttentionProblem p_;
  bool is_forward_;
  std::size_t bias_bytes_ = 0;
};

/// Chooses the tile size. Wider rows and float64 need more registers, so each thread holds fewer pairs.
std::unique_ptr<Kernel> prepare_attention(const Op& any, const Signature& signature) {
  const auto& op = static_cast<const DotProductAttention&>(any);
  const std::int64_t width =
      std::max(signature.inputs[Input::query].shape[3], signature.inputs[Input::value].shape[3]);
  static_assert(DotProductAttention::most_gpu_features == 16 * 16);
  if (signature.inputs[0].dtype == float64)
    return std::make_unique<AttentionOnGpu<AttentionTiles<double, 1, 16>>>(op, signature);
  if (width <= 64) return std::make_unique<AttentionOnGpu<AttentionTiles<float, 4, 4>>>(op, signature);
  if (width <= 128) return std::make_unique<AttentionOnGpu<AttentionTiles<float, 2, 8>>>(op, signature);
  return std::make_unique<AttentionOnGpu<AttentionTiles<float, 2, 16>>>(op, signature);
}

const KernelRegistration registration(typeid(DotProductAttention), DeviceType::cuda, prepare_attention,
                                      {.widen = Widen::halves});

}  // namespace
}  // namespace tare::cuda
