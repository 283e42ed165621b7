// The CPU kernel for sorting. Threads divide up the rows. A small top-k uses a heap, a long row uses a radix
// sort, and a short row uses std::sort.
#include "common/cpu.h"

#include <numeric>

#include "sort/op.h"

namespace tare {
namespace {

/// Returns whichever of the two buffers holds the result.
template <class Item>
Item* radix_sort(Item* items, Item* spare, std::int64_t count) {
  constexpr unsigned bytes = sizeof(items->key);
  std::uint32_t counts[bytes][256] = {};
  const auto digit = [](const Item& item, unsigned byte) { return item.key >> (8 * byte) & 255U; };
  for (std::int64_t i = 0; i < count; ++i) {
    for (unsigned byte = 0; byte < bytes; ++byte) ++counts[byte][digit(items[i], byte)];
  }
  for (unsigned byte = 0; byte < bytes; ++byte) {
    std::uint32_t* next = counts[byte];
    if (next[digit(items[0], byte)] == count) continue;  // Small integers share most bytes.
    std::exclusive_scan(next, next + 256, next, 0U);
    for (std::int64_t i = 0; i < count; ++i) spare[next[digit(items[i], byte)]++] = items[i];
    std::swap(items, spare);
  }
  return items;
}

class ArgsortOnCpu final : public Kernel {
 public:
  ArgsortOnCpu(const Argsort& op, const Signature& signature)
      : problem_(op.problem(signature)),
        dtype_(signature.inputs[0].dtype),
        workers_(std::min<std::int64_t>(problem_.rows, thread_count())),
        selects_(problem_.wanted * 16 <= problem_.length),
        room_((selects_ ? problem_.wanted : 2 * problem_.length) + gap) {
    workspace_bytes =
        workers_ * room_ * with_compute_type(dtype_, []<class T>(T) { return sizeof(SortItem<T>); });
  }

  void run(const Launch& launch) const override {
    const std::int64_t rows = problem_.rows;
    with_compute_type(dtype_, [&]<class T>(T) {
      parallel_for(workers_, rows / workers_ * problem_.length * (selects_ ? 1 : 16),
                   [&](std::int64_t first, std::int64_t last) {
                     auto* room = static_cast<SortItem<T>*>(launch.workspace) + first * room_;
                     for (std::int64_t row = rows * first / workers_; row < rows * last / workers_; ++row) {
                       const SortItem<T>* sorted = order(launch.in<T>(0) + row * problem_.length, room);
                       std::int64_t* positions = launch.out<std::int64_t>() + row * problem_.wanted;
                       for (std::int64_t i = 0; i < problem_.wanted; ++i) positions[i] = sorted[i].position;
                     }
                   });
    });
  }

 private:
  static constexpr std::int64_t gap = 8;  // Keeps the workers off each other's cache lines.
  static constexpr std::int64_t shortest_for_radix = 128;

  template <class T>
  const SortItem<T>* order(const T* row, SortItem<T>* items) const {
    const auto [rows, length, wanted, descending] = problem_;
    const std::int64_t held = selects_ ? wanted : length;
    for (std::int64_t i = 0; i < held; ++i) items[i] = SortItem<T>::of(row[i], i, descending);
    if (selects_) {
      std::make_heap(items, items + held);
      for (std::int64_t i = held; i < length; ++i) {
        const auto item = SortItem<T>::of(row[i], i, descending);
        if (item.key >= items[0].key) continue;
        std::pop_heap(items, items + held);
        items[held - 1] = item;
        std::push_heap(items, items + held);
      }
    } else if (length >= shortest_for_radix) {
      return radix_sort(items, items + length, length);
    }
    std::sort(items, items + held);
    return items;
  }

  SortProblem problem_;
  DType dtype_;
  std::int64_t workers_;
  bool selects_;
  std::int64_t room_;  // The number of items of workspace for each worker.
};

const KernelFor<Argsort, ArgsortOnCpu> argsort_on_cpu(DeviceType::cpu, {.widen = Widen::all});

}  // namespace
}  // namespace tare
