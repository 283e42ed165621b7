// Scales features to mean 0 and deviation 1, with figures from the training data.
//
//   data::Standardizer scale(train);
//   Tensor x = scale(sample.inputs);
//   Tensor price = data::Standardizer(train, {.field = "targets"}).restore(prediction);
#pragma once

#include <tare/data/dataset.h>

namespace tare::data {

struct StandardizerOptions {
  std::string field = "inputs";  ///< A field's name, or "inputs" or "targets".
  bool per_feature = true;       ///< Figures for each entry of the last axis, rather than for all together.
  bool fill_nan = false;         ///< NaN becomes 0, which stands for the mean. Otherwise it stays.
};

class TARE_API Standardizer {
 public:
  /// Reads `data` once. NaN and padding are left out; a feature that has nothing else gets mean 0.
  explicit Standardizer(const Dataset& data, const StandardizerOptions& options = {});
  /// From figures that were saved.
  Standardizer(const Tensor& mean, const Tensor& deviation, const StandardizerOptions& options = {});

  /// For a sample or a batch, on any device. Integers give float32. A constant feature is only shifted.
  Tensor operator()(const Tensor& x) const;
  /// Back to the original units.
  Tensor restore(const Tensor& x) const;

  /// float64 on the host. The deviation is that of the population, as NumPy's.
  const Tensor& mean() const { return mean_; }
  const Tensor& deviation() const { return deviation_; }

 private:
  void set(const Tensor& mean, const Tensor& deviation);

  Tensor mean_, deviation_, divisor_;
  bool fill_nan_;
};

}  // namespace tare::data
