// The CPU kernel for one element-wise op, which works through its operands a tile at a time.
#include "common/cpu.h"

#include <cstring>

#include "dispatch/elementwise.h"
#include "elementwise/tiles.h"

namespace tare {
namespace {

class ElementwiseOnCpu final : public Kernel {
 public:
  ElementwiseOnCpu(const Elementwise& op, const Signature& signature)
      : function_(tile_function(op.function, op.compute)),
        compute_(op.compute),
        count_(op.shape.elements()),
        constants_(op.constants) {
    result_.describe(op.shape, signature.outputs[0], op.compute, tile_store);
    for (int i = 0, input = 0; i < function_.arity; ++i) {
      if (!constants_[i]) operands_[i].describe(op.shape, signature.inputs[input++], op.compute, tile_load);
    }
  }

  void run(const Launch& launch) const override {
    parallel_for(ceil_div(count_, tile_size), tile_size, [&](std::int64_t first, std::int64_t last) {
      run_range(launch, first * tile_size, std::min(last * tile_size, count_));
    });
  }

 private:
  struct alignas(64) Tile {
    std::byte bytes[tile_size * sizeof(double)];
  };

  struct Access {
    void describe(const Shape& shape, const TensorSpec& spec, DType compute, TileCopy (*find)(DType, DType)) {
      if (spec.shape != shape || !spec.is_contiguous()) strided = Walk::over(shape, spec);
      copy = find(spec.dtype, compute);
      direct = walk().is_contiguous() && spec.dtype == compute;
    }

    const Walk& walk() const { return strided ? *strided : in_order; }

    // Made only if needed, since for a tiny tensor that takes longer than the op.
    std::optional<Walk> strided;
    TileCopy copy = nullptr;
    bool direct = false;  // The tensor's own memory can serve as the tile.
  };

  void run_range(const Launch& launch, std::int64_t begin, std::int64_t end) const {
    const auto width = static_cast<std::int64_t>(size_of(compute_));
    Tile tiles[Elementwise::max_arity + 1];
    for (int i = 0; i < function_.arity; ++i) {
      if (const auto& constant = constants_[i])
        fill(tiles[i], std::min(padded(end - begin), tile_size), *constant);
    }

    for (std::int64_t first = begin; first < end; first += tile_size) {
      const std::int64_t count = std::min(tile_size, end - first);
      const bool whole = count == padded(count);
      const void* operands[Elementwise::max_arity] = {};
      for (int i = 0, input = 0; i < function_.arity; ++i) {
        operands[i] = &tiles[i];
        if (constants_[i]) continue;
        void* tensor = launch.inputs[input++];
        if (operands_[i].direct && whole) {
          operands[i] = static_cast<std::byte*>(tensor) + first * width;
        } else {
          operands_[i].copy(tensor, operands_[i].walk(), first, count, &tiles[i]);
          std::memset(tiles[i].bytes + count * width, 0, (padded(count) - count) * width);
        }
      }
      if (result_.direct && whole) {
        function_.apply(operands, launch.out<std::byte>() + first * width, count);
      } else {
        function_.apply(operands, &tiles[Elementwise::max_arity], padded(count));
        result_.copy(launch.outputs[0], result_.walk(), first, count, &tiles[Elementwise::max_arity]);
      }
    }
  }

  static std::int64_t padded(std::int64_t count) { return ceil_div(count, tile_step) * tile_step; }

  void fill(Tile& tile, std::int64_t count, Scalar value) const {
    with_compute_type(compute_,
                      [&]<class T>(T) { std::fill_n(reinterpret_cast<T*>(&tile), count, value.as<T>()); });
  }

  TileFunction function_;
  DType compute_;
  std::int64_t count_;
  decltype(Elementwise::constants) constants_;
  std::array<Access, Elementwise::max_arity> operands_;
  Access result_;
};

const KernelFor<Elementwise, ElementwiseOnCpu> elementwise_on_cpu(DeviceType::cpu);

}  // namespace
}  // namespace tare
