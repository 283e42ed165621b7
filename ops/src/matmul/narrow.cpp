#include "matmul/narrow.h"

#include "matmul/panels.h"

namespace tare {
namespace {

using Block = Panels<float>;
using Pack = fn::Pack<float>;

constexpr std::int64_t block_size = 40 << 10;  // Elements. It stays in the second cache, and is on the stack.
constexpr std::int64_t most_depth = 1024;      // Six rows of the left operand stay in the first.

struct Range {
  std::int64_t first, last;

  std::int64_t size() const { return last - first; }
  /// One of `count` nearly equal parts, which meet at multiples of `unit` from the start.
  Range part(std::int64_t index, std::int64_t count, std::int64_t unit = 1) const {
    const std::int64_t units = ceil_div(size(), unit);
    return {first + units * index / count * unit, std::min(first + units * (index + 1) / count * unit, last)};
  }
};

class Product {
 public:
  Product(const Gemm& problem, const float* a, const float* b, float* c) : p_(problem), a_(a), b_(b), c_(c) {}

  void compute(Range rows, Range columns) const {
    alignas(64) float room[block_size];
    const std::int64_t layers = ceil_div(p_.k, block_depth());
    const std::int64_t most_panels = block_size / (ceil_div(p_.k, layers * Pack::size) * Pack::size * Block::width);
    const std::int64_t blocks = ceil_div(columns.size(), most_panels * Block::width);
    const std::int64_t down = p_.b.transposed ? 1 : p_.b.leading, across = p_.b.transposed ? p_.b.leading : 1;
    for (std::int64_t i = 0; i < blocks; ++i) {
      const Range some = columns.part(i, blocks, Block::width);
      for (std::int64_t layer = 0; layer < layers; ++layer) {
        const Range depth = Range{0, p_.k}.part(layer, layers, Pack::size);
        const Block block(depth.size(), some.size(), room);
        block.fill(b_ + depth.first * down + some.first * across, down, across, 0, some.size());
        multiply(block, rows, depth, some.first);
      }
    }
  }

 private:
  /// A block is long in the direction in which its source is contiguous. It does not depend on the threads, and
  /// so neither does the result.
  std::int64_t block_depth() const {
    if (p_.b.transposed && !p_.a.transposed && p_.m <= 64) return most_depth;
    return std::clamp<std::int64_t>(block_size / (ceil_div(p_.n, Block::width) * Block::width) / 8 * 8, p_.m <= 64 ? 64 : 256, 256);
  }

  void multiply(const Block& block, Range rows, Range depth, std::int64_t column) const {
    const bool adds = depth.first > 0 || p_.accumulate == Accumulate::yes;
    const std::int64_t strips = ceil_div(rows.size(), Block::most_rows);
    const std::int64_t least = rows.size() / strips, longer = rows.size() % strips;
    alignas(64) float turned[most_depth * Pack::size];
    for (std::int64_t strip = 0, row = rows.first; strip < strips; ++strip) {
      const std::size_t count = least + (strip < longer ? 1 : 0);
      Block::Row each[Block::most_rows];
      if (p_.a.transposed) gather(row, depth, turned);
      for (std::size_t i = 0; i < count; ++i, ++row)
        each[i] = {p_.a.transposed ? turned + i : a_ + row * p_.a.leading + depth.first, c_ + row * p_.c_leading + column};
      p_.a.transposed ? block.multiply<Pack::size>({each, count}, adds) : block.multiply({each, count}, adds);
    }
  }

  /// Where they lie, the elements of a strip are each in another cache line, and those may evict one another.
  void gather(std::int64_t row, Range depth, float* to) const {
    const float* from = a_ + depth.first * p_.a.leading + row;
    for (std::int64_t k = 0; k < depth.size(); ++k, from += p_.a.leading, to += Pack::size)
      Pack::load(from, p_.m - row, 0).store(to);
  }

  const Gemm& p_;
  const float *a_, *b_;
  float* c_;
};

}  // namespace

bool is_narrow(const Gemm& problem) {
  return problem.m >= 4 && problem.n >= Pack::size && std::min({problem.m, problem.n, problem.k}) <= 256;
}

void narrow_gemm(const Gemm& problem, const float* a, const float* b, float* c, int threads) {
  const Product product(problem, a, b, c);
  const Range rows{0, problem.m}, columns{0, problem.n};
  // Each thread reads all of one operand, so that should be the smaller.
  const bool shares_columns = problem.n >= problem.m;
  const std::int64_t parts = std::min<std::int64_t>(
      threads, shares_columns ? ceil_div(problem.n, Block::width) : ceil_div(problem.m, Block::most_rows));
  parallel_for(parts, std::max(problem.m * problem.n * problem.k / 8 / parts, parallel_threshold), [&](std::int64_t first, std::int64_t last) {
    for (std::int64_t part = first; part < last; ++part) {
      shares_columns ? product.compute(rows, columns.part(part, parts, Block::width))
                     : product.compute(rows.part(part, parts), columns);
    }
  });
}

}  // namespace tare
