// The CPU kernels for CTC, which process the states of a transcript in SIMD packs.
#include "tasks/cpu.h"

#include "ctc/steps.h"
#include "simd/math.h"

namespace tare {
namespace {

struct TeamWithPacks : CpuTeam {
  template <class T>
  struct Lanes {
    HWY_NAMESPACE::Pack<T> load(const T* from) const { return HWY_NAMESPACE::Pack<T>::load(from, count); }
    void store(T* to, HWY_NAMESPACE::Pack<T> values) const { values.store(to, count); }

    std::int64_t count;
  };

  template <class T, class F>
  [[gnu::flatten]] void for_lanes(std::int64_t count, const F& f) const {
    for (std::int64_t i = 0; i < count; i += HWY_NAMESPACE::Pack<T>::size) f(Lanes<T>{count - i}, i);
  }
};

template <class T>
using PathsOnCpu = KernelFor<PerTask<CtcPaths<T>>, TaskKernelOnCpu<CtcPaths<T>, TeamWithPacks>>;

const PathsOnCpu<float> float_paths(DeviceType::cpu);
const PathsOnCpu<double> double_paths(DeviceType::cpu);
const TasksOnCpu<CtcGradient<float>, CtcGradient<double>> gradient_kernels;

}  // namespace
}  // namespace tare
