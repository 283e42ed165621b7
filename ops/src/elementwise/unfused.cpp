// The gradients in functions.h, computed term by term on whole tensors, so that they can be differentiated.
#include <tare/core/autograd.h>

#include <map>

#include "base/portable.h"
#include "dispatch/elementwise.h"
#include "elementwise/apply.h"
// This must come after the definition of TARE_PORTABLE.
#include "elementwise/functions.h"

namespace tare {
namespace unfused {

/// Wraps a tensor or a number in the operations that functions.h expects of its type T.
struct Term {
  explicit Term(Operand value) : value(std::move(value)) {}

  friend Term operator+(const Term& a, const Term& b) { return Term(a.value + b.value); }
  friend Term operator-(const Term& a, const Term& b) { return Term(a.value - b.value); }
  friend Term operator*(const Term& a, const Term& b) { return Term(a.value * b.value); }
  friend Term operator/(const Term& a, const Term& b) { return Term(a.value / b.value); }
  friend Term operator<(const Term& a, const Term& b) { return Term(a.value < b.value); }
  friend Term operator>(const Term& a, const Term& b) { return Term(a.value > b.value); }
  friend Term operator==(const Term& a, const Term& b) { return Term(a.value == b.value); }
  friend Term operator&(const Term& a, const Term& b) { return Term(logical_and(a.value, b.value)); }
  friend Term choose(const Term& condition, const Term& a, const Term& b) {
    return Term(where(condition.value.tensor, a.value, b.value));
  }
  friend Term exp(const Term& x) { return Term(tare::exp(x.value.tensor)); }
  friend Term log(const Term& x) { return Term(tare::log(x.value.tensor)); }
  friend Term sin(const Term& x) { return Term(tare::sin(x.value.tensor)); }
  friend Term cos(const Term& x) { return Term(tare::cos(x.value.tensor)); }
  friend Term erf(const Term& x) { return Term(tare::erf(x.value.tensor)); }
  friend Term rint(const Term& x) { return Term(round(x.value.tensor)); }
  /// Computed term by term, the sigmoid's exponential could overflow and make the gradient NaN.
  friend Term sigmoid_of(const Term& x) { return Term(sigmoid(x.value.tensor)); }

  Operand value;
};

}  // namespace unfused

namespace {

template <class F>
Tensor term_by_term(const std::vector<unfused::Term>& operands) {
  return [&]<std::size_t... i>(std::index_sequence<i...>) {
    return F::apply(operands[i]...).value.tensor;
  }(std::make_index_sequence<F::arity>());
}

}  // namespace

Tensor apply_gradient(const Function& function, std::initializer_list<Operand> operands) {
  if (std::ranges::none_of(operands, needs_grad, &Operand::tensor)) return apply(function, operands);
#define ENTRY(F) {#F, term_by_term<fn::F>}
  static const auto* table = new std::map<std::string_view, Tensor (*)(const std::vector<unfused::Term>&)>{
      ENTRY(ReluGradient),    ENTRY(Relu6Gradient),    ENTRY(TanhGradient), ENTRY(SigmoidGradient),
      ENTRY(GeluGradient),    ENTRY(GeluTanhGradient), ENTRY(SiluGradient), ENTRY(PreluGradient),
      ENTRY(MaximumGradient), ENTRY(Digamma)};
#undef ENTRY
  const DType dtype = operands.begin()->tensor.dtype();
  std::vector<unfused::Term> terms;
  for (const Operand& x : operands) terms.emplace_back(x.number ? x : x.tensor.to(compute_type(dtype)));
  return table->at(function.name)(terms).to(dtype);
}

}  // namespace tare
