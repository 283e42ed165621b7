// The steps from a replica's ids to what it asks of each part of a sharded table. A key is a row's place
// among all parts laid end to end, and `map.parts * map.part_rows()` stands for no row.
#pragma once

#include "common/checks.h"
#include "table/row_map.h"

namespace tare {

/// An op on int64 tensors whose kernel calls `step(task, operands, report)` for each of its tasks.
template <class Step>
struct Routing : Op {
  explicit Routing(const Step& step) : step(step) {}

  std::string_view name() const override { return Step::name; }
  void attributes(Attributes& list) const override {
    list.add("rows", step.map.rows).add("parts", step.map.parts);
  }
  Traits traits() const override { return {.differentiable = false, .checks = Step::checks}; }
  Specs infer(const Specs& inputs) const override { return step.infer(inputs); }

  Step step;
};

struct RoutingOperands {
  static RoutingOperands of(const Launch& launch) {
    RoutingOperands all{};
    for (std::size_t i = 0; i < launch.inputs.size(); ++i) all.in[i] = launch.in<std::int64_t>(i);
    for (std::size_t i = 0; i < launch.outputs.size(); ++i) all.out[i] = launch.out<std::int64_t>(i);
    return all;
  }

  const std::int64_t* in[5];
  std::int64_t* out[2];
};

/// (ids) -> keys
struct RowKeys {
  static constexpr const char *name = "embedding", *checks = "id";
  std::int64_t tasks() const { return count; }
  Specs infer(const Specs& /*inputs*/) const { return {TensorSpec::dense({count}, int64)}; }

  template <class Report>
  TARE_PORTABLE void operator()(std::int64_t i, const RoutingOperands& x, const Report& report) const {
    const std::int64_t id = x.in[0][i];
    const bool is_row = id >= 0 && id < map.rows;
    if (!is_row) report(id, map.rows);
    x.out[0][i] = is_row ? map.owner(id) * map.part_rows() + map.place(id) : map.parts * map.part_rows();
  }

  RowMap map;
  std::int64_t count;
};

/// (sorted keys, distinct keys up to each) -> the distinct keys before each part, and before the end
struct PartStarts {
  static constexpr const char *name = "part_starts", *checks = "";
  std::int64_t tasks() const { return map.parts + 1; }
  Specs infer(const Specs& /*inputs*/) const { return {TensorSpec::dense({tasks()}, int64)}; }

  template <class Report>
  TARE_PORTABLE void operator()(std::int64_t part, const RoutingOperands& x, const Report& /*report*/) const {
    std::int64_t below = 0;
    for (std::int64_t above = count; below < above;) {
      const std::int64_t middle = (below + above) / 2;
      if (x.in[0][middle] < part * map.part_rows()) {
        below = middle + 1;
      } else {
        above = middle;
      }
    }
    x.out[0][part] = below > 0 ? x.in[1][below - 1] : 0;
  }

  RowMap map;
  std::int64_t count;
};

/// (sorted keys, distinct keys up to each, their order, starts, requests) -> (requests, slots). Each distinct
/// row's place goes into the [parts, capacity] requests, in place. The slot of an id is where, or -1.
struct RowRequests {
  static constexpr const char *name = "request_rows", *checks = "the count of distinct ids for one replica,";
  std::int64_t tasks() const { return count; }
  Specs infer(const Specs& inputs) const { return {inputs[4], TensorSpec::dense({count}, int64)}; }

  template <class Report>
  TARE_PORTABLE void operator()(std::int64_t i, const RoutingOperands& x, const Report& report) const {
    const std::int64_t key = x.in[0][i], part = key / map.part_rows();
    const std::int64_t number = x.in[1][i] - 1 - x.in[3][part];
    const bool is_row = part < map.parts;
    if (is_row && number >= capacity) report(number + 1, capacity + 1);
    const std::int64_t slot = is_row && number < capacity ? part * capacity + number : -1;
    x.out[1][x.in[2][i]] = slot;
    if (slot >= 0 && (i == 0 || x.in[0][i - 1] != key)) x.out[0][slot] = key % map.part_rows();
  }

  RowMap map;
  std::int64_t count, capacity;
};

}  // namespace tare
