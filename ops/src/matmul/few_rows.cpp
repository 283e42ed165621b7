#include "matmul/few_rows.h"

#include "matmul/panels.h"

namespace tare {
namespace {

using Block = Panels<float>;

constexpr std::int64_t most_rows = 64;
// A block is long where its source is contiguous. It is on the stack, and stays in the second cache.
constexpr std::int64_t long_side = 256, short_side = 64;

/// The columns from `first` to `last`.
void multiply_columns(const Gemm& p, const float* a, const float* b, float* c, std::int64_t first,
                      std::int64_t last) {
  const bool turned = p.b.transposed;
  const std::int64_t depth = turned ? long_side : short_side, width = turned ? short_side : long_side;
  const std::int64_t down = turned ? 1 : p.b.leading, across = turned ? p.b.leading : 1;
  const auto source = [&](std::int64_t k, std::int64_t column) {
    if (column >= last) return Ahead();
    const std::int64_t deep = std::min(depth, p.k - k), wide = std::min(width, last - column);
    return Ahead(b + k * down + column * across, turned ? wide : deep, turned ? deep : wide, p.b.leading);
  };
  alignas(64) float room[long_side * short_side];
  Block::Row rows[most_rows];
  for (std::int64_t column = first; column < last; column += width) {
    const std::int64_t wide = std::min(width, last - column);
    for (std::int64_t k = 0; k < p.k; k += depth) {
      const Block block(std::min(depth, p.k - k), wide, room);
      block.fill(b + k * down + column * across, down, across, 0, wide);
      for (std::int64_t i = 0; i < p.m; ++i)
        rows[i] = {a + i * p.a.leading + k, c + i * p.c_leading + column};
      block.multiply(std::span(rows).first(p.m), k > 0 || p.accumulate == Accumulate::yes,
                     k + depth < p.k ? source(k + depth, column) : source(0, column + width));
    }
  }
}

}  // namespace

bool has_few_rows(const Gemm& problem) {
  // Our registers are AVX2's. Where there are wider ones, oneDNN has them.
  static const bool has_wide_registers = __builtin_cpu_supports("avx512f") != 0;
  return !has_wide_registers && !problem.a.transposed && problem.m >= 2 && problem.m <= most_rows &&
         problem.n >= Block::width * thread_count() && problem.n * problem.k >= 1 << 17;
}

void multiply_few_rows(const Gemm& problem, const float* a, const float* b, float* c) {
  parallel_for(ceil_div(problem.n, Block::width), problem.k * Block::width,
               [&](std::int64_t first, std::int64_t last) {
                 multiply_columns(problem, a, b, c, first * Block::width,
                                  std::min(last * Block::width, problem.n));
               });
}

}  // namespace tare
