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
