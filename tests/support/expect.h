// What most tests need.
#pragma once

#include <gtest/gtest.h>
#include <tare/tare.h>

#include <functional>
#include <string>
#include <vector>

namespace tare::test {

using Values = std::vector<double>;

/// On the default device.
Tensor tensor(const Values& values, const Shape& shape, DType dtype = float32);
Tensor tensor(const Values& values, DType dtype = float32);
/// 0, 1, 2 and so on, in row-major order.
Tensor counting(const Shape& shape, DType dtype = float32);

inline Values values(const Tensor& x) { return x.to_vector<double>(); }

testing::AssertionResult near(const Values& actual, const Values& expected, double tolerance);
testing::AssertionResult contains(const std::string& text, const std::vector<std::string>& parts);

testing::AssertionResult throws(const std::function<void()>& action, const std::type_info& type,
                                const std::vector<std::string>& parts);

/// The statement throws exactly `Type`, at the latest when the device is next read, with each of the
/// remaining arguments in its message.
#define EXPECT_ERROR(statement, Type, ...) \
  EXPECT_TRUE(::tare::test::throws([&] { statement; }, typeid(Type), {__VA_ARGS__}))

}  // namespace tare::test
