// Each call of fit() first rewrites the whole History, so the file matches it even after a kill or when
// columns are added.
#include <tare/nn/callbacks.h>

#include <cctype>

#include "base/fail.h"
#include "files/files.h"
#include "logs/csv.h"

namespace tare::nn {
namespace {

struct Table {
  std::string row(const History& history, std::size_t epoch, char separator) const {
    std::vector<Hyperparameter> cells{epoch + 1};
    const Scores& scores = history.epochs[epoch];
    for (const std::string& name : columns)
      cells.push_back(scores.contains(name) ? Hyperparameter(scores[name]) : "");
    return csv_row(cells, separator);
  }

  std::vector<std::string> columns;
  std::optional<GrowingFile> file;
};

void rewrite(Fit& fit, const std::string& path, char separator) {
  Table& table = fit.local<Table>();
  table.columns = score_names(fit.history().epochs);
  std::vector<Hyperparameter> names{"epoch"};
  names.insert(names.end(), table.columns.begin(), table.columns.end());
  const std::string header = csv_row(names, separator);

  const auto kept = static_cast<std::size_t>(fit.notes().numbers["kept_bytes"]);
  std::string content = kept > 0 && std::filesystem::exists(path) ? read_file(path).substr(0, kept) : "";
  if (!content.empty() && !content.ends_with('\n')) content += '\n';
  if (!content.starts_with(header)) content += header;
  for (std::size_t epoch = 0; epoch < fit.history().epochs.size(); ++epoch)
    content += table.row(fit.history(), epoch, separator);
  replace_file(path, content);
  table.file.emplace(path);
}

}  // namespace

CSVLogger::CSVLogger(const std::string& path, const CSVLoggerOptions& options) : Callback{"CSVLogger"} {
  const char separator = options.separator;
  if (std::isalnum(static_cast<unsigned char>(separator)) != 0 ||
      std::string_view("\"'.+-\r\n").find(separator) != std::string_view::npos) {
    fail<ValueError>(
        "CSVLogger: got a separator that can also occur in numbers or quoted text; try ',', ';' or a tab");
  }
  on_fit_begin = [=](Fit& fit) {
    if (!fit.is_chief()) return;
    const std::filesystem::path file = path;
    if (file.has_parent_path()) make_folder(file.parent_path());
    const GrowingFile is_writable(path);  // Fails now rather than after an epoch.
    if (std::exchange(fit.notes().texts["path"], path) != path)
      fit.notes().numbers["kept_bytes"] =
          options.append ? static_cast<double>(std::filesystem::file_size(file)) : 0;
  };
  on_epoch_end = [=](Fit& fit) {
    if (!fit.is_chief()) return;
    const Table& table = fit.local<Table>();
    const auto is_known = [&](const auto& entry) {
      return std::ranges::count(table.columns, entry.first) > 0;
    };
    if (table.file && std::ranges::all_of(fit.scores().entries, is_known)) {
      table.file->write(table.row(fit.history(), fit.epochs() - 1, separator));
    } else {
      rewrite(fit, path, separator);
    }
  };
}

}  // namespace tare::nn
