#include "distributed/random_model.h"

#include <algorithm>

namespace tare::test {

RandomModel::RandomModel(std::uint64_t seed, std::int64_t features) : bits_(seed) {
  then_layer("dense", nn::Dense(features, {.bias_initializer = nn::normal(0, 1), .dtype = float64}));
  for (int steps = 2 + below(5); steps > 0; --steps) {
    // The batch axis is chosen less often, because otherwise few models could be split.
    int axis = below(rank());
    if (roles_[axis] == Role::batch && below(3) > 0) axis = below(rank());
    const int kind = below(8);
    kind < 3   ? add_step_along(axis)
    : kind < 5 ? add_reduction(axis)
    : kind < 7 ? add_other_step()
               : add_layer();
  }
  const auto batch = static_cast<int>(std::ranges::find(roles_, Role::batch) - roles_.begin());
  then("pool", [batch](const Tensor& x) {
    Tensor y = tanh(swapaxes(x, 0, batch));
    while (y.rank() > 1) y = mean(y, 1);
    return expand_dims(y, 1);
  });
}

Tensor RandomModel::forward(const Tensor& x) const {
  Tensor y = x;
  for (const auto& step : steps_) y = step(y);
  return y;
}

void RandomModel::then(const std::string& name, std::function<Tensor(const Tensor&)> function) {
  description += name + "; ";
  steps_.push_back(std::move(function));
}

template <class Layer>
void RandomModel::then_layer(const std::string& name, const Layer& layer) {
  then(name, add(name + std::to_string(steps_.size()), layer));
}

void RandomModel::add_step_along(int axis) {
  const Role role = roles_[axis];
  const bool may_shorten = role == Role::time && length_ > 1;
  const auto along = [&](const std::string& name, Tensor (*function)(const Tensor&, int)) {
    then(name + " along " + std::to_string(axis), [=](const Tensor& x) { return function(x, axis); });
  };
  mixes_samples |= role == Role::batch;
  may_be_refused |= role == Role::batch;
  switch (below(role == Role::batch ? 6 : 13)) {
    case 0: return along("softmax", [](const Tensor& x, int a) { return softmax(x, a); });
    case 1: return along("cumsum", [](const Tensor& x, int a) { return cumsum(x, a); });
    case 2: return along("mixup", [](const Tensor& x, int a) { return 0.7 * x + 0.3 * flip(x, a); });
    case 3: return along("sort", [](const Tensor& x, int a) { return x * sort(x, a); });
    case 4: return along("last", [](const Tensor& x, int a) { return x * expand_dims(select(x, a, -1), a); });
    case 5:
      counts_steps |= role == Role::time;
      return along("by extent", [](const Tensor& x, int a) { return x / x.shape()[a]; });
    case 6: return along("repeat", [](const Tensor& x, int a) { return repeat(x, 2, a); });
    case 7:
      return along("pad", [](const Tensor& x, int a) {
        std::vector<Margin> margins(x.rank());
        margins[a] = {1, 2};
        return pad(x, margins, 0.5);
      });
    case 8:
      length_ = role == Role::time ? std::min<std::int64_t>(length_, 2) : length_;
      return along("last two", [](const Tensor& x, int a) { return slice(x, a, {.start = -2}); });
    case 9:
      if (!may_shorten) return along("log_softmax", [](const Tensor& x, int a) { return log_softmax(x, a); });
      --length_;
      return along("differences", [](const Tensor& x, int a) {
        return slice(x, a, {.stop = -1}) - slice(x, a, {.start = 1});
      });
    case 10:
      length_ = role == Role::time ? (length_ + 1) / 2 : length_;
      return along("every other", [](const Tensor& x, int a) { return slice(x, a, {.step = 2}); });
    case 11:
      length_ = role == Role::time ? 1 : length_;
      return along("top", [](const Tensor& x, int a) { return topk(x, 1, a).values; });
    default:
      may_be_refused |= role == Role::time;
      return along("concat", [](const Tensor& x, int a) { return concat({x, -x}, a); });
  }
}

void RandomModel::add_reduction(int axis) {
  using Reduce = Tensor (*)(const Tensor&, int, bool);
  const std::pair<std::string, Reduce> all[] = {
      {"sum", [](const Tensor& x, int a, bool keep) { return sum(x, a, {.keepdims = keep}); }},
      {"mean", [](const Tensor& x, int a, bool keep) { return mean(x, a, {.keepdims = keep}); }},
      {"max", [](const Tensor& x, int a, bool keep) { return max(x, a, {.keepdims = keep}); }},
      {"min", [](const Tensor& x, int a, bool keep) { return min(x, a, {.keepdims = keep}); }},
      {"prod", [](const Tensor& x, int a, bool keep) { return prod(tanh(x), a, {.keepdims = keep}); }},
      {"var", [](const Tensor& x, int a, bool keep) { return var(x, a, {.keepdims = keep, .ddof = 0.5}); }},
      {"norm", [](const Tensor& x, int a, bool keep) { return norm(x, a, {.keepdims = keep}); }},
      {"logsumexp", [](const Tensor& x, int a, bool keep) { return logsumexp(x, a, {.keepdims = keep}); }}};
  const auto& [name, reduce] = all[below(std::size(all))];
  const bool drops = roles_[axis] != Role::batch && rank() > 2 && below(3) == 0;
  mixes_samples |= roles_[axis] == Role::batch;
  then(name + (drops ? " out of " : " of ") + std::to_string(axis), [=, reduce = reduce](const Tensor& x) {
    return drops ? reduce(x, axis, false) : x + 0.5 * reduce(x, axis, true);
  });
  if (drops) roles_.erase(roles_.begin() + axis);
}

void RandomModel::add_other_step() {
  const int a = below(rank()), b = below(rank());
  switch (below(8)) {
    case 0:
    case 1:
      std::swap(roles_[a], roles_[b]);
      return then("swap " + std::to_string(a) + " and " + std::to_string(b),
                  [=](const Tensor& x) { return swapaxes(x, a, b); });
    case 2:
      return then("merge " + std::to_string(a) + " with the next", [=](const Tensor& x) {
        Shape merged = x.shape();
        if (a + 1 == x.rank()) return x;
        merged[a] *= merged[a + 1];
        merged.erase(a + 1);
        return reshape(sin(reshape(x, merged)), x.shape());
      });
    case 3: is_random = true; return then("dropout", [](const Tensor& x) { return dropout(x, 0.25); });
    case 4:
      is_random = true;
      return then("noise", [](const Tensor& x) { return x + random_normal(x.shape(), like(x)); });
    case 5: return then("full", [](const Tensor& x) { return x * full(x.shape(), 0.5, like(x)) + 1; });
    case 6:
      if (roles_.back() == Role::feature) {
        const nn::Parameter gain =
            add_parameter("gain" + std::to_string(steps_.size()), nn::normal(1, 0.5), {float64});
        is_random = true;
        return then("noisy gain", [gain](const Tensor& x) {
          const Tensor weight = gain({x.shape()[-1]});
          return x * (weight + 0.1 * random_normal(weight.shape(), like(x)));
        });
      }
      [[fallthrough]];
    default:
      mixes_samples |= roles_[rank() - 1] == Role::batch || roles_[rank() - 2] == Role::batch;
      may_be_refused |= roles_[rank() - 1] == Role::batch || roles_[rank() - 2] == Role::batch;
      return then("attend",
                  [](const Tensor& x) { return matmul(softmax(matmul(x, swapaxes(x, -1, -2))), x); });
  }
}

void RandomModel::add_layer() {
  if (roles_.back() != Role::feature) return add_other_step();
  const bool is_sequence = roles_ == std::vector{Role::batch, Role::time, Role::feature};
  const std::int64_t units = 2 + 2 * below(2);
  switch (below(is_sequence ? 5 : 2)) {
    case 0: return then_layer("dense", nn::Dense(units, {.activation = nn::tanh, .dtype = float64}));
    case 1: return then_layer("norm", nn::LayerNorm({.dtype = float64}));
    case 2: return then_layer("conv", nn::Conv1D(units, 3, {.padding = Padding::same, .dtype = float64}));
    case 3:
      return then_layer("gru",
                        nn::GRU(units, {.bidirectional = true, .return_sequences = true, .dtype = float64}));
    default: return then_layer("attention", nn::MultiHeadAttention(2, 2, {.dtype = float64}));
  }
}

}  // namespace tare::test
