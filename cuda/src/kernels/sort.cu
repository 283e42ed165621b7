// Argsort and top-k. A block sorts one tile in shared memory with a bitonic network. A tile holds many short
// rows, or one run of a long row. Sorted runs are then merged in pairs, with each element finding its place
// by a binary search in the other run. Only the first `wanted` elements of a run can matter, so the rest are
// dropped along the way.
#include <bit>

#include "kernels/launch.cuh"
#include "sort/op.h"

namespace tare::cuda {
namespace {

constexpr int tile_size = 1024;

/// Where a pass writes its sorted runs: to `items` or, in the last pass, to `positions`.
template <class T>
struct Destination {
  SortItem<T>* items;
  std::int64_t* positions;

  __device__ void put(const SortProblem& p, std::int64_t row, std::int64_t run_start, std::int64_t rank,
                      SortItem<T> item) const {
    if (rank >= p.wanted) return;
    if (items != nullptr) {
      items[row * p.length + run_start + rank] = item;
    } else {
      positions[row * p.wanted + rank] = item.position;
    }
  }
};

/// Sorts each run of `run` elements, a power of two. Each row is padded to `padded` elements, a multiple of
/// `run`.
template <class T>
__global__ void sort_runs(SortProblem p, unsigned run, std::int64_t padded, const T* x, Destination<T> to) {
  using Item = SortItem<T>;
  __shared__ Item tile[tile_size];
  for (auto first = std::int64_t{blockIdx.x} * tile_size; first < p.rows * padded;
       first += std::int64_t{gridDim.x} * tile_size) {
    for (unsigned i = threadIdx.x; i < tile_size; i += block_size) {
      const std::int64_t row = (first + i) / padded, place = (first + i) % padded;
      tile[i] = row < p.rows && place < p.length ? Item::of(x[row * p.length + place], place, p.descending)
                                                 : Item{~typename Item::Key{0}, ~0U};
    }
    __syncthreads();
    for (unsigned size = 2; size <= run; size *= 2) {
      for (unsigned gap = size / 2; gap > 0; gap /= 2) {
        for (unsigned pair = threadIdx.x; pair < tile_size / 2; pair += block_size) {
          const unsigned low = 2 * pair - (pair & (gap - 1));
          // The first step compares with the second half reversed, so every comparison sorts in the same
          // direction.
          const unsigned high = low ^ (2 * gap == size ? size - 1 : gap);
          const Item a = tile[low], b = tile[high];
          if (b < a) {
            tile[low] = b;
            tile[high] = a;
          }
        }
        __syncthreads();
      }
    }
    for (unsigned i = threadIdx.x; i < tile_size; i += block_size) {
      const std::int64_t row = (first + i) / padded, place = (first + i) % padded, rank = i & (run - 1);
      if (row < p.rows && place < p.length) to.put(p, row, place - rank, rank, tile[i]);
    }
  }
}

template <class T>
__global__ void merge_runs(SortProblem p, std::int64_t run, const SortItem<T>* from, Destination<T> to) {
  const std::int64_t runs = (p.length + run - 1) / run;
  const std::int64_t kept = run < p.wanted ? run : p.wanted;
  for (auto task = first_task(); task < p.rows * runs * kept; task += task_stride()) {
    const std::int64_t row = task / kept / runs, own = task / kept % runs * run, rank = task % kept;
    if (own + rank >= p.length) continue;
    const SortItem<T>* items = from + row * p.length;
    const SortItem<T> item = items[own + rank];
    const std::int64_t other = own ^ run;
    std::int64_t low = 0, high = p.length - other < kept ? p.length - other : kept;
    while (low < high) {
      const std::int64_t middle = (low + high) / 2;
      if (items[other + middle] < item) {
        low = middle + 1;
      } else {
        high = middle;
      }
    }
    to.put(p, row, own & ~run, rank + low, item);
  }
}

class ArgsortOnGpu final : public Kernel {
 public:
  ArgsortOnGpu(const Argsort& op, const Signature& signature)
      : problem_(op.problem(signature)), dtype_(signature.inputs[0].dtype) {
    if (problem_.length <= tile_size) return;
    workspace_bytes = 2 * problem_.rows * problem_.length *
                      with_compute_type(dtype_, []<class T>(T) { return sizeof(SortItem<T>); });
  }

  void run(const Launch& launch) const override {
    with_compute_type(dtype_, [&]<class T>(T) { sort<T>(launch); });
  }

 private:
  template <class T>
  void sort(const Launch& launch) const {
    const SortProblem& p = problem_;
    auto* items = static_cast<SortItem<T>*>(launch.workspace);
    const auto destination = [&](std::int64_t run, SortItem<T>* buffer) {
      return Destination<T>{run < p.length ? buffer : nullptr, launch.out<std::int64_t>()};
    };
    auto run = static_cast<std::int64_t>(std::bit_ceil(std::min<std::uint64_t>(p.length, tile_size)));
    const std::int64_t padded = (p.length + run - 1) / run * run;
    launch_kernel(sort_runs<T>, grid_for(p.rows * padded, tile_size), launch, p, static_cast<unsigned>(run),
                  padded, launch.in<T>(0), destination(run, items));
    if (run >= p.length) return;
    for (SortItem<T>* spare = items + p.rows * p.length; run < p.length; run *= 2) {
      const std::int64_t tasks = p.rows * ((p.length + run - 1) / run) * std::min(run, p.wanted);
      launch_kernel(merge_runs<T>, grid_for(tasks), launch, p, run, items, destination(2 * run, spare));
      std::swap(items, spare);
    }
  }

  SortProblem problem_;
  DType dtype_;
};

const KernelFor<Argsort, ArgsortOnGpu> registration(DeviceType::cuda, {.widen = Widen::all});

}  // namespace
}  // namespace tare::cuda
