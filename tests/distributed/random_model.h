// Small models that a seed composes from the public ops. Their extents often coincide, so that nothing can be
// told from a shape. The generator knows what each axis stands for, and so which models may be split or
// padded.
#pragma once

#include <random>

#include "support/models.h"

namespace tare::test {

class RandomModel : public nn::Module {
 public:
  /// It takes float64 [batch, time, features], with sequences of at least `least_length`, and gives [batch,
  /// 1].
  RandomModel(std::uint64_t seed, std::int64_t features);

  Tensor forward(const Tensor& x) const override;

  static constexpr std::int64_t least_length = 3;

  std::string description;
  bool mixes_samples = false;  ///< A sample's result depends on others, or on their number.
  bool counts_steps = false;   ///< It reads the extent of time, which includes the padding.
  bool is_random = false;
  bool may_be_refused = false;  ///< For a padded batch, since no result would be right.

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
