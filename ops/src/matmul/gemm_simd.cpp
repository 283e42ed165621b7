// The CPU's matrix product. A thread packs a block of b, which stays in its cache, and multiplies the rows of
// a by it, a strip at a time. Packing also transposes and widens, so no operand is ever copied as a whole.
#include "matmul/gemm.h"

#include "matmul/blocking.h"
#include "matmul/few_rows.h"

namespace tare::HWY_NAMESPACE {
namespace {

/// `Stored` is the type of a, and `Right` is the type of b. `Result` is either `Stored` or its compute type.
template <class Stored, bool paired, class Right, class Result = Stored>
class Product {
  using T = Computed<Stored>;
  using Block = Panels<T, paired>;
  static constexpr std::int64_t pair = paired ? 2 : 1;
  /// The number of rows of a that are copied at once, when a copy is needed.
  static constexpr std::int64_t band = 48;

 public:
  Product(const Gemm& p, const GemmOperands& operands)
      : a_(matrix_of<Stored>(operands.a, p.a)),
        b_(matrix_of<Right>(operands.b, p.b)),
        c_{static_cast<Result*>(operands.c), p.c_leading},
        sums_{reinterpret_cast<T*>(operands.sums), p.n},
        k_(p.k),
        adds_(p.accumulate == Accumulate::yes),
        epilogue_(operands.epilogue) {}

  /// `work` is the cost for each thread.
  void run(const Gemm& p, std::int64_t threads, std::int64_t work) const {
    const Blocking<T, pair> blocking(p, threads);
    const std::int64_t each = blocking.tasks() / blocking.workers();
    Tasks(blocking.tasks(), ceil_div(std::max(work, 2 * parallel_threshold), each), blocking.workers())
        .run_workers([&](std::int64_t /*worker*/, Tasks::Queue& queue) { compute(blocking, queue); });
  }

 private:
  template <class U>
  static Matrix<const U> matrix_of(const void* data, const MatrixLayout& layout) {
    const Matrix<const U> rows{static_cast<const U*>(data), layout.leading};
    return layout.transposed ? rows.transposed() : rows;
  }

  [[gnu::noinline]] void compute(const Blocking<T, pair>& blocking, Tasks::Queue& queue) const {
    alignas(64) T memory[block_bytes / sizeof(T)];
    const std::int64_t depth = blocking.depth();
    const Right* packed = nullptr;
    const auto source = [&](std::int64_t k, const ProductBlock& of) {
      const bool is_new = of.columns > 0 && b_.at(k, of.column) != packed;
      return is_new ? b_.from(k, of.column).ahead(std::min(depth, k_ - k), of.columns) : Ahead();
    };
    for (std::int64_t task = queue.take(); task >= 0; task = queue.take()) {
      const ProductBlock own = blocking.task(task);
      for (std::int64_t k = 0; own.rows > 0 && k < k_; k += depth) {
        const std::int64_t terms = std::min(depth, k_ - k);
        auto block = Block::packed(memory, ceil_div(terms, pair), own.columns);
        if (b_.at(k, own.column) != packed && suits_in_place(own)) {
          block =
              Block::in_place(reinterpret_cast<const T*>(b_.at(k, own.column)), terms, own.columns, b_.down);
        } else if (std::exchange(packed, b_.at(k, own.column)) != b_.at(k, own.column)) {
          block.fill(b_.from(k, own.column), terms);
        }
        through_block(block, k, terms, own,
                      k + depth < k_ ? source(k + depth, own) : source(0, blocking.task(task + 1)));
      }
    }
  }

  /// With only a few rows, each element of b is read too seldom for packing to pay off.
  bool suits_in_place(const ProductBlock& own) const {
    return std::is_same_v<Right, T> && b_.across == 1 && own.rows <= 2 * band &&
           own.columns % Pack<T>::size == 0 && b_.down * sizeof(T) < 2048 && b_.down * sizeof(T) % 512 != 0;
  }

  void through_block(const Block& block, std::int64_t k, std::int64_t terms, const ProductBlock& own,
                     Ahead next_block) const {
    alignas(64) T copy[band * most_depth], strip_sums[is_half<Result> ? tile_rows * most_width : 1];
    const std::int64_t end = own.row + own.rows;
    // A few rows of a transposed a are close together in memory, so the next block of terms is prefetched for
    // all of them at once.
    const bool is_few = own.rows <= 4 * band, by_terms = is_few && a_.across != 1;
    Ahead next_left = by_terms && k + terms < k_
                          ? a_.from(own.row, k + terms).ahead(own.rows, std::min(terms, k_ - k - terms))
                          : Ahead();
    for (std::int64_t row = own.row, finished = row; row < end; row += band) {
      const std::int64_t rows = std::min(band, end - row);
      const Matrix<const T> in = readable(a_.from(row, k), rows, terms, copy);
      if (!by_terms) next_left = row + band < end ? a_.from(row + band, k).ahead(band, terms) : Ahead();
      // If the next block were prefetched any sooner, it would be evicted before its use.
      const bool fetches_block = is_few || row + 2 * band >= end;
      for_each_strip(rows, [&](std::int64_t first, int count) {
        Row<T> strip[tile_rows];
        const Matrix<T> out = sums_of(row + first, own.column, strip_sums, terms == k_);
        for (int i = 0; i < count; ++i) strip[i] = {in.at(first + i, 0), out.at(i, 0)};
        const std::int64_t next = row + first + count;
        const bool is_narrow = own.columns <= Block::width && terms > own.columns;
        Ahead next_out = next >= end || is_narrow ? Ahead()
                         : is_half<Result> && terms < k_
                             ? sums_.from(next, own.column).ahead(tile_rows, own.columns)
                             : c_.from(next, own.column).ahead(tile_rows, own.columns);
        for (std::int64_t column = 0; column < own.columns; column += Block::width) {
          Ahead& ahead = fetches_block && !next_block.is_done()                     ? next_block
                         : next_out.is_done() || (by_terms && !next_left.is_done()) ? next_left
                                                                                    : next_out;
          block.multiply_panel(strip, count, in.across, column, adds_ || k > 0, ahead);
        }
        for (int i = 0; is_half<Result> && k + terms == k_ && i < count; ++i)
          copy_run(strip[i].out, own.columns, c_.at(row + first + i, own.column));
      });
      // In elements. Each call of the epilogue has an overhead.
      constexpr std::int64_t least_finished = 8192;
      const std::int64_t done = row + rows - finished;
      if (epilogue_ != nullptr && k + terms == k_ &&
          (done * own.columns >= least_finished || row + rows == end))
        epilogue_->finish({std::exchange(finished, row + rows), done, own.column, own.columns});
    }
  }

  /// Returns where a strip's sums are accumulated. A 16-bit result is rounded from there once it is final.
  Matrix<T> sums_of(std::int64_t row, std::int64_t column, T* scratch, bool is_only_block) const {
    if constexpr (is_half<Result>) {
      return is_only_block ? Matrix<T>{scratch, most_width} : sums_.from(row, column);
    } else {
      return c_.from(row, column);
    }
  }

  /// Returns some rows of a in a form that the tiles can read, copying them into `copy` if necessary.
  static Matrix<const T> readable(Matrix<const Stored> a, std::int64_t rows, std::int64_t terms, T* copy) {
    if constexpr (!is_half<Stored>) {
      // Terms that are a large power of two apart would compete for a few sets of the cache.
      if (a.across * sizeof(T) % 2048 != 0) return a;
    }
    if (a.across != 1) {
      arrange<paired>(a.transposed(), terms, rows, copy, band);
      return {copy, 1, band};
    }
    const std::int64_t stride = padded<T>(ceil_div(terms, pair));
    if constexpr (paired) {
      for (std::int64_t i = 0; i < rows; ++i) {
        copy[i * stride + (terms - 1) / 2] = 0;
        std::memcpy(copy + i * stride, a.at(i, 0), terms * sizeof(Stored));
      }
    } else {
      arrange(a, rows, terms, copy, stride);
    }
    return {copy, stride};
  }

  Matrix<const Stored> a_;
  Matrix<const Right> b_;
  Matrix<Result> c_;
  Matrix<T> sums_;
  std::int64_t k_;
  bool adds_;
  const ProductEpilogue* epilogue_;
};

/// The space for the partial results of a split-k product. A small result with many terms, such as the
/// gradient of a narrow layer, is divided among threads along k.
constexpr std::int64_t partial_bytes = 256 << 10;

template <class Stored, bool paired, class Right>
[[gnu::noinline]] void multiply_by_parts(const Gemm& p, const GemmOperands& operands, std::int64_t parts) {
  using T = Computed<Stored>;
  alignas(64) T partial[partial_bytes / sizeof(T)];
  const std::int64_t stride = padded<T>(p.n), size = p.m * stride;
  Tasks(parts, parallel_threshold, operands.threads).run([&](std::int64_t /*worker*/, std::int64_t i) {
    const std::int64_t first = p.k * i / parts;
    const Gemm part{1, p.m, p.n, p.k * (i + 1) / parts - first, p.a, p.b, stride};
    const auto* a = static_cast<const Stored*>(operands.a) + first * (p.a.transposed ? p.a.leading : 1);
    const auto* b = static_cast<const Right*>(operands.b) + first * (p.b.transposed ? 1 : p.b.leading);
    Product<Stored, paired, Right, T>(part, {operands.dtype, a, b, partial + i * size}).run(part, 1, 0);
  });
  for (std::int64_t row = 0; row < p.m; ++row) {
    Stored* out = static_cast<Stored*>(operands.c) + row * p.c_leading;
    for (std::int64_t j = 0; j < p.n; j += Pack<T>::size) {
      Pack<T> sum = p.accumulate == Accumulate::yes ? Pack<T>::load(out + j, p.n - j) : 0;
      for (std::int64_t i = 0; i < parts; ++i)
        sum = sum + Pack<T>::load(partial + i * size + row * stride + j, p.n - j);
      sum.store(out + j, p.n - j);
    }
  }
  if (operands.epilogue != nullptr) operands.epilogue->finish({0, p.m, 0, p.n});
}

template <class Stored, bool paired, class Right = Stored>
void multiply(const Gemm& p, const GemmOperands& operands) {
  using T = Computed<Stored>;
  if constexpr (!is_half<Stored>) {
    if (FewRows<T, Right>::suits(p)) return FewRows<T, Right>(p, operands).run();
  }
  // Below this many multiply-adds, moving the operands between the caches of cores costs more than a thread
  // saves.
  constexpr std::int64_t least_work = 1 << 19;
  const std::int64_t work = std::max<std::int64_t>(p.m, 8) * padded<T>(p.n) * p.k;
  const std::int64_t threads = std::clamp<std::int64_t>(work / least_work, 1, operands.threads);
  const std::int64_t fitting_parts = partial_bytes / (p.m * padded<T>(p.n) * sizeof(T));
  if (threads > 1 && p.k > 4 * std::max(p.m, p.n) && 2 * fitting_parts > threads) {
    const std::int64_t each = std::clamp<std::int64_t>(std::min(p.k / 2048, fitting_parts) / threads, 1, 8);
    return multiply_by_parts<Stored, paired, Right>(p, operands, std::min(threads * each, fitting_parts));
  }
  Product<Stored, paired, Right>(p, operands).run(p, threads, work / threads / 8);
}

}  // namespace

void gemm(const Gemm& problem, const GemmOperands& operands) {
  if (operands.b_dtype == uint8) return multiply<float, false, Offset8>(problem, operands);
  if (operands.b_dtype != operands.dtype) {
    return operands.b_dtype == bfloat16 ? multiply<float, false, BFloat16>(problem, operands)
                                        : multiply<float, false, Float16>(problem, operands);
  }
  // A single column would use only one SIMD lane. It has the same memory layout as a row, so compute the
  // transposed product.
  if (problem.n == 1 && problem.m > 1 && problem.c_leading == 1 && operands.epilogue == nullptr) {
    const auto turned = [](const MatrixLayout& x) { return MatrixLayout{!x.transposed, x.leading}; };
    return HWY_NAMESPACE::gemm(
        {1, 1, problem.m, problem.k, turned(problem.b), turned(problem.a), problem.m, problem.accumulate},
        {operands.dtype, operands.b, operands.a, operands.c, nullptr, operands.threads, operands.sums});
  }
#if HWY_TARGET == HWY_AVX3
  if (operands.dtype == bfloat16 && instruction_set() == InstructionSet::avx512_bf16)
    return multiply<BFloat16, true>(problem, operands);
#endif
  with_stored_type(operands.dtype, [&]<class Stored>(Stored) { multiply<Stored, false>(problem, operands); });
}

}  // namespace tare::HWY_NAMESPACE

namespace tare {
TARE_SIMD_FUNCTION(void, gemm, (const Gemm& problem, const GemmOperands& operands), (problem, operands))
}  // namespace tare
