// read_runs(): collecting the runs under a folder, and printing them as a table.
#include <cmath>
#include <filesystem>
#include <ostream>
#include <set>

#include "base/fail.h"
#include "base/log.h"
#include "logs/csv.h"
#include "logs/run_file.h"
#include "scoring/monitor.h"
#include "text/printable.h"

namespace tare::nn {
namespace {

namespace fs = std::filesystem;
using Row = std::vector<Hyperparameter>;

std::vector<RunRecord> records_in(const std::string& folder) {
  std::vector<RunRecord> records;
  std::error_code error;
  for (fs::recursive_directory_iterator next(folder, fs::directory_options::skip_permission_denied, error),
       end;
       next != end; next.increment(error)) {
    if (next->path().filename() != run_file_name) continue;
    try {
      records.push_back(read_run(next->path().parent_path()));
      records.back().name = next->path().lexically_relative(folder).parent_path();
      if (records.back().name.empty()) records.back().name = ".";
    } catch (const FileError& unreadable) {
      write_log(LogLevel::warning, unreadable.what());
    }
  }
  if (error) fail<FileError>("{}: cannot read the folder: {}", folder, error.message());
  std::ranges::sort(records, {}, &RunRecord::name);
  return records;
}

std::vector<std::string> score_names(const Runs& runs) {
  std::vector<Scores> all;
  for (const RunRecord& run : runs.records) all.push_back(run.last);
  return score_names(all);
}

Hyperparameter setting_of(const RunRecord& run, const std::string& name) {
  return run.hyperparameters.contains(name) ? run.hyperparameters.at(name) : "";
}

/// Returns the hyperparameters' names. "model" comes last, because its values are long.
std::vector<std::string> setting_names(const Runs& runs, bool only_differing) {
  std::set<std::string> names;
  for (const RunRecord& run : runs.records) {
    for (const auto& [name, value] : run.hyperparameters) {
      const auto differs = [&, &own = value, &key = name](const RunRecord& other) {
        return setting_of(other, key) != own;
      };
      if (!only_differing || std::ranges::any_of(runs.records, differs)) names.insert(name);
    }
  }
  std::vector list(names.begin(), names.end());
  std::ranges::stable_partition(list, [](const std::string& name) { return name != "model"; });
  return list;
}

/// Returns the table's rows, starting with the column titles.
std::vector<Row> rows_of(const Runs& runs, bool only_differing) {
  const std::vector<std::string> scores = score_names(runs), settings = setting_names(runs, only_differing);
  std::vector<Row> rows{{"run", "status", "epochs", "steps", "seconds", "best " + runs.sorted_by}};
  for (const auto* names : {&scores, &settings}) rows[0].insert(rows[0].end(), names->begin(), names->end());
  for (const RunRecord& run : runs.records) {
    Row row{run.name,  run.status,  run.epochs,
            run.steps, run.seconds, std::isnan(runs.best(run)) ? Hyperparameter("") : runs.best(run)};
    for (const std::string& name : scores)
      row.push_back(run.last.contains(name) ? Hyperparameter(run.last[name]) : "");
    for (const std::string& name : settings) row.push_back(setting_of(run, name));
    rows.push_back(std::move(row));
  }
  return rows;
}

std::string for_terminal(const Hyperparameter& cell) {
  const auto* number = std::get_if<double>(&cell.value);
  return number != nullptr && *number != std::floor(*number) ? text("{:.4g}", *number)
                                                             : data::printable(to_string(cell));
}

}  // namespace

double Runs::best(const RunRecord& run) const {
  const Scores& extremes = mode == Better::max ? run.highest : run.lowest;
  return extremes.contains(sorted_by) ? extremes[sorted_by] : NAN;
}

std::string Runs::csv() const {
  std::string lines;
  for (const Row& row : rows_of(*this, false)) lines += csv_row(row);
  return lines;
}

std::string to_string(const Runs& runs) {
  const std::vector<Row> rows = rows_of(runs, true);
  std::vector<std::size_t> widths(rows[0].size());
  for (const Row& row : rows) {
    for (std::size_t i = 0; i < row.size(); ++i) widths[i] = std::max(widths[i], for_terminal(row[i]).size());
  }
  std::string lines;
  for (const Row& row : rows) {
    for (std::size_t i = 0; i < row.size(); ++i) lines += text("{:{}}", for_terminal(row[i]), widths[i] + 2);
    lines.erase(lines.find_last_not_of(' ') + 1) += '\n';
  }
  for (const RunRecord& run : runs.records) {
    if (!run.error.empty())
      lines += text("{}: {}\n", data::printable(run.name),
                    data::printable(run.error.substr(0, run.error.find('\n')), 300));
  }
  return lines;
}

std::ostream& operator<<(std::ostream& out, const Runs& runs) { return out << to_string(runs); }

Runs read_runs(const std::string& folder, const ReadRunsOptions& options) {
  Runs runs{records_in(folder), options.sort_by};
  const std::vector<std::string> names = score_names(runs);
  if (runs.sorted_by.empty())
    runs.sorted_by = std::ranges::count(names, "val_loss") > 0 ? "val_loss" : "loss";
  if (!options.sort_by.empty() && !names.empty() && std::ranges::count(names, options.sort_by) == 0) {
    std::string known;
    for (const std::string& name : names)
      known += text("{}{}", known.empty() ? "" : ", ", data::printable(name));
    fail<ValueError>("no run in {} has a score named '{}', only: {}", folder, options.sort_by, known);
  }
  runs.mode = direction_of("runs", runs.sorted_by, options.mode);
  std::ranges::stable_sort(runs.records, {}, [&](const RunRecord& run) {
    const double best = runs.best(run);
    return std::isnan(best) ? INFINITY : runs.mode == Better::max ? -best : best;
  });
  return runs;
}

}  // namespace tare::nn
