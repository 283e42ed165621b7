#include "ops/harness.h"
#include "random/philox.h"

namespace tare::test {
namespace {

// The harness sets the seed to 0, so the op draws stream 0 of it. Philox itself is checked against published
// vectors.
const Family random_cases("Dropout", [](const Family::Add& add) {
  const auto reference = [](const Arrays& x) {
    Array y = x[0];
    for (std::size_t i = 0; i < y.values.size(); ++i) {
      const std::uint32_t bits = philox(0, 0, i / 4).word[i % 4];
      y.values[i] *= bits * 0x1p-32 < 0.25 ? 0 : 1 / 0.75;
    }
    return y;
  };
  for (const Shape& shape : {Shape{}, Shape{0, 3}, Shape{3, 7}, Shape{5, 1031}}) {
    add({label(shape), {real(shape)}, [](const Tensors& x) { return dropout(x[0], 0.25); }, reference});
  }
});

}  // namespace
}  // namespace tare::test
