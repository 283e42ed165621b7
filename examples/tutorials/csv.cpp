// Learns to predict one column of a CSV file from the others. docs/tutorials/csv.md explains each step.
#include <tare/tare.h>

#include <iostream>

using namespace tare;

int main(int argc, char** argv) try {
  if (argc != 4) throw ValueError("usage: csv TRAINING.csv TARGET_COLUMN NEW.csv");
  const std::string file = argv[1], target = argv[2], new_file = argv[3];

  data::CsvOptions options{.targets = {target},
                           .packed = true,
                           .dtype = float64,
                           .categorical = {target},
                           .missing = data::Missing::nan};
  const data::Table table = data::describe_csv(file, options);
  for (const data::Column& column : table.columns) {
    std::cout << column.name << ": " << to_string(column.kind) << ", " << column.missing << " missing\n";
    if (column.kind == data::ColumnKind::text) options.drop.push_back(column.name);
  }
  options.like = table;
  const data::Vocabulary classes = table[target].categories;

  const auto has_label = [](const data::Sample& row) {
    return Tensor(row.targets).item<std::int64_t>() >= 0;
  };
  const data::Dataset rows = data::csv(file, options).filter(has_label).cache();
  const auto [train, validation] = rows.split(0.2, {.stratify = true});

  const data::Standardizer standardize(train, {.fill_nan = true});
  const auto prepare = [&](const data::Sample& row) {
    return data::Sample{standardize(row.inputs).to(float32), row.targets};
  };

  set_seed(0);
  const nn::Sequential model{nn::Dense(32, {.activation = nn::relu}), nn::Dropout(0.1),
                             nn::Dense(classes.size())};
  const nn::Trainer trainer(model, nn::Adam({.learning_rate = 0.01}), nn::cross_entropy,
                            {.metrics = {nn::accuracy}});
  trainer.fit(train.map(prepare).shuffle().batch(32),
              {.epochs = 100,
               .validation_data = validation.map(prepare),
               .callbacks = {nn::EarlyStopping({.patience = 5, .restore_best_weights = true})}});
  std::cout << "Validation: " << trainer.evaluate(validation.map(prepare)) << '\n';

  options.targets = options.categorical = {};
  std::erase_if(options.like->columns, [&](const auto& column) { return column.name == table[target].name; });
  const Tensor logits = trainer.predict(data::csv(new_file, options).map(prepare));
  for (const std::int64_t best : argmax(logits, -1).to_vector<std::int64_t>())
    std::cout << "Prediction: " << classes.words()[best] << '\n';
} catch (const Error& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
