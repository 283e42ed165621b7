#include "common/cpu.h"

#include "dispatch/elementwise.h"
#include "fused/tile_loop.h"
#include "host/tasks.h"
#include "matmul/gemm.h"
#include "matmul/with_epilogue.h"

namespace tare {
namespace {

/// A 16-bit product is summed in the workspace, and each block is rounded as it becomes final.
class MatMulOnCpu final : public Kernel {
 public:
  MatMulOnCpu(const MatMul& /*op*/, const Signature& signature)
      : problem_(Gemm::of(signature)),
        dtype_(signature.inputs[0].dtype),
        width_(static_cast<std::int64_t>(size_of(dtype_))),
        result_leading_(problem_.c_leading),
        // Whole products per thread if there are enough to go round; otherwise the threads share each one.
        tasks_(problem_.batch, problem_.m * problem_.n * problem_.k / 8,
               problem_.batch >= thread_count() ? thread_count() : 1) {
    if (dtype_ == compute_type(dtype_)) return;
    narrow_ = tile_store(dtype_, float32);
    problem_.c_leading = problem_.n;
    workspace_bytes = tasks_.workers() * problem_.m * problem_.n * sizeof(float);
  }

  MatMulOnCpu(const MatMulWithEpilogue& op, const Signature& signature)
      : MatMulOnCpu(op.product, op.of_product(signature)) {
    epilogue_.emplace(op.epilogue, op.of_epilogue(signature));
    product_input_ = op.product_input;
    product_output_ = op.product_output;
  }

  void run(const Launch& launch) const override {
    const Gemm& p = problem_;
    auto* result = launch.out<std::byte>(product_output_);
    void* tensors[Fused::most_operands + 1];
    if (epilogue_) {
      void** next = std::ranges::copy(launch.inputs.subspan(2, product_input_), tensors).out;
      *next++ = result;
      std::ranges::copy(launch.outputs,
                        std::ranges::copy(launch.inputs.subspan(2 + product_input_), next).out);
    }
    tasks_.run([&](std::int64_t worker, std::int64_t i) {
      const Finisher finisher(
          *this, tensors, result,
          static_cast<float*>(launch.workspace) + (narrow_ != nullptr ? worker * p.m * p.n : 0),
          i * p.m * p.n);
      gemm(p, {.dtype = dtype_,
               .a = launch.in<std::byte>(0) + i * p.a.batch_stride * width_,
               .b = launch.in<std::byte>(1) + i * p.b.batch_stride * width_,
               .c = narrow_ != nullptr ? static_cast<void*>(finisher.sums) : result + finisher.start * width_,
               .epilogue = narrow_ != nullptr || epilogue_ ? &finisher : nullptr,
               .threads = tasks_.workers() > 1 ? 1 : thread_count()});
    });
  }

 private:
  struct Finisher final : ProductEpilogue {
    Finisher(const MatMulOnCpu& kernel, void* const* tensors, void* result, float* sums, std::int64_t start)
        : kernel(kernel), tensors(tensors), result(result), sums(sums), start(start) {}

    void finish(const ProductBlock& block) const override {
      const std::int64_t n = kernel.problem_.n;
      for (std::int64_t row = block.row; kernel.narrow_ != nullptr && row < block.row + block.rows; ++row) {
        kernel.narrow_(result, in_order, start + row * kernel.result_leading_ + block.column, block.columns,
                       sums + row * n + block.column);
      }
      if (kernel.epilogue_)
        kernel.epilogue_->run(tensors, {start + block.row * n + block.column, block.columns, block.rows, n});
    }

    const MatMulOnCpu& kernel;
    void* const* tensors;
    void* result;
    float* sums;
    std::int64_t start;  ///< The position of this product's first element in the batch of them.
  };

  Gemm problem_;
  DType dtype_;
  std::int64_t width_, result_leading_;
  Tasks tasks_;
  TileCopy narrow_ = nullptr;
  std::optional<TileLoop> epilogue_;
  int product_input_ = 0, product_output_ = 0;
};

const KernelFor<MatMul, MatMulOnCpu> registration(DeviceType::cpu);
const KernelFor<MatMulWithEpilogue, MatMulOnCpu> epilogue_registration(DeviceType::cpu);

}  // namespace
}  // namespace tare
