// Formulas for the numbers that differ between the traces. See Note [Export].
#pragma once

#include "export/builder.h"

namespace tare::onnx {

/// A number, as it is in each trace.
using Size = std::vector<std::int64_t>;
using Sizes = std::vector<Size>;

inline bool is_fixed(const auto& number) {
  return std::ranges::count(number, number[0]) == std::ssize(number);
}

/// The model does something that holds only for some sizes of its inputs.
struct DependsOnSize {
  std::string what;
  bool is_refused_by_model = false;  ///< It throws for other sizes.
};

class Formulas {
 public:
  explicit Formulas(GraphBuilder& graph) : graph_(graph) {}

  /// The graph can look `size` up as an extent of `value`. Those of the inputs come first, and are preferred.
  void offer(const Size& size, const std::string& value, int axis, bool is_input);

  /// An int64 vector with these elements.
  std::string list(const Sizes& sizes);
  std::string scalar(const Size& size, DType dtype);
  std::string scalar(const std::vector<double>& number, DType dtype);

 private:
  struct Source {
    Size size;
    std::string value;
    int axis;
    bool is_input;
  };
  /// A product of sizes that the graph can look up.
  struct Term {
    Size size;
    std::vector<const Source*> factors;
  };

  /// As a vector of one element.
  std::string formula(const Size& size);
  std::optional<std::string> rounded(const Size& size, const Term& term);
  std::optional<std::string> clipped(const Size& size, const Term& term);
  std::string emit(const Term& term);
  std::string linear(const std::string& of, std::int64_t factor, std::int64_t offset);
  std::vector<Term> terms() const;

  GraphBuilder& graph_;
  std::vector<Source> sources_;
};

}  // namespace tare::onnx
