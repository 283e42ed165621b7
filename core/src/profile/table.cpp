// Formats a Profile as tables.
#include <tare/core/profiler.h>

#include <algorithm>
#include <functional>
#include <map>
#include <ostream>

#include "base/fail.h"

namespace tare {
namespace {

using Row = Profile::Row;
constexpr std::size_t most_rows = 20;

void add(Row& total, const Row& row) {
  total.calls += row.calls;
  total.seconds += row.seconds;
  total.flops += row.flops;
  total.bytes = total.bytes + row.bytes;
}

/// Groups rows by `name_of`, and puts each group's name in Row::op. Returns the slowest groups, and one row
/// for all the rest.
std::vector<Row> grouped(const std::vector<Row>& all, const std::function<std::string(const Row&)>& name_of) {
  std::map<std::string, Row> groups;
  for (const Row& row : all) add(groups.try_emplace(name_of(row), Row{name_of(row)}).first->second, row);
  std::vector<Row> rows;
  for (const auto& [name, row] : groups) rows.push_back(row);
  std::ranges::stable_sort(rows, std::greater(), &Row::seconds);
  if (rows.size() > most_rows + 1) {
    Row rest{text("({} more)", rows.size() - most_rows)};
    for (; rows.size() > most_rows; rows.pop_back()) add(rest, rows.back());
    rows.push_back(rest);
  }
  return rows;
}

std::string table(std::string_view title, const std::vector<Row>& rows, double all_seconds) {
  std::size_t width = title.size();
  for (const Row& row : rows) width = std::max(width, row.op.size());
  constexpr std::string_view pattern = "{:{}}{:>10}{:>12}{:>8}{:>10}{:>12}{:>9}\n";
  std::string lines = text(pattern, title, width, "Calls", "ms", "Share", "GFLOP/s", "Bytes", "GB/s");
  for (const Row& row : rows) {
    const auto rate = [&](double amount) {
      return amount > 0 && row.seconds > 0 ? text("{:.1f}", amount / row.seconds / 1e9) : "";
    };
    lines += text(pattern, row.op, width, with_commas(row.calls), text("{:.3f}", 1e3 * row.seconds),
                  text("{:.1f}%", 100 * row.seconds / std::max(all_seconds, 1e-12)), rate(row.flops),
                  row.bytes, rate(static_cast<double>(row.bytes.count())));
  }
  return lines;
}

}  // namespace

std::string to_string(const Profile& profile) {
  Row all;
  for (const Row& row : profile.rows) add(all, row);
  const auto op_of = [](const Row& row) { return text("{} on {}", row.op, row.device); };
  const auto layer_of = [](const Row& row) {
    return (row.layer.empty() ? "(no layer)" : row.layer) + (row.is_backward ? ", backward" : "");
  };
  return text("{} kernels took {:.3f} ms of {:.3f} ms{}\n\n{}\n{}", with_commas(all.calls), 1e3 * all.seconds,
              1e3 * profile.seconds,
              profile.dropped_events > 0
                  ? text("; the trace lacks its last {} events", with_commas(profile.dropped_events))
                  : "",
              table("Op", grouped(profile.rows, op_of), all.seconds),
              table("Layer", grouped(profile.rows, layer_of), all.seconds));
}

std::ostream& operator<<(std::ostream& out, const Profile& profile) { return out << to_string(profile); }

}  // namespace tare
