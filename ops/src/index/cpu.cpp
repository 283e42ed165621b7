// The CPU kernels for Gather and Scatter.
#include "common/cpu.h"

#include "index/op.h"

namespace tare {
namespace {

/// Visits columns `first` to `last` of one row of the [outer * count, inner] values. For each run it calls
/// `hit(offset in the values, offset in the table, length)`, or `miss(offset in the values, length)` if the
/// index is out of range.
template <class Hit, class Miss>
void visit_row(const Indexing& at, const Launch& launch, std::int64_t row, std::int64_t first,
               std::int64_t last, Hit hit, Miss miss) {
  const auto [outer, extent, inner] = at.table;
  const std::int64_t slab = row / at.count;
  const std::int64_t run = at.per_element ? 1 : last - first;
  for (std::int64_t column = first; column < last; column += run) {
    const std::int64_t value = row * inner + column;
    const std::int64_t position = launch.in<std::int64_t>(1)[at.per_element ? value : row - slab * at.count];
    if (const std::int64_t entry = at.resolve(position); entry >= 0) {
      hit(value, (slab * extent + entry) * inner + column, run);
    } else {
      report(launch.status, position, extent);
      miss(value, run);
    }
  }
}

class GatherOnCpu final : public Kernel {
 public:
  GatherOnCpu(const Gather& op, const Signature& signature)
      : at_(op.indexing), dtype_(signature.inputs[0].dtype) {}

  void run(const Launch& launch) const override {
    with_bits_type(dtype_, [&]<class T>(T) {
      const T* table = launch.in<T>(0);
      T* values = launch.out<T>();
      parallel_for(at_.table.outer * at_.count, at_.table.inner, [&](std::int64_t first, std::int64_t last) {
        const bool looks_up_rows = at_.table.outer == 1 && !at_.per_element;
        for (std::int64_t row = first; row < last; ++row) {
          if (looks_up_rows && row + rows_ahead < last)
            prefetch_row(table, at_.resolve(launch.in<std::int64_t>(1)[row + rows_ahead]), at_.table.inner);
          visit_row(
              at_, launch, row, 0, at_.table.inner,
              [&](auto value, auto entry, auto length) {
                std::copy_n(table + entry, length, values + value);
              },
              [&](auto value, auto length) { std::fill_n(values + value, length, T{}); });
        }
      });
    });
  }

 private:
  Indexing at_;
  DType dtype_;
};

class ScatterOnCpu final : public Kernel {
 public:
  ScatterOnCpu(const Scatter& op, const Signature& signature)
      : at_(op.indexing), adds_(op.action == Scatter::Action::add), dtype_(signature.inputs[0].dtype) {}

  void run(const Launch& launch) const override {
    with_compute_type(dtype_, [&]<class T>(T) { scatter<T>(launch); });
  }

 private:
  static constexpr std::int64_t column_block = 64;

  // Threads divide up the outer axis and the columns, never the indices, so duplicate indices are applied in
  // order.
  template <class T>
  void scatter(const Launch& launch) const {
    const auto [outer, extent, inner] = at_.table;
    const T* original = launch.in<T>(0);
    const T* values = launch.in<T>(2);
    T* table = launch.out<T>();
    parallel_for(table == original ? 0 : outer * extent * inner, 1,
                 [&](std::int64_t first, std::int64_t last) {
                   std::copy(original + first, original + last, table + first);
                 });

    const auto write = [&](std::int64_t value, std::int64_t entry, std::int64_t length) {
      for (std::int64_t i = 0; i < length; ++i)
        table[entry + i] = adds_ ? table[entry + i] + values[value + i] : values[value + i];
    };
    const std::int64_t blocks = ceil_div(inner, column_block);
    parallel_for(outer * blocks, at_.count * std::min(inner, column_block),
                 [&](std::int64_t first, std::int64_t last) {
                   for (std::int64_t task = first; task < last; ++task) {
                     const std::int64_t column = task % blocks * column_block;
                     for (std::int64_t i = 0; i < at_.count; ++i) {
                       visit_row(at_, launch, task / blocks * at_.count + i, column,
                                 std::min(column + column_block, inner), write, [](auto, auto) {});
                     }
                   }
                 });
  }

  Indexing at_;
  bool adds_;
  DType dtype_;
};

const KernelFor<Gather, GatherOnCpu> gather_registration(DeviceType::cpu);
const KernelFor<Scatter, ScatterOnCpu> scatter_registration(DeviceType::cpu, {.widen = Widen::all});

}  // namespace
}  // namespace tare
