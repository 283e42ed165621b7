// Tare's own GRU and LSTM. Each time step is one cuBLAS product and one kernel for all gates, with a thread
// for each unit. It runs single steps, and is the reference that cuDNN's version is tested against.
#include "dispatch/registry.h"
#include "kernels/launch.cuh"
#include "matmul/op.h"
#include "recurrent/cells.h"

namespace tare::cuda {
namespace {

template <class T, class Step>
__global__ void gates(const __grid_constant__ Step step, std::int64_t time) {
  for (auto i = first_task(); i < step.batch * step.units; i += task_stride())
    step(OneLane<T>(), i / step.units, time, i % step.units);
}

template <RnnCell cell, class T>
class RecurrenceOnGpu final : public Kernel {
 public:
  RecurrenceOnGpu(const Recurrence& op, const Signature& signature)
      : sweep_(Sweep::of(op, signature)),
        is_forward_(op.pass == Recurrence::Pass::forward),
        all_gates_(gates_of(cell) * sweep_.units),
        state_bytes_(signature.outputs[3].bytes()) {
    const DType dtype = dtype_of<T>;
    const TensorSpec h{dtype, {sweep_.batch, sweep_.units}, {states_of(cell) * sweep_.units, 1}};
    const TensorSpec product = TensorSpec::dense({sweep_.batch, all_gates_}, dtype);
    if (is_forward_) {
      const TensorSpec transposed{dtype, {sweep_.units, all_gates_}, {1, sweep_.units}};
      multiply_ = prepare(MatMul(op.allows_tf32), {signature.device, {h, transposed}, {product}});
      workspace_bytes = product.bytes();
    } else {
      const TensorSpec one_step{
          dtype, product.shape, {std::max<std::int64_t>(sweep_.steps, 1) * all_gates_, 1}};
      multiply_ =
          prepare(MatMul(op.allows_tf32), {signature.device, {one_step, signature.inputs[1], h}, {h}});
    }
  }

  void run(const Launch& launch) const override {
    check(cudaMemcpyAsync(launch.outputs[3], launch.inputs[is_forward_ ? 2 : 7], state_bytes_,
                          cudaMemcpyDeviceToDevice, static_cast<cudaStream_t>(launch.stream)),
          "cudaMemcpyAsync");
    const auto multiply = [&](T* rows, T* result) {
      void* const operands[] = {rows, launch.inputs[1], result};
      multiply_->run({.inputs = {operands, is_forward_ ? 2U : 3U},
                      .outputs = {operands + 2, 1},
                      .stream = launch.stream});
    };
    const Grid grid = grid_for(sweep_.batch * sweep_.units);
    for (std::int64_t turn = 0; turn < sweep_.steps; ++turn) {
      if (is_forward_) {
        const ForwardStep<cell, T> step(sweep_, launch, static_cast<T*>(launch.workspace));
        multiply(step.state, step.product);
        launch_kernel(gates<T, ForwardStep<cell, T>>, grid, launch, step, step.time_of(turn));
      } else {
        const BackwardStep<cell, T> step(sweep_, launch);
        const std::int64_t time = step.time_of(step.steps - 1 - turn);
        launch_kernel(gates<T, BackwardStep<cell, T>>, grid, launch, step, time);
        multiply(step.dproduct + time * all_gates_, step.dstate);
      }
    }
  }

 private:
  Sweep sweep_;
  bool is_forward_;
  std::int64_t all_gates_;
  std::size_t state_bytes_;
  std::shared_ptr<const Kernel> multiply_;
};

const KernelRegistration registration(typeid(Recurrence), DeviceType::cuda,
                                      prepare_recurrence<RecurrenceOnGpu>, {.widen = Widen::halves});

}  // namespace
}  // namespace tare::cuda
