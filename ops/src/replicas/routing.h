// The kernels that turn a replica's ids into requests for each part of a sharded table. A key is a row's
// index when all parts are concatenated, and the key `map.parts * map.part_rows()` means no row.
#pragma once

#include "common/checks.h"
#include "table/row_map.h"
#include "tasks/per_task.h"

namespace tare {

/// The base of the routing kernels. All their operands are int64.
struct RoutingStep : TaskStep {
  void describe(Attributes& list) const { list.add("rows", map.rows).add("parts", map.parts); }

  RowMap map;
  std::int64_t count;
};

/// (ids) -> keys
struct RowKeys : RoutingStep {
  static constexpr const char *name = "embedding", *checks = "id";
  std::int64_t tasks() const { return count; }
  Specs infer(const Specs& /*inputs*/) const { return {TensorSpec::dense({count}, int64)}; }

  template <class Team>
  TARE_PORTABLE void operator()(std::int64_t i, const TaskOperands& x, const Team& team) const {
    const std::int64_t id = x.in<std::int64_t>(0)[i];
    const bool is_row = id >= 0 && id < map.rows;
    if (!is_row) team.report(id, map.rows);
    x.out<std::int64_t>(0)[i] =
        is_row ? map.owner(id) * map.part_rows() + map.place(id) : map.parts * map.part_rows();
  }
};

/// (sorted keys, running count of distinct keys) -> the number of distinct keys before each part, followed by
/// their total
struct PartStarts : RoutingStep {
  static constexpr const char* name = "part_starts";
  std::int64_t tasks() const { return map.parts + 1; }
  Specs infer(const Specs& /*inputs*/) const { return {TensorSpec::dense({tasks()}, int64)}; }

  template <class Team>
  TARE_PORTABLE void operator()(std::int64_t part, const TaskOperands& x, const Team& /*team*/) const {
    std::int64_t below = 0;
    for (std::int64_t above = count; below < above;) {
      const std::int64_t middle = (below + above) / 2;
      if (x.in<std::int64_t>(0)[middle] < part * map.part_rows()) {
        below = middle + 1;
      } else {
        above = middle;
      }
    }
    x.out<std::int64_t>(0)[part] = below > 0 ? x.in<std::int64_t>(1)[below - 1] : 0;
  }
};

/// (sorted keys, running count of distinct keys, sort order, part starts, requests) -> (requests, slots).
/// Writes each distinct row's index within its part into the [parts, capacity] requests, in place. An id's
/// slot is the position of its request, or -1.
struct RowRequests : RoutingStep {
  static constexpr const char *name = "request_rows", *checks = "the count of distinct ids for one replica,";
  std::int64_t tasks() const { return count; }
  Specs infer(const Specs& inputs) const { return {inputs[4], TensorSpec::dense({count}, int64)}; }

  template <class Team>
  TARE_PORTABLE void operator()(std::int64_t i, const TaskOperands& x, const Team& team) const {
    const std::int64_t key = x.in<std::int64_t>(0)[i], part = key / map.part_rows();
    const std::int64_t number = x.in<std::int64_t>(1)[i] - 1 - x.in<std::int64_t>(3)[part];
    const bool is_row = part < map.parts;
    if (is_row && number >= capacity) team.report(number + 1, capacity + 1);
    const std::int64_t slot = is_row && number < capacity ? part * capacity + number : -1;
    x.out<std::int64_t>(1)[x.in<std::int64_t>(2)[i]] = slot;
    if (slot >= 0 && (i == 0 || x.in<std::int64_t>(0)[i - 1] != key))
      x.out<std::int64_t>(0)[slot] = key % map.part_rows();
  }

  std::int64_t capacity;
};

}  // namespace tare
