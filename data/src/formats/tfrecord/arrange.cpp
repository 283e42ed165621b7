#include "formats/tfrecord/arrange.h"

#include "base/fail.h"
#include "files/host_tensor.h"

namespace tare::data {
namespace {

/// One long string among many empty ones would otherwise take memory out of all proportion to its record.
constexpr Bytes most_padding = 256_MiB;

/// The shape of the result. Each step has room for `slots` values, and fills them from the start.
struct FeatureLayout {
  Shape shape;
  std::int64_t slots = 0;
  bool is_ragged = false;
};

FeatureLayout layout_for(const FeatureValues& values, const Shape* wanted) {
  const std::vector<std::int64_t>& counts = values.counts;
  const std::int64_t steps = std::ssize(counts);
  const auto [fewest, most] = std::ranges::minmax(counts);
  Shape step = values.dtype == uint8 && fewest == 1 && most == 1 ? Shape{} : Shape{most};
  if (wanted == nullptr) return {values.is_list ? join({steps}, step) : step, most, fewest != most};

  step = *wanted;
  if (values.is_list) {
    if (step.rank() == 0 || (step[0] != -1 && step[0] != steps))
      fail<ValueError>("it is a list of {} steps, which the shape {} must have as its first axis", steps,
                       step);
    step.erase(0);
    if (step == Shape{-1}) return {{steps, most}, most, true};
  }
  if (fewest != most) {
    fail<ValueError>(
        "its steps have from {} to {} values, which the shape {} does not hold; use the shape [-1, -1] to "
        "pad them",
        fewest, most, *wanted);
  }
  const std::optional<Shape> shape = fitted(step, most);
  if (!shape) {
    fail<ValueError>("it has {} values{}, which do not fit the shape {}", most,
                     values.is_list ? " in each step" : "", *wanted);
  }
  return {values.is_list ? join({steps}, *shape) : *shape, most};
}

/// Returns a tensor in which the caller will set `used` elements. Any other elements are zero.
Tensor padded_tensor(const Shape& shape, DType dtype, std::int64_t used) {
  const Bytes padding((shape.elements() - used) * size_of(dtype));
  if (padding > most_padding)
    fail<ValueError>("padding it to {} would add {}, but the limit is {}", shape, padding, most_padding);
  Tensor x = host_tensor(shape, dtype);
  if (padding > Bytes()) std::ranges::fill(memory_of(x), std::byte{});
  return x;
}

template <class T>
Arranged arrange_numbers(const std::vector<T>& numbers, const FeatureValues& values,
                         const FeatureLayout& layout) {
  Arranged result{padded_tensor(layout.shape, dtype_of<T>, std::ssize(numbers))};
  const T* from = numbers.data();
  T* to = memory_of<T>(result.values).data();
  for (const std::int64_t count : values.counts) {
    std::copy_n(from, count, to);
    from += count;
    to += layout.slots;
  }
  if (layout.is_ragged) {
    result.lengths = host_tensor({layout.shape[0]}, int64);
    std::ranges::copy(values.counts, memory_of<std::int64_t>(result.lengths).begin());
  }
  return result;
}

Arranged arrange_strings(const FeatureValues& values, const FeatureLayout& layout) {
  std::int64_t longest = 0, total = 0;
  for (const std::string_view string : values.strings) {
    longest = std::max(longest, std::ssize(string));
    total += std::ssize(string);
  }
  Arranged result{padded_tensor(join(layout.shape, {longest}), uint8, total)};
  char* bytes = memory_of<char>(result.values).data();
  if (layout.shape.rank() == 0) {
    std::ranges::copy(values.strings[0], bytes);
    return result;
  }
  result.lengths = padded_tensor(layout.shape, int64, std::ssize(values.strings));
  const std::span<std::int64_t> lengths = memory_of<std::int64_t>(result.lengths);
  std::ranges::fill(lengths, -1);  // -1 marks a slot with no string, as opposed to an empty string.
  auto string = values.strings.begin();
  for (std::int64_t first = 0; const std::int64_t count : values.counts) {
    for (std::int64_t slot = first; slot < first + count; ++slot, ++string) {
      std::ranges::copy(*string, bytes + slot * longest);
      lengths[slot] = std::ssize(*string);
    }
    first += layout.slots;
  }
  return result;
}

}  // namespace

std::optional<Shape> fitted(Shape wanted, std::int64_t count) {
  const auto* const unknown = std::ranges::find(wanted, -1);
  if (std::ranges::count(wanted, -1) > 1) return std::nullopt;
  if (const std::int64_t others = -wanted.elements(); unknown != wanted.end())
    wanted[static_cast<int>(unknown - wanted.begin())] = others == 0 ? 0 : count / others;
  return wanted.elements() == count ? std::optional(wanted) : std::nullopt;
}

Arranged arrange(const FeatureValues& values, const Shape* wanted) {
  const FeatureLayout layout = layout_for(values, wanted);
  if (values.dtype == float32) return arrange_numbers(values.floats, values, layout);
  if (values.dtype == int64) return arrange_numbers(values.integers, values, layout);
  return arrange_strings(values, layout);
}

}  // namespace tare::data
