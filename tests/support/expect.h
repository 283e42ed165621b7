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

/// The gap between 1 and the next number of a floating-point type; 0 for other types.
double machine_epsilon(DType dtype);
/// For results of `dtype` whose longest sum has `terms` terms near 1. It allows a few roundings to that type,
/// relative to the largest value, and a few roundings to the type of the sum for each term.
double tolerance_for(const Values& expected, DType dtype, std::int64_t terms);

testing::AssertionResult near(const Values& actual, const Values& expected, double tolerance);
testing::AssertionResult contains(const std::string& text, const std::vector<std::string>& parts);

testing::AssertionResult throws(const std::function<void()>& action, const std::type_info& type,
                                const std::vector<std::string>& parts);

/// The statement throws exactly `Type`, at the latest when the device is next read, with each of the
/// remaining arguments in its message.
#define EXPECT_ERROR(statement, Type, ...) \
  EXPECT_TRUE(::tare::test::throws([&] { statement; }, typeid(Type), {__VA_ARGS__}))

}  // namespace tare::test
