#include "common/cpu.h"

#include "matmul/gemm.h"

namespace tare {
namespace {

class MatMulOnCpu final : public Kernel {
 public:
  MatMulOnCpu(const MatMul& /*op*/, const Signature& signature)
      : problem_(Gemm::of(signature)), dtype_(signature.inputs[0].dtype) {}

  void run(const Launch& launch) const override {
    const Gemm& p = problem_;
    std::atomic<bool> failed = false;
    const auto multiply = [&](std::int64_t first, std::int64_t last) {
      with_real_type(dtype_, [&]<class T>(T) {
        for (std::int64_t i = first; i < last; ++i) {
          const T* a = launch.in<T>(0) + i * p.a.batch_stride;
          const T* b = launch.in<T>(1) + i * p.b.batch_stride;
          if (!gemm(p, a, b, launch.out<T>() + i * p.m * p.n)) failed = true;
        }
      });
    };
    // Whole products per thread if there are enough to go round; otherwise the threads share each one.
    if (p.batch >= thread_count()) {
      parallel_for(p.batch, p.m * p.n * p.k / 8, multiply);
    } else {
      multiply(0, p.batch);
    }
    if (failed) throw std::bad_alloc();
  }

 private:
  Gemm problem_;
  DType dtype_;
};

const KernelFor<MatMul, MatMulOnCpu> registration(DeviceType::cpu, {.widen = Widen::halves});

}  // namespace
}  // namespace tare
