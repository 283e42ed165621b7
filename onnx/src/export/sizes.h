// Fits formulas to the numbers that differ between traces, and adds them to the graph. See Note [Export].
#pragma once

#include "export/builder.h"

namespace tare::onnx {

/// The values of one number, with an entry for each trace.
using Size = std::vector<std::int64_t>;
using Sizes = std::vector<Size>;

inline bool is_fixed(const auto& number) {
  return std::ranges::count(number, number[0]) == std::ssize(number);
}

/// Thrown when the model does something that is valid only for some sizes of its inputs.
struct DependsOnSize {
  std::string what;
  bool is_refused_by_model = false;  ///< The model itself throws for other sizes.
};

class Formulas {
 public:
  explicit Formulas(GraphBuilder& graph) : graph_(graph) {}

  /// Records that the graph can read `size` from an axis of `value`. The graph's inputs must be offered
  /// first, and formulas prefer them.
  void offer(const Size& size, const std::string& value, int axis, bool is_input);

  /// Adds nodes that compute these sizes as an int64 vector, and returns the result's name.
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

  /// Adds nodes that compute `size` as a vector of one element. Throws DependsOnSize if no formula fits.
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
