#include "kernels/segments.cuh"

#include "dispatch/elementwise.h"
#include "kernels/divisor.cuh"
#include "memory/heap.h"
#include "update/merge_rows.h"

namespace tare::cuda {
namespace {

/// One table entry may receive most of the rows, as a common word's embedding does. So segments are cut into
/// pieces at every multiple of this many places, and the pieces are first summed in parallel.
constexpr int piece = 64;

/// A place in the sorted order.
struct alignas(16) Place {
  std::int64_t entry;  ///< The destination of the segment that starts here, or -1 if none does.
  int row;             ///< The row of the values that sorts to this place.
  /// The segment's end, if the segment or one of its pieces starts here. Otherwise this place itself.
  int end;
};

__global__ void find_segments(int count, std::int64_t extent, SegmentSums::Operands a, Place* places) {
  const auto key_at = [&](int place) { return a.keys[a.order[place]]; };
  for (auto task = first_task(); task < count; task += task_stride()) {
    const auto place = static_cast<int>(task);
    const std::int64_t key = key_at(place);
    const bool is_kept = key >= 0 && key < extent;
    const bool starts = is_kept && (place == 0 || key_at(place - 1) != key);
    int end = place;
    if (starts || (is_kept && place % piece == 0)) {
      // Most segments are short, so use an exponential search to find the end.
      std::int64_t step = 1;
      for (; end + step < count && key_at(static_cast<int>(end + step)) == key; step *= 2)
        end += static_cast<int>(step);
      for (step /= 2; step > 0; step /= 2) {
        if (end + step < count && key_at(static_cast<int>(end + step)) == key) end += static_cast<int>(step);
      }
      ++end;
    }
    places[place] = {!starts                    ? -1
                     : a.merged_keys != nullptr ? place
                                                : key,
                     static_cast<int>(a.order[place]), end};
    if (a.merged_keys != nullptr) a.merged_keys[place] = starts ? key : -1;
  }
}

template <class Stored, class Index, int width>
struct Segments {
  using Total = Run<Computed<Stored>, width>;

  template <class Terms>
  __device__ static void add(Total& total, const Terms& terms) {
#pragma unroll
    for (int k = 0; k < width; ++k) total.each[k] += terms[k];
  }

  /// Adds one run of the values at the places from `first` up to `last`.
  __device__ void add_values(Total& total, Index slab, int first, int last, Index run) const {
#pragma unroll 4
    for (int place = first; place < last; ++place)
      add(total, load_run<width>(values +
                                 ((slab * count.value() + places[place].row) * runs.value() + run) * width));
  }

  __device__ int end_of_piece(int place, int end) const {
    return end - place < piece - place % piece ? end : place - place % piece + piece;
  }

  Index outer, extent;
  Divisor<Index> count, pieces, runs;
  const Place* places;
  const Stored* values;
  Total* partial_sums;  ///< [outer, pieces, runs]
  Stored* table;
};

/// Sums the part of each piece that continues a segment from an earlier piece. Each thread handles one run of
/// columns.
template <class Stored, class Index, int width>
__global__ void sum_pieces(const __grid_constant__ Segments<Stored, Index, width> s) {
#pragma unroll 1
  for (auto task = first_task<Index>(); task < s.outer * s.pieces.value() * s.runs.value();
       task += task_stride<Index>()) {
    const auto [rest, run] = s.runs.divide(task);
    const auto [slab, index] = s.pieces.divide(rest);
    const int first = static_cast<int>(index) * piece;
    const Place place = s.places[first];
    if (place.entry >= 0 || place.end == first) continue;
    Run<Computed<Stored>, width> total{};
    s.add_values(total, slab, first, s.end_of_piece(first, place.end), run);
    s.partial_sums[task] = total;
  }
}

/// The thread at the start of a segment sums the segment's first piece, adds the later pieces' partial sums,
/// and writes one run of the table.
template <class Stored, class Index, int width>
__global__ void write_segments(const __grid_constant__ Segments<Stored, Index, width> s, bool adds) {
#pragma unroll 1
  for (auto task = first_task<Index>(); task < s.outer * s.count.value() * s.runs.value();
       task += task_stride<Index>()) {
    const auto [rest, run] = s.runs.divide(task);
    const auto [slab, index] = s.count.divide(rest);
    const Place place = s.places[index];
    if (place.entry < 0) continue;
    Stored* entry =
        s.table + ((slab * s.extent + static_cast<Index>(place.entry)) * s.runs.value() + run) * width;
    if (!adds) {
      using Bits = Run<Stored, width>;
      *reinterpret_cast<Bits*>(entry) = reinterpret_cast<const Bits*>(
          s.values)[(slab * s.count.value() + s.places[place.end - 1].row) * s.runs.value() + run];
      continue;
    }
    const int first = static_cast<int>(index);
    Run<Computed<Stored>, width> total{};
    s.add(total, load_run<width>(entry));
    s.add_values(total, slab, first, s.end_of_piece(first, place.end), run);
#pragma unroll 4
    for (int later = first / piece + 1; later <= (place.end - 1) / piece; ++later) {
      const auto partial = s.partial_sums[(slab * s.pieces.value() + later) * s.runs.value() + run];
      s.add(total, partial.each);
    }
    store_run(entry, total);
  }
}

std::int64_t pieces_of(std::int64_t count) { return (count + piece - 1) / piece; }

class MergeRowsOnGpu final : public Kernel {
 public:
  MergeRowsOnGpu(const MergeRows& op, const Signature& signature)
      : bytes_(signature.outputs[0].bytes()),
        sums_({1, op.table_rows, op.sorted_rows(signature).width}, op.sorted_rows(signature).count,
              {signature.inputs[0], signature.outputs[0]}, true) {
    workspace_bytes = sums_.workspace_bytes();
  }

  void run(const Launch& launch) const override {
    if (bytes_ > 0) {
      check(cudaMemsetAsync(launch.outputs[0], 0, bytes_, static_cast<cudaStream_t>(launch.stream)),
            "cudaMemsetAsync");
    }
    sums_.run(launch, {launch.in<std::int64_t>(1), launch.in<std::int64_t>(2), launch.inputs[0],
                       launch.outputs[0], launch.workspace, launch.out<std::int64_t>(1)});
  }

 private:
  std::size_t bytes_;
  SegmentSums sums_;
};

const KernelFor<MergeRows, MergeRowsOnGpu> registration(DeviceType::cuda);

}  // namespace

SegmentSums::SegmentSums(const Folded& table, std::int64_t count, const Specs& operands, bool adds)
    : table_(table),
      count_(count),
      dtype_(operands[0].dtype),
      adds_(adds),
      addressing_{fits_32_bits(Signature{.inputs = operands}),
                  has_whole_runs(table.inner, full_width(dtype_), operands)} {}

std::size_t SegmentSums::workspace_bytes() const {
  const std::size_t partial_sums = table_.outer * pieces_of(count_) * table_.inner;
  return round_up(count_ * sizeof(Place)) + (adds_ ? partial_sums * size_of(compute_type(dtype_)) : 0);
}

void SegmentSums::run(const Launch& launch, const Operands& operands) const {
  auto* places = static_cast<Place*>(operands.workspace);
  launch_kernel(find_segments, grid_for(count_), launch, static_cast<int>(count_), table_.extent, operands,
                places);
  if (table_.inner == 0) return;
  with_stored_number(dtype_, [&]<class Stored>(Stored) {
    addressing_.apply<run_width_of<Stored>>([&]<class Index, int width>(Addressing<Index, width>) {
      const std::int64_t runs = table_.inner / width, pieces = pieces_of(count_);
      void* partial_sums = static_cast<std::byte*>(operands.workspace) + round_up(count_ * sizeof(Place));
      const Segments<Stored, Index, width> segments{static_cast<Index>(table_.outer),
                                                    static_cast<Index>(table_.extent),
                                                    Divisor<Index>(count_),
                                                    Divisor<Index>(pieces),
                                                    Divisor<Index>(runs),
                                                    places,
                                                    static_cast<const Stored*>(operands.values),
                                                    static_cast<Run<Computed<Stored>, width>*>(partial_sums),
                                                    static_cast<Stored*>(operands.table)};
      if (adds_ && pieces > 1)
        launch_kernel(sum_pieces<Stored, Index, width>, grid_for(table_.outer * pieces * runs), launch,
                      segments);
      launch_kernel(write_segments<Stored, Index, width>, grid_for(table_.outer * count_ * runs), launch,
                    segments, adds_);
    });
  });
}

}  // namespace tare::cuda
