#include "support/expect.h"

#include <cmath>
#include <numeric>

namespace tare::test {

Tensor tensor(const Values& values, const Shape& shape, DType dtype) {
  return Tensor::from(values, shape).to(dtype).to(default_device());
}
Tensor tensor(const Values& values, DType dtype) { return tensor(values, {std::ssize(values)}, dtype); }

Tensor counting(const Shape& shape, DType dtype) {
  Values all(shape.elements());
  std::iota(all.begin(), all.end(), 0);
  return tensor(all, shape, dtype);
}

double machine_epsilon(DType dtype) {
  if (dtype == float64) return 0x1p-52;
  return dtype == float32 ? 0x1p-23 : dtype == float16 ? 0x1p-10 : dtype == bfloat16 ? 0x1p-7 : 0;
}

double tolerance_for(const Values& expected, DType dtype, std::int64_t terms) {
  double largest = 1;
  for (const double value : expected) {
    if (std::isfinite(value)) largest = std::max(largest, std::abs(value));
  }
  const double in_sums = machine_epsilon(dtype == float64 ? float64 : float32) * static_cast<double>(terms);
  return 4 * (machine_epsilon(dtype) * largest + in_sums);
}

testing::AssertionResult near(const Values& actual, const Values& expected, double tolerance) {
  if (actual.size() != expected.size())
    return testing::AssertionFailure() << actual.size() << " values, expected " << expected.size();
  for (std::size_t i = 0; i < actual.size(); ++i) {
    const bool same = actual[i] == expected[i] || (std::isnan(actual[i]) && std::isnan(expected[i]));
    if (!same && !(std::abs(actual[i] - expected[i]) <= tolerance)) {
      return testing::AssertionFailure() << "value " << i << " is " << actual[i] << ", expected "
                                         << expected[i] << " within " << tolerance;
    }
  }
  return testing::AssertionSuccess();
}

testing::AssertionResult contains(const std::string& text, const std::vector<std::string>& parts) {
  for (const std::string& part : parts) {
    if (text.find(part) == std::string::npos)
      return testing::AssertionFailure() << "no '" << part << "' in: " << text;
  }
  return testing::AssertionSuccess();
}

testing::AssertionResult throws(const std::function<void()>& action, const std::type_info& type,
                                const std::vector<std::string>& parts) {
  try {
    action();
    synchronize();
  } catch (const std::exception& error) {
    if (typeid(error) != type)
      return testing::AssertionFailure() << "it threw a " << typeid(error).name() << ": " << error.what();
    return contains(error.what(), parts);
  }
  return testing::AssertionFailure() << "it did not throw";
}

}  // namespace tare::test
