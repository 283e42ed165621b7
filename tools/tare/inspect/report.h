// The summary that `tare inspect` prints. docs/reference/array-files.md explains its fields for each format.
#pragma once

#include <tare/core/tensor.h>

namespace tare::tool {

struct FieldReport {
  std::string name = {};
  std::string dtype = {};
  Shape shape = {};  ///< An axis whose size varies is -1.
  std::int64_t missing = 0;
  long double sum = 0;

  /// Returns the report for a field that consists of the single tensor `x`.
  static FieldReport of(const std::string& name, const Tensor& x);
  /// Adds the elements of `x` to the sum. NaNs are counted as missing instead.
  void add(const Tensor& x);
  void add(std::string_view bytes);
};

struct Report {
  std::string format = {};
  std::int64_t records = 0;
  std::vector<FieldReport> fields = {};
  std::string details = {};                ///< Extra facts, such as a sound's sample rate.
  std::vector<std::string> problems = {};  ///< Errors in parts of the file that were skipped.
  /// Ambiguities for which the CSV reader would refuse the table. The table is described anyway.
  std::vector<std::string> doubts = {};
};

void print_table(const Report& report);
void print_json(const Report& report);

}  // namespace tare::tool
