// Tests use the default device. With --gpu that is the first GPU, and without one the program exits as
// skipped.
#include <gtest/gtest.h>
#include <tare/core/memory.h>
#include <tare/core/runtime.h>

#include "device/backend.h"
#include "tensor/impl.h"

namespace {

/// Gives every test the same start, whatever the last one changed.
class FreshState : public testing::EmptyTestEventListener {
  void OnTestStart(const testing::TestInfo& /*test*/) override {
    tare::set_seed(0);
    tare::set_thread_count(threads_);
    tare::set_default_device(device_);
    tare::set_log_sink({});
    tare::set_verbosity(tare::LogLevel::warning);
    tare::memory::set_limit(tare::memory::unlimited);
  }

  int threads_ = tare::thread_count();
  tare::Device device_ = tare::default_device();
};

}  // namespace

int main(int argc, char** argv) {
  constexpr int skipped = 77;
  testing::InitGoogleTest(&argc, argv);
  if (GTEST_FLAG_GET(list_tests)) return RUN_ALL_TESTS();
  if (argc > 1 && std::string_view(argv[1]) == "--gpu") {
    if (tare::gpus().count == 0) {
      std::cout << "No GPU: " << tare::gpus().why_none << '\n';
      return tare::gpus().expected ? 1 : skipped;
    }
    tare::set_default_device(tare::Device::cuda());
  }
  tare::poison_new_tensors() = true;
  std::cout << "Testing on " << tare::device_info(tare::default_device()).name << '\n';
  testing::UnitTest::GetInstance()->listeners().Append(new FreshState);
  return RUN_ALL_TESTS();
}
