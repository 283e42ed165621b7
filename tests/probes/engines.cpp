// Times every engine that cuDNN suggests for a workload's convolutions, and marks the one that Tare picks.
//
// Planning takes longer than timing, so several of these programs may run at once. They take turns on the
// card.
#include <fcntl.h>
#include <fmt/core.h>
#include <sys/file.h>
#include <tare/tare.h>
#include <unistd.h>

#include <iostream>

#include "base/fail.h"
#include "cuda/convolutions.h"
#include "device/backend.h"
#include "libraries/convolution_plan.h"
#include "tensor/impl.h"
#include "workloads.h"

namespace tare::probe {
namespace {

using cuda::check;
using cuda::Engine;
using cuda::Plan;
using test::Problem;

constexpr double never = std::numeric_limits<double>::infinity();

/// While it lives, no other process of this program has one.
class Turn {
 public:
  Turn() { flock(file_, LOCK_EX); }
  ~Turn() { close(file_); }
  Turn(const Turn&) = delete;
  Turn& operator=(const Turn&) = delete;

 private:
  int file_ = open("/proc/self/exe", O_RDONLY | O_CLOEXEC);
};

Stream& stream() { return backend(default_device()).stream(); }

/// In microseconds. A plan that takes far longer than `best` is timed only once.
double time_of(const Plan& plan, const Tensors& operands, cudnnHandle_t handle, double best) {
  const Tensor workspace = empty({static_cast<std::int64_t>(plan.workspace_bytes) + 1}, {uint8});
  std::vector<void*> addresses;
  for (const Tensor& operand : operands) addresses.push_back(TensorImpl::of(operand).data());
  constexpr std::int64_t id = cuda::first_tensor_id;
  cuda::Descriptor pointers(CUDNN_BACKEND_VARIANT_PACK_DESCRIPTOR);
  pointers.set(CUDNN_ATTR_VARIANT_PACK_UNIQUE_IDS, {id, id + 1, id + 2})
      .set(CUDNN_ATTR_VARIANT_PACK_DATA_POINTERS, CUDNN_TYPE_VOID_PTR, addresses.size(),
           static_cast<const void*>(addresses.data()))
      .set(CUDNN_ATTR_VARIANT_PACK_WORKSPACE, CUDNN_TYPE_VOID_PTR,
           static_cast<void*>(TensorImpl::of(workspace).data()))
      .finalize();
  const auto mean_of = [&](int runs) {
    const auto start = stream().timestamp();
    for (int i = 0; i < runs; ++i)
      check(cudnnBackendExecute(handle, plan.plan.get(), pointers.get()), "cudnnBackendExecute");
    const auto end = stream().timestamp();
    stream().synchronize();
    return 1e6 * end->seconds_since(*start) / runs;
  };
  mean_of(1);  // This loads its kernels.
  const double once = mean_of(1);
  return once > 3 * best ? once : std::min({once, mean_of(5), mean_of(5)});
}

std::string describe(const Plan& plan) {
  const Engine& engine = plan.engine.value();
  return text("engine {}, workspace {}{}{}{}", engine.index, Bytes(plan.workspace_bytes),
              engine.uses_tensor_cores ? ", tensor cores" : "", engine.compiles ? ", compiled" : "",
              engine.is_faithful ? "" : ", not faithful");
}

void compare_engines(const Problem& problem, cudnnHandle_t handle) {
  const auto& [op, signature] = problem;
  const cuda::PlanRequest request = cuda::convolution_request(op, signature);
  std::cout << request.description << '\n' << std::flush;
  std::optional<Plan> pick = cuda::choose_plan(request, handle);
  if (!pick) fail<DeviceError>("Tare accepts no engine for this convolution");
  std::vector<Plan> plans;
  cuda::for_each_engine(request.operations, handle, [&](const Engine& engine) {
    if (const auto plan = cuda::try_plan(engine, handle)) plans.push_back(*plan);
    return false;
  });
  // An engine comes in several configurations, of which Tare takes the first that will do.
  const auto picked = std::ranges::find(plans, describe(*pick), describe);

  const Turn turn;
  const auto noise = [](const TensorSpec& spec) { return random_normal(spec.shape).to(spec.dtype); };
  const auto [x, w, y] =
      op.roles(noise(signature.inputs[0]), noise(signature.inputs[1]), noise(signature.outputs[0]));
  const double of_pick = time_of(*pick, {x, w, y}, handle, never);
  double best = of_pick, best_allowed = of_pick;
  for (auto plan = plans.begin(); plan != plans.end(); ++plan) {
    std::cout << (plan == picked ? "* " : "  ") << describe(*plan) << ": " << std::flush;  // It may crash.
    try {
      if (plan->workspace_bytes > (4_GiB).count()) fail<ValueError>("its workspace is too large to try");
      const double time = plan == picked ? of_pick : time_of(*plan, {x, w, y}, handle, best_allowed);
      std::cout << fmt::format("{:.1f} us\n", time);
      best = std::min(best, time);
      const Engine& engine = plan->engine.value();
      if (engine.is_faithful && !(engine.uses_tensor_cores && request.refuses_tensor_cores) &&
          plan->workspace_bytes <= request.limit) {
        best_allowed = std::min(best_allowed, time);
      }
    } catch (const Error& error) {
      std::cout << error.what() << '\n';
    }
  }
  std::cout << fmt::format("= picked {:.1f} us, best allowed {:.1f} us, best {:.1f} us\n", of_pick,
                           best_allowed, best);
}

void run(std::string_view name, std::string_view precision_name) {
  std::vector<Workload> all = workloads();
  all.insert(all.end(), large_workloads().begin(), large_workloads().end());
  const auto workload = std::ranges::find(all, name, &Workload::name);
  if (workload == all.end() || !workload->trains) fail<ValueError>("no model is named {}", name);
  using enum PrecisionPolicy;
  constexpr std::array precisions = {full, automatic, tf32, mixed_bfloat16, mixed_float16};
  const auto* precision =
      std::ranges::find(precisions, precision_name, [](PrecisionPolicy p) { return to_string(p); });
  if (precision == precisions.end()) fail<ValueError>("no precision is named {}", precision_name);

  set_default_device(Device::cuda(0));
  auto* const queue = static_cast<cudaStream_t>(stream().handle());
  cudnnHandle_t handle = nullptr;
  check(cudnnCreate(&handle), "cudnnCreate");
  const std::unique_ptr<cudnnContext, decltype(&cudnnDestroy)> owner(handle, cudnnDestroy);
  check(cudnnSetStream(handle, queue), "cudnnSetStream");
  for (Problem& problem : test::convolutions_of(*workload, *precision)) {
    if (const auto even = cuda::evenly_padded(problem.op)) {  // As cuDNN gets it.
      problem.op = *even;
      problem.signature.outputs = even->infer(problem.signature.inputs);
    }
    compare_engines(problem, handle);
    memory::release_cache();
  }
}

}  // namespace
}  // namespace tare::probe

int main(int argc, char** argv) {
  constexpr int skipped = 77;
  if (argc != 3) {
    std::cerr << "usage: probe_engines WORKLOAD PRECISION\n";
    return 2;
  }
  try {
    if (tare::gpus().count == 0) {
      std::cout << "No GPU: " << tare::gpus().why_none << '\n';
      return tare::gpus().expected ? 1 : skipped;
    }
    tare::probe::run(argv[1], argv[2]);
    return 0;
  } catch (const std::exception& error) {
    std::cerr << "probe_engines: " << error.what() << '\n';
    return 1;
  }
}
