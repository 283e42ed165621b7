// Draws a plan as an SVG chart of the live memory at each kernel, stacked by kind.
#include <tare/nn/plan.h>

#include <algorithm>
#include <array>
#include <bit>
#include <numeric>

#include "base/fail.h"
#include "text/printable.h"

namespace tare::nn {
namespace {

using memory::Kind;

struct Band {
  const char *name, *colour;
};
/// From the bottom up. The colours are Okabe and Ito's, which colour-blind readers can tell apart.
constexpr std::array bands = {Band{"weights", "#0072b2"},   Band{"optimizer", "#56b4e9"},
                              Band{"input", "#999999"},     Band{"activations", "#e69f00"},
                              Band{"gradients", "#009e73"}, Band{"workspace", "#cc79a7"}};
/// The upper edge of each band.
using Column = std::array<double, bands.size()>;

constexpr double left = 80, right = 780, top = 60, bottom = 310;
constexpr std::size_t most_columns = 700;

/// Escapes text for XML, which cannot hold control characters or invalid UTF-8.
std::string escaped(std::string_view words) {
  std::string safe;
  for (const char c : data::printable(words, SIZE_MAX))
    safe += c == '<' ? "&lt;" : c == '>' ? "&gt;" : c == '&' ? "&amp;" : std::string(1, c);
  return safe;
}

std::string label(double x, double y, std::string_view anchor, std::string_view words) {
  return text("<text x='{:.0f}' y='{:.0f}' text-anchor='{}'>{}</text>\n", x, y, anchor, escaped(words));
}

std::string rule(double y, std::string_view style) {
  return text("<path d='M{} {:.1f}H{}' {}/>\n", left, y, right, style);
}

/// Returns the chart's columns. A column that covers several kernels shows the one with the most memory.
std::vector<Column> columns_of(const StepPlan& step) {
  const auto in_arena = [](const StepPlan::Moment& m) {
    return m.input + m.activations + m.gradients + m.workspace;
  };
  const Bytes weights = step.bytes(Kind::parameter), state = step.bytes(Kind::optimizer_state);
  const Bytes fullest = in_arena(std::ranges::max(step.timeline, {}, in_arena));
  const Bytes batch = step.peak_bytes - step.bytes(Kind::arena) - fullest - weights - state;

  std::vector<Column> columns(std::min(step.timeline.size(), most_columns));
  for (std::size_t i = 0; i < step.timeline.size(); ++i) {
    const StepPlan::Moment& m = step.timeline[i];
    Column column;
    std::ranges::transform(
        std::array{weights, state, batch + m.input, m.activations, m.gradients, m.workspace}, column.begin(),
        [](Bytes bytes) { return static_cast<double>(bytes.count()); });
    std::partial_sum(column.begin(), column.end(), column.begin());
    Column& shown = columns[i * columns.size() / step.timeline.size()];
    if (column.back() > shown.back()) shown = column;
  }
  return columns;
}

}  // namespace

std::string Plan::svg() const {
  if (devices.empty() || devices[0].training.timeline.empty())
    fail<ValueError>("svg: the plan is empty; get one from Trainer::plan()");
  const DevicePlan& own = devices[0];
  const StepPlan& step = own.training;
  const std::vector<Column> columns = columns_of(step);
  const auto peak = static_cast<double>(step.peak_bytes.count());
  const auto room = static_cast<double>((own.limit - own.other_bytes).count());
  const bool shows_limit = room < 2 * peak;
  const double highest = 1.05 * std::max(peak, shows_limit ? room : 0);
  const auto x_of = [&](std::size_t column) {
    return left + (right - left) * static_cast<double>(column) / static_cast<double>(columns.size());
  };
  const auto y_of = [&](double bytes) { return bottom - (bottom - top) * bytes / highest; };

  std::string chart =
      "<svg xmlns='http://www.w3.org/2000/svg' viewBox='0 0 800 370' font-family='sans-serif' "
      "font-size='13'>\n"
      "<rect width='800' height='370' fill='white'/>\n";
  chart +=
      label(left, 22, "start",
            text("Training on {}, batch {}: peak {} at {}{}", own.device, with_commas(step.batch_size),
                 step.peak_bytes, step.peak_op, step.peak_layer.empty() ? "" : " in " + step.peak_layer));
  if (const std::string done = to_string(step.fitting); !done.empty())
    chart += label(left, 40, "start", "With " + done);

  const std::size_t tick = std::bit_ceil(static_cast<std::size_t>(highest / 6) + 1);
  for (std::size_t bytes = 0; static_cast<double>(bytes) <= highest; bytes += tick) {
    const double y = y_of(static_cast<double>(bytes));
    chart += rule(y, "stroke='#ddd'") + label(left - 6, y + 4, "end", to_string(Bytes(bytes)));
  }
  // Each band is painted over the ones above it.
  for (std::size_t band = bands.size(); band-- > 0;) {
    chart += text("<path fill='{}' d='M{} {}", bands[band].colour, left, bottom);
    for (std::size_t i = 0; i < columns.size(); ++i) {
      const bool goes_on = i + 1 < columns.size() && columns[i + 1][band] == columns[i][band];
      if (!goes_on) chart += text("V{:.1f}H{:.1f}", y_of(columns[i][band]), x_of(i + 1));
    }
    const double x = left + 115 * static_cast<double>(band);
    chart += text("V{}Z'/>\n<rect x='{}' y='346' width='12' height='12' fill='{}'/>\n", bottom, x,
                  bands[band].colour);
    chart += label(x + 17, 357, "start", bands[band].name);
  }
  if (shows_limit)
    chart += rule(y_of(room), "stroke='#d55e00' stroke-dasharray='6 4'") +
             label(right, y_of(room) - 5, "end", "limit");
  chart += label((left + right) / 2, bottom + 20, "middle",
                 text("{} kernels, in order", with_commas(std::ssize(step.timeline))));
  return chart + "</svg>\n";
}

}  // namespace tare::nn
