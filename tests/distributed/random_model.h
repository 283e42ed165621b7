// Small random models, built from the public ops according to a seed. Their extents often coincide, so that
// an axis cannot be identified from a shape. The generator knows what each axis means, and therefore knows
// which models give correct results on a split or padded batch.
#pragma once

#include <random>

#include "support/models.h"

namespace tare::test {

class RandomModel : public nn::Module {
 public:
  /// The model maps float64 [batch, time, features] to [batch, 1]. Sequences must have at least
  /// `least_length` steps.
  RandomModel(std::uint64_t seed, std::int64_t features);

  Tensor forward(const Tensor& x) const override;

  static constexpr std::int64_t least_length = 3;

  std::string description;
  bool mixes_samples = false;  ///< A sample's result depends on other samples, or on their number.
  bool counts_steps = false;   ///< The model reads the length of the time axis, including padding.
  bool is_random = false;
  bool may_be_refused = false;  ///< The model may throw for a padded batch, since no result would be right.

 private:
  enum class Role : std::uint8_t { batch, time, feature };

  int below(std::size_t limit) { return static_cast<int>(bits_() % limit); }
  int rank() const { return static_cast<int>(roles_.size()); }
  void then(const std::string& name, std::function<Tensor(const Tensor&)> function);
  template <class Layer>
  void then_layer(const std::string& name, const Layer& layer);
  void add_step_along(int axis);
  void add_reduction(int axis);
  void add_other_step();
  void add_layer();

  std::mt19937_64 bits_;
  std::vector<Role> roles_{Role::batch, Role::time, Role::feature};
  std::int64_t length_ = least_length;
  std::vector<std::function<Tensor(const Tensor&)>> steps_;
};

}  // namespace tare::test
