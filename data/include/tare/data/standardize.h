// Scales features to a mean of 0 and a standard deviation of 1, using statistics of the training data.
//
//   data::Standardizer scale(train);
//   Tensor x = scale(sample.inputs);
//   Tensor price = data::Standardizer(train, {.field = "targets"}).restore(prediction);
#pragma once

#include <tare/data/dataset.h>

namespace tare::data {

/// Options for Standardizer.
struct StandardizerOptions {
  /// The field to measure: its name, or "inputs" or "targets" if that part has a single tensor.
  std::string field = "inputs";
  /// Compute separate statistics for each entry of the last axis. If false, all values share one mean and one
  /// deviation.
  bool per_feature = true;
  bool fill_nan = false;  ///< Replace NaN with 0, the standardised mean. If false, NaN stays NaN.
};

/// Holds the mean and standard deviation of one field, and applies them to tensors.
class TARE_API Standardizer {
 public:
  /// Reads `data` once to compute the statistics, ignoring NaN and padding. A feature that has no other
  /// values gets a mean of 0.
  explicit Standardizer(const Dataset& data, const StandardizerOptions& options = {});
  /// Creates a Standardizer from the saved results of mean() and deviation().
  Standardizer(const Tensor& mean, const Tensor& deviation, const StandardizerOptions& options = {});

  /// Returns `(x - mean) / deviation` for a sample or a batch on any device. Integers become float32. A
  /// constant feature, whose deviation is 0, only has its mean subtracted.
  Tensor operator()(const Tensor& x) const;
  /// Converts standardised values back to the original units.
  Tensor restore(const Tensor& x) const;

  /// Returns the mean, as float64 on the host.
  const Tensor& mean() const { return mean_; }
  /// Returns the population standard deviation (NumPy's default), as float64 on the host.
  const Tensor& deviation() const { return deviation_; }

 private:
  void set(const Tensor& mean, const Tensor& deviation);

  Tensor mean_, deviation_, divisor_;
  bool fill_nan_;
};

}  // namespace tare::data
