#include "support/expect.h"

namespace tare::test {
namespace {

/// Reverses a vector by way of its workspace.
struct Reverse : Op {
  std::string_view name() const override { return "reverse"; }
  Specs infer(const Specs& in) const override { return {TensorSpec::dense(in[0].shape, in[0].dtype)}; }
};

struct ReverseOnCpu : Kernel {
  static inline int prepared = 0;
  static inline int runs = 0;

  ReverseOnCpu(const Reverse& /*op*/, const Signature& signature)
      : count(signature.inputs[0].shape.elements()) {
    ++prepared;
    workspace_bytes = signature.inputs[0].bytes();
  }
  void run(const Launch& launch) const override {
    ++runs;
    auto* scratch = static_cast<float*>(launch.workspace);
    std::copy_n(launch.in<float>(0), count, scratch);
    std::reverse_copy(scratch, scratch + count, launch.out<float>());
  }
  std::int64_t count;
};

const KernelFor<Reverse, ReverseOnCpu> registration(DeviceType::cpu,
                                                    {.cached = true, .widen = Widen::halves});

Tensor reverse(const Tensor& x) { return dispatch(Reverse(), {x})[0]; }

TEST(Dispatch, RunsAUsersOpOnAnyLayoutAndHalfType) {
  const Tensor x = Tensor::from({1.0F, 2.0F, 3.0F, 4.0F, 5.0F});
  EXPECT_EQ(values(reverse(slice(x, 0, {.step = 2}))), (Values{5, 3, 1}));
  EXPECT_EQ(values(reverse(x.to(bfloat16))), (Values{5, 4, 3, 2, 1}));
  dispatch(Reverse(), {x}, {x});
  EXPECT_EQ(values(x), (Values{5, 4, 3, 2, 1}));
}

TEST(Dispatch, PreparesOnceAndCountsTheWorkspace) {
  const Tensor x = zeros({1024}, {.device = Device::cpu()});
  const int prepared = ReverseOnCpu::prepared;
  const Bytes start = memory::stats(Device::cpu()).live;
  memory::reset_peak(Device::cpu());
  reverse(x);
  reverse(x);
  EXPECT_EQ(ReverseOnCpu::prepared, prepared + 1);
  EXPECT_EQ(memory::stats(Device::cpu()).peak - start, 8_KiB);
  EXPECT_EQ(memory::stats(Device::cpu()).live, start);
}

TEST(Dispatch, RunsNothingForEmptyResultsOrShapesOnly) {
  const int runs = ReverseOnCpu::runs;
  reverse(zeros({0}));
  Tensor hollow;
  {
    const ShapesOnly scope;
    hollow = reverse(ones({1LL << 40}));
    EXPECT_ERROR(hollow + ones({3}), ShapeError, "broadcast");
  }
  EXPECT_EQ(ReverseOnCpu::runs, runs);
  EXPECT_EQ(hollow.shape(), Shape{1LL << 40});
  EXPECT_TRUE(contains(to_string(hollow), {"no values"}));
  EXPECT_ERROR(hollow[0].item<float>(), ValueError, "no values");
}

TEST(Dispatch, NamesAnOpThatLacksAGradientOrAKernel) {
  EXPECT_ERROR(reverse(Tensor::from({1.0F}).set_requires_grad()).backward(), GradientError, "reverse",
               "no gradient");
  struct Elsewhere : Reverse {};
  EXPECT_ERROR(dispatch(Elsewhere(), {ones({1})}), DeviceError, "reverse", "no kernel");
}

}  // namespace
}  // namespace tare::test
