// Computes and applies the statistics of a Standardizer.
#include <tare/data/standardize.h>
#include <tare/ops/math.h>
#include <tare/ops/sequence.h>

#include <cmath>

#include "files/host_tensor.h"
#include "statistics/field.h"

namespace tare::data {
namespace {

/// Welford's algorithm. It stays accurate when the mean is large, and a constant gets a deviation of exactly
/// 0.
struct Moments {
  void add(double x) {
    count += 1;
    const double step = x - mean;
    mean += step / count;
    squares += step * (x - mean);
  }
  double deviation() const { return count > 0 ? std::sqrt(squares / count) : 0; }

  double count = 0, mean = 0, squares = 0;
};

Tensor figures(const Shape& shape, const std::vector<double>& values) {
  Tensor result = host_tensor(shape, float64);
  std::ranges::copy(values, memory_of<double>(result).begin());
  return result;
}

/// Checks the last axis explicitly, because broadcasting would silently accept a size of 1.
void require_features(const Tensor& x, const Shape& features) {
  if (features.rank() == 1 && (x.rank() == 0 || x.shape()[x.rank() - 1] != features[0])) {
    fail<ShapeError>("Standardizer: got {}, expected {} features along the last axis", x.shape(),
                     features[0]);
  }
}

/// Converts `wide` to the type of `x` (or float32 for integers), and zeroes the padding again.
Tensor in_form_of(const Tensor& x, const Tensor& wide) {
  const Tensor y = wide.to(is_floating(x.dtype()) ? x.dtype() : float32);
  return x.lengths().defined() ? with_lengths(y, x.lengths()) : y;
}

}  // namespace

Standardizer::Standardizer(const Dataset& data, const StandardizerOptions& options)
    : fill_nan_(options.fill_nan) {
  Shape features;
  std::vector<Moments> moments;
  std::vector<double> values;
  std::int64_t samples = 0;
  for (const Sample& sample : data.is_batched() ? data.unbatch() : data) {
    const Tensor x = field_of(sample, options.field, "Standardizer");
    if (samples++ == 0) {
      if (options.per_feature && x.rank() > 0) features.push_back(x.shape()[x.rank() - 1]);
      moments.resize(features.elements());
    }
    require_features(x, features);
    values.resize(x.elements());
    x.copy_to(std::span(values));
    for (std::size_t i = 0, feature = 0; i < values.size(); ++i) {
      if (std::isinf(values[i])) {
        fail<ValueError>("Standardizer: feature {} of sample {} is infinite, so it has no mean", feature,
                         samples - 1);
      }
      if (!std::isnan(values[i])) moments[feature].add(values[i]);
      if (++feature == moments.size()) feature = 0;
    }
  }
  if (samples == 0) fail<ValueError>("Standardizer: got an empty data set, expected samples");

  std::vector<double> means, deviations;
  for (const Moments& feature : moments) {
    means.push_back(feature.mean);
    deviations.push_back(feature.deviation());
  }
  set(figures(features, means), figures(features, deviations));
}

Standardizer::Standardizer(const Tensor& mean, const Tensor& deviation, const StandardizerOptions& options)
    : fill_nan_(options.fill_nan) {
  if (mean.shape() != deviation.shape() || mean.rank() > 1) {
    fail<ShapeError>(
        "Standardizer: got a mean of {} and a deviation of {}, expected two scalars or two vectors of the "
        "same length",
        mean.shape(), deviation.shape());
  }
  set(figures(mean.shape(), mean.to_vector<double>()), figures(mean.shape(), deviation.to_vector<double>()));
}

void Standardizer::set(const Tensor& mean, const Tensor& deviation) {
  std::vector<double> divisors = deviation.to_vector<double>();
  for (double& divisor : divisors) {
    if (!std::isfinite(divisor) || divisor < 0) {
      fail<ValueError>("Standardizer: got the deviation {}, expected a finite number that is at least 0",
                       divisor);
    }
    if (divisor == 0) divisor = 1;
  }
  mean_ = mean;
  deviation_ = deviation;
  divisor_ = figures(mean.shape(), divisors);
}

Tensor Standardizer::operator()(const Tensor& x) const {
  require_features(x, mean_.shape());
  const Tensor y = (x.to(float64) - mean_.to(x.device())) / divisor_.to(x.device());
  return in_form_of(x, fill_nan_ ? where(isnan(y), 0, y) : y);
}

Tensor Standardizer::restore(const Tensor& x) const {
  require_features(x, mean_.shape());
  return in_form_of(x, x.to(float64) * divisor_.to(x.device()) + mean_.to(x.device()));
}

}  // namespace tare::data
