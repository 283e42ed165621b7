// What `tare inspect` finds in a file. docs/reference/array-files.md says what each part means for each
// format.
#pragma once

#include <tare/core/tensor.h>

namespace tare::tool {

struct FieldReport {
  std::string name = {};
  std::string dtype = {};
  Shape shape = {};  ///< With -1 for an extent that varies.
  std::int64_t missing = 0;
  long double sum = 0;

  /// A field that shows all of `x`.
  static FieldReport of(const std::string& name, const Tensor& x);
  /// Adds to the sum. A NaN counts as missing instead.
  void add(const Tensor& x);
  void add(std::string_view bytes);
};

struct Report {
  std::string format = {};
  std::int64_t records = 0;
  std::vector<FieldReport> fields = {};
  std::string details = {};                ///< Such as a sound's rate.
  std::vector<std::string> problems = {};  ///< With parts of the file that were left out.
  std::vector<std::string> doubts =
      {};  ///< What a reader would ask about a table, which is described all the same.
};

void print_table(const Report& report);
void print_json(const Report& report);

}  // namespace tare::tool
