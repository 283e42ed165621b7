#include "export/sizes.h"

#include <cmath>
#include <numeric>
#include <ranges>

namespace tare::onnx {
namespace {

template <class Formula>
bool gives(const Size& wanted, const Size& from, const Formula& formula) {
  return std::ranges::equal(wanted, from, {}, {}, formula);
}

/// A line fits any two points, so a formula needs a third distinct value to confirm it.
bool has_three_values(const Size& size) { return std::set(size.begin(), size.end()).size() >= 3; }

/// Fits `wanted = factor * from + offset`, and returns the factor and the offset.
std::optional<std::pair<std::int64_t, std::int64_t>> line_through(const Size& wanted, const Size& from) {
  if (wanted == from) return std::pair(1, 0);
  if (!has_three_values(from)) return std::nullopt;
  const auto other =
      std::ranges::find_if(from, [&](std::int64_t size) { return size != from[0]; }) - from.begin();
  const std::int64_t factor = (wanted[other] - wanted[0]) / (from[other] - from[0]),
                     offset = wanted[0] - factor * from[0];
  if (!gives(wanted, from, [&](std::int64_t size) { return factor * size + offset; })) return std::nullopt;
  return std::pair(factor, offset);
}

/// Fits `wanted = (from + offset) / divisor`, and returns the divisor and the offset. Returns nothing unless
/// the traces determine them uniquely.
std::optional<std::pair<std::int64_t, std::int64_t>> quotient_of(const Size& wanted, const Size& from) {
  std::vector<std::pair<std::int64_t, std::int64_t>> found;
  for (std::int64_t divisor = 2; divisor <= 64 && has_three_values(wanted); ++divisor) {
    const std::int64_t least = wanted[0] * divisor - from[0];
    for (std::int64_t offset = least; offset < least + divisor; ++offset) {
      if (gives(wanted, from, [&](std::int64_t size) { return (size + offset) / divisor; }))
        found.emplace_back(divisor, offset);
    }
  }
  // If the model accepts only multiples of the divisor, the traces cannot determine the offset, so use 0.
  const bool divides =
      !found.empty() && gives(from, wanted, [&](std::int64_t size) { return size * found[0].first; });
  if (divides) return std::pair(found[0].first, 0);
  return found.size() == 1 ? std::optional(found[0]) : std::nullopt;
}

}  // namespace

void Formulas::offer(const Size& size, const std::string& value, int axis, bool is_input) {
  if (is_fixed(size)) return;
  const auto known = std::ranges::find(sources_, size, &Source::size);
  if (known == sources_.end()) {
    sources_.push_back({size, value, axis, is_input});
  } else if (!known->is_input) {
    // Prefer the latest tensor, which is the likeliest to match at untraced sizes too.
    *known = {size, value, axis, false};
  }
}

std::vector<Formulas::Term> Formulas::terms() const {
  const auto times = [](Term term, const Source& source) {
    std::ranges::transform(term.size, source.size, term.size.begin(), std::multiplies());
    term.factors.push_back(&source);
    return term;
  };
  std::vector<Term> all;
  for (const bool of_inputs : {true, false}) {
    const std::size_t first = all.size();
    for (const Source& source : sources_ | std::views::reverse) {
      if (source.is_input == of_inputs) all.push_back({source.size, {&source}});
    }
    for (std::size_t i = first; i < all.size() && all[i].factors.size() < (of_inputs ? 3 : 2); ++i) {
      for (const Source& source : sources_) {
        if (source.is_input || !of_inputs) all.push_back(times(all[i], source));
      }
    }
  }
  return all;
}

std::string Formulas::emit(const Term& term) {
  std::string product;
  for (const Source* source : term.factors) {
    const std::string extent = graph_.node(
        "Shape", {source->value}, {attribute("start", source->axis), attribute("end", source->axis + 1)});
    product = product.empty() ? extent : graph_.node("Mul", {product, extent});
  }
  return product;
}

std::string Formulas::linear(const std::string& of, std::int64_t factor, std::int64_t offset) {
  const std::string scaled = factor == 1 ? of : graph_.node("Mul", {of, graph_.number(factor, int64)});
  return offset == 0 ? scaled : graph_.node("Add", {scaled, graph_.number(offset, int64)});
}

// Fits a quotient that may be multiplied again, as in rounding up to a multiple of a stride.
std::optional<std::string> Formulas::rounded(const Size& size, const Term& term) {
  const std::int64_t low = std::ranges::min(size);
  std::int64_t step = 0;
  for (const std::int64_t each : size) step = std::gcd(step, each - low);
  if (step == 0) return std::nullopt;
  Size in_steps = size;
  for (std::int64_t& each : in_steps) each = (each - low % step) / step;
  const auto quotient = quotient_of(in_steps, term.size);
  if (!quotient) return std::nullopt;
  return linear(
      graph_.node("Div", {linear(emit(term), 1, quotient->second), graph_.number(quotient->first, int64)}),
      step, low % step);
}

// Fits a clipped size, such as min(length, 5). At least two traced sizes must be unclipped, because a single
// point does not determine a line.
std::optional<std::string> Formulas::clipped(const Size& size, const Term& term) {
  const auto [low, high] = std::ranges::minmax(size);
  for (std::size_t i = 0; i < size.size() && has_three_values(size); ++i) {
    const std::int64_t offset = size[i] - term.size[i];
    if (gives(size, term.size, [&](std::int64_t from) { return std::max(from + offset, low); }))
      return graph_.node("Max", {linear(emit(term), 1, offset), graph_.number(low, int64)});
    if (gives(size, term.size, [&](std::int64_t from) { return std::min(from + offset, high); }))
      return graph_.node("Min", {linear(emit(term), 1, offset), graph_.number(high, int64)});
  }
  return std::nullopt;
}

std::string Formulas::formula(const Size& size) {
  const std::vector<Term> all = terms();
  for (const Term& term : all) {
    if (const auto line = line_through(size, term.size)) return linear(emit(term), line->first, line->second);
  }
  for (const Term& term : all) {
    if (term.factors.size() > 1) continue;
    if (const auto name = rounded(size, term)) return *name;
    if (const auto name = clipped(size, term)) return *name;
    // Try the distance from the term up to a multiple, as for padding, and down to a multiple, as for a
    // remainder.
    Size lacking = size, beyond = size;
    std::ranges::transform(term.size, size, lacking.begin(), std::plus());
    std::ranges::transform(term.size, size, beyond.begin(), std::minus());
    if (const auto name = rounded(lacking, term)) return graph_.node("Sub", {*name, emit(term)});
    if (const auto name = rounded(beyond, term)) return graph_.node("Sub", {emit(term), *name});
  }
  throw DependsOnSize{"it uses a number that is not a simple function of the input sizes"};
}

std::string Formulas::list(const Sizes& sizes) {
  Names parts;
  Integers fixed;
  for (const Size& size : sizes) {
    if (is_fixed(size)) {
      fixed.push_back(size[0]);
      continue;
    }
    if (!fixed.empty()) parts.push_back(graph_.list(std::exchange(fixed, {})));
    parts.push_back(formula(size));
  }
  if (!fixed.empty() || parts.empty()) parts.push_back(graph_.list(fixed));
  return parts.size() == 1 ? parts[0] : graph_.node("Concat", parts, {attribute("axis", std::int64_t{0})});
}

std::string Formulas::scalar(const Size& size, DType dtype) {
  if (is_fixed(size)) return graph_.number(size[0], dtype);
  const std::string number = graph_.node("Squeeze", {formula(size)});
  return dtype == int64 ? number : graph_.node("Cast", {number}, {attribute("to", code_of(dtype))});
}

std::string Formulas::scalar(const std::vector<double>& number, DType dtype) {
  if (is_fixed(number) || std::isnan(number[0])) return graph_.number(number[0], dtype);
  if (std::ranges::all_of(number, [](double x) { return x == std::trunc(x) && std::abs(x) < 0x1p53; }))
    return scalar(Size(number.begin(), number.end()), dtype);
  for (const Term& term : terms()) {
    for (const double power : {1.0, -1.0, 0.5, -0.5}) {
      const double factor = number[0] / std::pow(term.size[0], power);
      const auto agrees = [&](double x, std::int64_t size) {
        return std::abs(factor * std::pow(size, power) - x) <= 2e-7 * std::abs(x);
      };
      if (!std::ranges::equal(number, term.size, agrees)) continue;
      const std::string raised = graph_.node("Pow", {scalar(term.size, dtype), graph_.number(power, dtype)});
      return graph_.node("Mul", {raised, graph_.number(factor, dtype)});
    }
  }
  throw DependsOnSize{"it uses a number that is not a simple function of the input sizes"};
}

}  // namespace tare::onnx
