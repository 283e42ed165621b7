// The CPU kernel for a batch of matrix products, with an optional fused epilogue.
#include "common/cpu.h"

#include "common/instruction_set.h"
#include "dispatch/elementwise.h"
#include "fused/tile_loop.h"
#include "host/tasks.h"
#include "matmul/gemm.h"
#include "matmul/with_epilogue.h"

namespace tare {
namespace {

class MatMulOnCpu final : public Kernel {
 public:
  MatMulOnCpu(const MatMul& /*op*/, const Signature& signature)
      : problem_(Gemm::of(signature)),
        dtype_(signature.inputs[0].dtype),
        b_dtype_(signature.inputs[1].dtype),
        width_(static_cast<std::int64_t>(size_of(dtype_))),
        // With enough products, each thread computes whole ones. Otherwise all threads share each product.
        tasks_(problem_.batch, problem_.m * problem_.n * problem_.k / 8,
               problem_.batch >= thread_count() ? thread_count() : 1) {
    instruction_set();  // An invalid TARE_SIMD must throw here, not on a worker thread in run().
    if (dtype_ != compute_type(dtype_) && problem_.k > terms_in_one_block)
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
      const Finisher finisher(*this, tensors, i * p.m * p.n);
      gemm(p, {.dtype = dtype_,
               .a = launch.in<std::byte>(0) + i * p.a.batch_stride * width_,
               .b = launch.in<std::byte>(1) + i * p.b.batch_stride * width_,
               .c = result + finisher.start * width_,
               .epilogue = epilogue_ ? &finisher : nullptr,
               .threads = tasks_.workers() > 1 ? 1 : thread_count(),
               .sums =
                   workspace_bytes > 0 ? static_cast<float*>(launch.workspace) + worker * p.m * p.n : nullptr,
               .b_dtype = b_dtype_});
    });
  }

 private:
  struct Finisher final : ProductEpilogue {
    Finisher(const MatMulOnCpu& kernel, void* const* tensors, std::int64_t start)
        : kernel(kernel), tensors(tensors), start(start) {}

    void finish(const ProductBlock& block) const override {
      const std::int64_t n = kernel.problem_.n;
      kernel.epilogue_->run(tensors, {start + block.row * n + block.column, block.columns, block.rows, n});
    }

    const MatMulOnCpu& kernel;
    void* const* tensors;
    std::int64_t start;  ///< The offset of this product's first element in the whole batch.
  };

  Gemm problem_;
  DType dtype_, b_dtype_;
  std::int64_t width_;
  Tasks tasks_;
  std::optional<TileLoop> epilogue_;
  int product_input_ = 0, product_output_ = 0;
};

const KernelFor<MatMul, MatMulOnCpu> matmul_on_cpu(DeviceType::cpu);
const KernelFor<WideningMatMul, MatMulOnCpu> widening_registration(DeviceType::cpu);
const KernelFor<MatMulWithEpilogue, MatMulOnCpu> epilogue_registration(DeviceType::cpu);

}  // namespace
}  // namespace tare
