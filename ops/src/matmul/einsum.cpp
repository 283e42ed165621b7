// einsum() contracts two operands at a time with one matmul, always choosing the pair with the smallest
// result.
#include <tare/ops/index.h>
#include <tare/ops/math.h>
#include <tare/ops/matmul.h>
#include <tare/ops/reduce.h>
#include <tare/ops/view.h>

#include <cmath>
#include <map>

#include "base/fail.h"
#include "sequence/padding.h"

namespace tare {
namespace {

/// A tensor with a letter for each axis. The axes of an ellipsis get digits, which count down to 0.
struct Subscripted {
  int axis_of(char letter) const { return static_cast<int>(letters.find(letter)); }
  Shape extents(std::string_view some) const {
    Shape shape;
    for (const char letter : some) shape.push_back(x.shape()[axis_of(letter)]);
    return shape;
  }
  /// Returns the tensor with its axes in this order, and with an extent of 1 for each letter that it lacks.
  Tensor arranged(std::string_view order) const;

  Tensor x;
  std::string letters;
};

bool has(std::string_view letters, char letter) { return letters.find(letter) != std::string_view::npos; }

/// Returns the `letters` that occur in `others`, or if `are` is false, the letters that do not.
std::string among(std::string letters, std::string_view others, bool are = true) {
  std::erase_if(letters, [&](char letter) { return has(others, letter) != are; });
  return letters;
}

Tensor Subscripted::arranged(std::string_view order) const {
  std::vector<int> axes;
  for (const char letter : among(std::string(order), letters)) axes.push_back(axis_of(letter));
  Tensor y = transpose(x, axes);
  for (int axis = 0; axis < std::ssize(order); ++axis)
    y = has(letters, order[axis]) ? y : expand_dims(y, axis);
  return y;
}

/// Returns `term` with its ellipsis replaced by one digit for each of `hidden` axes.
std::string spelt_out(std::string_view equation, std::string term, int hidden) {
  const std::size_t ellipsis = term.find("...");
  if (ellipsis != std::string::npos) term.erase(ellipsis, 3);
  if (!std::ranges::all_of(term, [](char c) { return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z'); }))
    fail<ValueError>(
        "einsum: got '{}', expected letters and at most one '...' for each operand, as in 'ij,jk->ik'",
        equation);
  for (int i = 0; ellipsis != std::string::npos && i < hidden; ++i)
    term.insert(ellipsis, 1, static_cast<char>('0' + i));
  return term;
}

struct Equation {
  Equation(std::string_view written, const Tensors& tensors) {
    std::string bare = among(std::string(written), " ", false);
    const std::size_t arrow = bare.find("->");
    std::string inputs = bare.substr(0, arrow) + ',', all;
    if (std::ranges::count(inputs, ',') != std::ssize(tensors))
      fail<ValueError>("einsum: the equation '{}' has {} operands, but got {} tensors", written,
                       std::ranges::count(inputs, ','), tensors.size());
    int most_hidden = 0;
    for (const Tensor& x : tensors) {
      const std::string term = inputs.substr(0, inputs.find(','));
      inputs.erase(0, term.size() + 1);
      const int hidden = x.rank() - static_cast<int>(spelt_out(written, term, 0).size());
      operands.push_back({x, spelt_out(written, term, hidden)});
      if (std::ssize(operands.back().letters) != x.rank())
        fail<ShapeError>("einsum: got {} for '{}', expected an axis for each letter", x.shape(), term);
      most_hidden = std::max(most_hidden, hidden);
      all += operands.back().letters;
    }
    result = spelt_out(written, arrow != std::string::npos ? bare.substr(arrow + 2) : "...", most_hidden);
    for (char letter = 'A'; arrow == std::string::npos && letter <= 'z'; ++letter)
      result.append(std::ranges::count(all, letter) == 1 ? 1 : 0, letter);
    for (const char letter : result) {
      if (!has(all, letter) || std::ranges::count(result, letter) > 1)
        fail<ValueError>(
            "einsum: in '{}', the letter '{}' of the result must appear only once in the result, and must "
            "also appear in an operand",
            written, std::string(1, letter));
    }
  }

  std::vector<Subscripted> operands;
  std::string result;
};

/// Takes the diagonal wherever a letter is repeated, so that each letter occurs once.
Subscripted diagonals_of(Subscripted a) {
  for (int axis = a.x.rank() - 1; axis > 0; --axis) {
    const int first = a.axis_of(a.letters[axis]);
    if (first == axis) continue;
    const Shape shape = a.x.shape();
    if (shape[first] != shape[axis])
      fail<ShapeError>("einsum: got {} for '{}', but axes with the same letter must have the same extent",
                       shape, a.letters);
    const Tensor positions =
        along(arange(shape[axis], {int64, a.x.device()}), AxisPlace::whole(shape, first), shape);
    a.x = shape[axis] > 0 ? squeeze(take_along_axis(a.x, positions, axis), axis) : sum(a.x, axis);
    a.letters.erase(axis, 1);
  }
  return a;
}

Subscripted summed_but_for(const Subscripted& a, std::string_view kept) {
  std::vector<int> axes;
  for (const char letter : among(a.letters, kept, false)) axes.push_back(a.axis_of(letter));
  return {axes.empty() ? a.x : sum(a.x, axes), among(a.letters, kept)};
}

Subscripted contracted(Subscripted a, Subscripted b, const std::string& kept) {
  a = summed_but_for(a, kept + b.letters);
  b = summed_but_for(b, kept + a.letters);
  const std::string common = among(a.letters, b.letters), batch = among(common, kept),
                    inner = among(common, kept, false);
  const std::string rows = among(a.letters, common, false), columns = among(b.letters, common, false);
  const std::string result = batch + rows + columns;
  // matmul does not support integers. If either operand has no axes of its own, an element-wise product is no
  // larger than an operand, so it serves instead.
  const bool are_integers = !is_floating(a.x.dtype()) && !is_floating(b.x.dtype());
  if (inner.empty() || (are_integers && (rows.empty() || columns.empty())))
    return summed_but_for({a.arranged(result + inner) * b.arranged(result + inner), result + inner}, result);
  const auto matrices = [&](const Subscripted& of, const std::string& down, const std::string& across) {
    const DType dtype =
        is_floating(of.x.dtype()) ? of.x.dtype() : (is_floating(a.x.dtype()) ? a : b).x.dtype();
    return reshape(of.arranged(batch + down + across).to(dtype),
                   join(of.extents(batch), {of.extents(down).elements(), of.extents(across).elements()}));
  };
  const Tensor product = matmul(matrices(a, rows, inner), matrices(b, inner, columns));
  return {reshape(product, join(a.extents(batch + rows), b.extents(columns))), result};
}

/// Checks that the operands agree on each letter's extent, and drops axes of extent 1 that broadcast. Returns
/// the extents for the whole batch, so that every part of a split batch contracts in the same order.
std::map<char, std::int64_t> agree_on_extents(std::vector<Subscripted>& operands) {
  std::map<char, std::int64_t> extents, whole;
  for (const auto& [x, letters] : operands) {
    for (int axis = 0; axis < x.rank(); ++axis) {
      std::int64_t& extent = extents.try_emplace(letters[axis], 1).first->second;
      if (extent != 1 && x.shape()[axis] != 1 && x.shape()[axis] != extent)
        fail<ShapeError>("einsum: axis {} of {} must have an extent of {} or 1, to match an earlier operand",
                         axis, x.shape(), extent);
      if (extent == 1) extent = x.shape()[axis];
    }
  }
  for (auto& [x, letters] : operands) {
    for (int axis = x.rank() - 1; axis >= 0; --axis) {
      if (x.shape()[axis] == extents[letters[axis]]) continue;
      x = squeeze(x, axis);
      letters.erase(axis, 1);
    }
    const AxisLabels& labels = labels_of(x);
    if (labels.samples) whole[letters[labels.samples.axis]] = labels.shard.total * labels.samples.inner;
  }
  whole.merge(extents);
  return whole;
}

}  // namespace

Tensor einsum(std::string_view equation, const Tensors& operands) {
  auto [terms, result] = Equation(equation, operands);
  for (Subscripted& each : terms) each = diagonals_of(each);
  const std::map<char, std::int64_t> extents = agree_on_extents(terms);
  while (terms.size() > 1) {
    std::tuple<double, std::size_t, std::size_t, std::string> best{HUGE_VAL, 0, 1, ""};
    for (std::size_t j = 1; j < terms.size(); ++j) {
      for (std::size_t i = 0; i < j; ++i) {
        std::string kept = result;
        for (std::size_t other = 0; other < terms.size(); ++other)
          kept += other != i && other != j ? terms[other].letters : "";
        double size = 1;
        for (const auto& [letter, extent] : extents)
          size *= has(kept, letter) && has(terms[i].letters + terms[j].letters, letter)
                      ? static_cast<double>(extent)
                      : 1;
        best = std::min(best, {size, i, j, kept});
      }
    }
    const auto& [size, i, j, kept] = best;
    terms[i] = contracted(terms[i], terms[j], kept);
    terms.erase(terms.begin() + static_cast<std::ptrdiff_t>(j));
  }
  return summed_but_for(terms[0], result).arranged(result);
}

}  // namespace tare
