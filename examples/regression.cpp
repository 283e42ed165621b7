// Trains a network to predict one column of a CSV file from the others. It compares the test error with a
// baseline that always predicts the mean.
#include <fmt/core.h>
#include <tare/tare.h>

#include <cmath>
#include <iostream>
#include <sstream>

#include "cli/command_line.h"
#include "cli/json_line.h"

using namespace tare;

namespace {

struct Options {
  std::vector<std::string> files;
  std::string target, drop, categorical, missing, encoding;
  std::string header = "auto", decimal = "auto", totals = "refuse";
  std::optional<std::int64_t> skip_lines, epochs, batch, seed;
  bool json = false;
};

std::vector<std::string> split_at_commas(const std::string& list) {
  std::vector<std::string> items;
  std::istringstream stream(list);
  for (std::string item; std::getline(stream, item, ',');) items.push_back(item);
  return items;
}

data::CsvOptions csv_options(const Options& options) {
  data::CsvOptions csv{.targets = {options.target},
                       .drop = split_at_commas(options.drop),
                       .packed = true,
                       .dtype = float64,  // Rows become float32 once they are standardised.
                       .numeric = {options.target},
                       .categorical = split_at_commas(options.categorical),
                       .missing = data::Missing::nan,
                       .skip_lines = options.skip_lines,
                       .encoding = options.encoding};
  for (const std::string& value : split_at_commas(options.missing)) csv.missing_values.push_back(value);
  if (options.header != "auto") csv.header = options.header == "yes";
  if (options.decimal != "auto") csv.decimal = options.decimal[0];
  if (options.totals != "refuse") csv.skip_totals = options.totals == "skip";
  return csv;
}

/// Reads the rows that have a target, with categories one-hot encoded. Free-text columns, such as names, are
/// dropped.
data::Dataset read_rows(const Options& options, std::ostream& report) {
  data::CsvOptions csv = csv_options(options);
  const data::Table table = data::describe_csv(options.files, csv);
  std::vector<const data::Column*> dropped;
  for (const std::string& name : csv.drop) dropped.push_back(&table[name]);
  for (const data::Column& column : table.columns) {
    if (std::ranges::count(dropped, &column) > 0) continue;
    const bool is_text = column.kind == data::ColumnKind::text;
    if (is_text) csv.drop.push_back(column.name);
    report << fmt::format("{:<24} {:<12} {} missing{}\n", column.name, to_string(column.kind), column.missing,
                          is_text ? ", left out" : "");
  }
  if (csv.drop.size() + 1 == table.columns.size()) throw ValueError("no column is left to predict from");

  csv.like = table;
  csv.decimal = table.decimal;
  const auto has_target = [](const data::Sample& row) {
    return !std::isnan(Tensor(row.targets).item<double>());
  };
  return data::csv(options.files, csv).filter(has_target).cache();
}

int train(const Options& options) {
  if (options.files.empty() || options.target.empty())
    throw ValueError("give a CSV file and --target COLUMN");
  std::ostream& report = options.json ? std::cerr : std::cout;
  const auto [train, test] = read_rows(options, report).split(0.2);
  if (train.size() == 0 || test.size() == 0)
    throw ValueError("too few rows have a target to hold out 20% for testing");
  report << fmt::format("{} training and {} test rows\n", train.size(), test.size()) << std::flush;

  // The statistics come from the training rows only. A missing number is replaced by its column's mean.
  const data::Standardizer inputs(train, {.fill_nan = true}), targets(train, {.field = "targets"});
  const auto standardized = [&](const data::Sample& row) {
    return data::Sample{inputs(row.inputs).to(float32), targets(row.targets).to(float32)};
  };

  set_seed(options.seed.value_or(0));
  const nn::Sequential model{nn::Dense(64, {.activation = nn::relu}), nn::Dropout(0.1),
                             nn::Dense(64, {.activation = nn::relu}), nn::Dense(1)};
  const nn::Trainer trainer(model, nn::Adam(), nn::mse);
  trainer.fit(train.map(standardized).cache().shuffle().batch(options.batch.value_or(32)),
              {.epochs = options.epochs.value_or(30)});

  const data::Batch held_out = *test.batch(test.size()).begin();
  const auto error_of = [&](const Tensor& guess) {
    return sqrt(mean(square(guess - Tensor(held_out.targets)))).item<double>();
  };
  const Tensor predicted = trainer.predict(inputs(held_out.inputs).to(float32));
  const double error = error_of(targets.restore(predicted.to(float64))), baseline = error_of(targets.mean());
  report << fmt::format(
      "Root mean squared error on the test rows: {:.4g}; predicting the mean gives {:.4g}\n", error,
      baseline);
  if (options.json) {
    cli::print_json({{"rmse", error},
                     {"baseline_rmse", baseline},
                     {"train_rows", train.size()},
                     {"test_rows", test.size()},
                     {"features", inputs.mean().elements()}});
  }
  return 0;
}

}  // namespace

int main(int argc, char** argv) {
  Options options;
  cli::CommandLine line("regression", "Predicts a numeric column of a table from the others.");
  line.positional("FILE", options.files, {}, "CSV or TSV files with the same columns");
  line.option("--target", options.target, "COLUMN",
              "The column to predict: its name, or its number if there is no header");
  line.option("--drop", options.drop, "A,B", "Columns to leave out");
  line.option("--categorical", options.categorical, "A,B",
              "Columns of categories, even if they look like numbers or text");
  line.option("--missing-values", options.missing, "A,B",
              "Strings that mean a missing value, in addition to the usual ones such as NA");
  line.choice("--header", options.header, {"auto", "yes", "no"}, "Whether the first row names the columns");
  line.choice("--decimal", options.decimal, {"auto", ".", ","}, "The decimal mark");
  line.choice("--totals", options.totals, {"refuse", "skip", "keep"}, "What to do with a row of totals");
  line.option("--skip-lines", options.skip_lines, 0,
              "Lines to skip above the table (default: detect title lines)");
  line.encoding_option(options.encoding);
  line.option("--epochs", options.epochs, 1, "Passes over the training rows (default: 30)");
  line.option("--batch", options.batch, 1, "Rows in a batch (default: 32)");
  line.option("--seed", options.seed, 0, "Seeds the weights, shuffling and dropout (default: 0)");
  line.runtime_options();
  line.flag("--json", options.json, "Print the results as one line of JSON; other output goes to stderr");
  return line.run(argc, argv, [&] { return train(options); });
}
