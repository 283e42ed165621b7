// Attention on the CPU for one block of queries of one head. As in FlashAttention, the keys are processed a
// block at a time.
//
// Scores are stored transposed, with a row for each key and a SIMD lane for each query. That makes the keys
// and values left operands of the products, which need no packing, and a query's maximum and sum stay in one
// lane.
#pragma once

#include <limits>

#include "attention/op.h"
#include "matmul/panels.h"
#include "simd/math.h"

namespace tare::HWY_NAMESPACE {

template <class T>
class AttentionBlock {
  using Op = DotProductAttention;
  using Pack = HWY_NAMESPACE::Pack<T>;
  static constexpr T hidden = -std::numeric_limits<T>::infinity();

 public:
  static constexpr std::int64_t most_queries = 64, most_keys = 128;

  /// Returns the workspace that one thread needs, in elements of T.
  static std::int64_t workspace_size(const AttentionProblem& p) {
    return most_queries * (5 * most_keys + 5 * padded<T>(std::max(p.features, p.value_features)));
  }

  AttentionBlock(const AttentionProblem& problem, const Launch& launch, const Draw& draw, T* workspace,
                 std::int64_t sample, std::int64_t head, std::int64_t first)
      : p_(problem), launch_(launch), draw_(draw), sample_(sample), head_(head), first_(first) {
    const auto length = [&](bool is_given, Op::Input input, std::int64_t all) {
      return is_given ? std::clamp<std::int64_t>(launch.in<std::int64_t>(input)[sample], 0, all) : all;
    };
    rows_ = std::min(most_queries, p_.targets - first);
    count_ = std::clamp<std::int64_t>(length(p_.has_query_lengths, Op::query_lengths, p_.targets) - first, 0,
                                      rows_);
    lanes_ = padded<T>(count_);
    keys_end_ = count_ == 0 ? 0 : length(p_.has_key_lengths, Op::key_lengths, p_.sources);
    if (p_.is_causal) keys_end_ = std::min(keys_end_, first + count_);
    const std::int64_t key_head = head / (p_.heads / p_.key_heads);
    keys_ = of_head(launch.in<T>(Op::key), p_.sources, p_.key_heads, key_head, p_.features);
    values_ = of_head(launch.in<T>(Op::value), p_.sources, p_.key_heads, key_head, p_.value_features);
    for (T** tile : {&scores_, &offsets_, &kept_, &spare_, &gradients_})
      *tile = std::exchange(workspace, workspace + most_queries * most_keys);
    const std::int64_t widest = padded<T>(std::max(p_.features, p_.value_features));
    for (T** tile : {&queries_transposed_, &sums_transposed_, &queries_, &dy_transposed_, &dy_})
      *tile = std::exchange(workspace, workspace + most_queries * widest);
    arrange(own(launch.in<T>(Op::query), p_.features).transposed(), p_.features, count_, queries_transposed_,
            most_queries);
    for (std::int64_t i = 0; i < p_.features; ++i)
      multiply_by(static_cast<T>(p_.scale), queries_transposed_ + i * most_queries, lanes_);
  }

  void forward() {
    alignas(64) T largest[most_queries], total[most_queries] = {};
    std::ranges::fill(largest, hidden);
    std::fill_n(sums_transposed_, p_.value_features * most_queries, T{});
    for_each_key_block([&](std::int64_t key, std::int64_t keys) {
      for (std::int64_t lane = 0; lane < lanes_; lane += Pack::size)
        weigh_forward(lane, keys, largest + lane, total + lane);
      panels_of(scores_, keys)
          .multiply(values_.from(key, 0).transposed(), p_.value_features, {sums_transposed_, most_queries},
                    true, after(keys_, key + keys, p_.features));
    });
    T* statistics = launch_.out<T>(1) + statistics_offset();
    for (std::int64_t i = 0; i < rows_; ++i) {
      const bool attends = i < count_ && total[i] != 0;
      statistics[2 * i] = attends ? largest[i] : 0;
      statistics[2 * i + 1] = total[i] = attends ? 1 / total[i] : 0;
    }
    put_sums(own(launch_.out<T>(0), p_.value_features), p_.value_features, total);
  }

  /// Writes the gradient of the block's queries, and adds to the gradients of the head's keys, values and
  /// bias.
  void backward() {
    const std::int64_t width = p_.value_features;
    const auto y = own(launch_.in<T>(Op::output), width), dy = own(launch_.in<T>(Op::output_gradient), width);
    alignas(64) T largest[most_queries] = {}, share[most_queries] = {}, mean[most_queries] = {};
    for (std::int64_t i = 0; i < count_; ++i) {
      const T* statistics = launch_.in<T>(Op::statistics) + statistics_offset() + 2 * i;
      Pack dot = 0;
      for (std::int64_t j = 0; j < width; j += Pack::size)
        dot.add_product(Pack::load(y.at(i, j), width - j), Pack::load(dy.at(i, j), width - j));
      std::tie(largest[i], share[i], mean[i]) = std::tuple(statistics[0], statistics[1], dot.sum());
    }
    arrange(dy.transposed(), width, count_, dy_transposed_, most_queries);
    arrange(dy, count_, width, dy_, padded<T>(width));
    arrange(own(launch_.in<T>(Op::query), p_.features), count_, p_.features, queries_,
            padded<T>(p_.features));
    multiply_by(static_cast<T>(p_.scale), queries_, count_ * padded<T>(p_.features));
    std::fill_n(sums_transposed_, p_.features * most_queries, T{});
    const auto dkeys = of_head(launch_.out<T>(1), p_.sources, p_.heads, head_, p_.features);
    const auto dvalues = of_head(launch_.out<T>(2), p_.sources, p_.heads, head_, width);

    for_each_key_block([&](std::int64_t key, std::int64_t keys) {
      panels_of(dy_transposed_, width)
          .multiply(values_.from(key, 0), keys, {gradients_, most_queries}, false,
                    after(dvalues, key, width));
      for (std::int64_t lane = 0; lane < lanes_; lane += Pack::size)
        weigh_backward(lane, keys, Pack::load(largest + lane), Pack::load(share + lane),
                       Pack::load(mean + lane));
      if (p_.bias_gradient.is_given) add_bias_gradient(key, keys);
      Panels<T>::in_place(dy_, count_, width, padded<T>(width))
          .multiply({scores_, most_queries}, keys, dvalues.from(key, 0), true,
                    after(dkeys, key, p_.features));
      Panels<T>::in_place(queries_, count_, p_.features, padded<T>(p_.features))
          .multiply({gradients_, most_queries}, keys, dkeys.from(key, 0), true);
      panels_of(gradients_, keys)
          .multiply(keys_.from(key, 0).transposed(), p_.features, {sums_transposed_, most_queries}, true,
                    after(keys_, key + keys, p_.features));
    });
    std::ranges::fill(share, static_cast<T>(p_.scale));
    put_sums(own(launch_.out<T>(0), p_.features), p_.features, share);
  }

 private:
  /// Returns one head of this sample, from a tensor of [batch, length, heads, width].
  template <class U>
  Matrix<U> of_head(U* data, std::int64_t length, std::int64_t heads, std::int64_t head,
                    std::int64_t width) const {
    return {data + (sample_ * length * heads + head) * width, heads * width};
  }
  /// Returns this block's rows of a tensor that is laid out like the queries.
  template <class U>
  Matrix<U> own(U* data, std::int64_t width) const {
    return of_head(data, p_.targets, p_.heads, head_, width).from(first_, 0);
  }
  std::int64_t statistics_offset() const { return 2 * ((sample_ * p_.heads + head_) * p_.targets + first_); }
  Panels<T> panels_of(const T* tile, std::int64_t depth) const {
    return Panels<T>::in_place(tile, depth, lanes_, most_queries);
  }
  template <class U>
  Ahead after(Matrix<U> rows, std::int64_t key, std::int64_t width) const {
    return key < keys_end_ ? rows.from(key, 0).ahead(std::min(most_keys, keys_end_ - key), width) : Ahead();
  }
  static void multiply_by(T factor, T* values, std::int64_t count) {
    for (std::int64_t i = 0; i < count; ++i) values[i] *= factor;
  }

  /// Computes the scores of each block of keys and calls `use(first key, number of keys)`. Fully masked
  /// blocks are skipped.
  template <class Use>
  void for_each_key_block(Use use) {
    const bool has_offsets = p_.bias.is_given || p_.mask.is_given;
    for (std::int64_t key = 0; key < keys_end_; key += most_keys) {
      const std::int64_t keys = std::min(most_keys, keys_end_ - key);
      if (has_offsets && !find_offsets(key, keys)) continue;
      if (p_.drops()) draw_kept(key, keys);
      panels_of(queries_transposed_, p_.features)
          .multiply(keys_.from(key, 0), keys, {scores_, most_queries}, false,
                    after(values_, key, p_.value_features));
      for (std::int64_t at = 0; has_offsets && at < keys * most_queries; at += Pack::size) {
        const Pack offset = Pack::load(offsets_ + at);
        choose(offset == hidden, offset, Pack::load(scores_ + at) + offset).store(scores_ + at);
      }
      for (std::int64_t k = std::max<std::int64_t>(first_ - key, 0); p_.is_causal && k < keys; ++k)
        std::fill_n(scores_ + k * most_queries, key + k - first_, hidden);
      use(key, keys);
    }
  }

  /// Fills `offsets_` with the bias, or with `hidden` where the mask is false. Returns false if every score
  /// is hidden.
  bool find_offsets(std::int64_t key, std::int64_t keys) {
    int shown = 0;
    for (std::int64_t i = 0; i < count_; ++i) {
      T* row = spare_ + i * most_keys;
      if (p_.bias.is_given) {
        const T* bias = launch_.in<T>(Op::bias) + p_.bias.offset(sample_, head_, first_ + i, key);
        p_.bias.source == 0 ? std::fill_n(row, keys, *bias) : std::copy_n(bias, keys, row);
      } else {
        std::fill_n(row, keys, T{});
      }
      if (p_.mask.is_given) {
        const auto* mask =
            launch_.in<std::uint8_t>(Op::mask) + p_.mask.offset(sample_, head_, first_ + i, key);
        for (std::int64_t k = 0, step = p_.mask.source; k < keys; ++k)
          row[k] = mask[k * step] != 0 ? row[k] : hidden;
      }
      for (std::int64_t k = 0; k < keys; ++k) shown |= row[k] != hidden ? 1 : 0;
    }
    if (shown != 0) transpose_spare(keys, offsets_);
    return shown != 0;
  }

  /// Fills `kept_` with the factor by which dropout multiplies each weight.
  void draw_kept(std::int64_t key, std::int64_t keys) {
    constexpr std::int64_t per_block = Dropout::per_block;
    const std::uint64_t stream = draw_.current_stream();
    const auto factor = static_cast<T>(p_.kept_scale);
    for (std::int64_t i = 0; i < count_; ++i) {
      const std::int64_t first = draw_.first + p_.weight_number(sample_, head_, first_ + i, key);
      const std::int64_t skipped = first % per_block, blocks = ceil_div(skipped + keys, per_block);
      std::uint32_t words[most_keys + per_block];
      for (std::int64_t b = 0; b < blocks; ++b) {
        const RandomBlock block = philox(draw_.seed, stream, first / per_block + b);
        for (int w = 0; w < per_block; ++w) words[b * per_block + w] = block.word[w];
      }
      for (std::int64_t k = 0; k < keys; ++k)
        spare_[i * most_keys + k] = words[skipped + k] >= p_.drop_below ? factor : 0;
    }
    transpose_spare(keys, kept_);
  }

  void transpose_spare(std::int64_t keys, T* tile) const {
    arrange(Matrix<const T>{spare_, 1, most_keys}, keys, count_, tile, most_queries);
  }

  /// Replaces the scores by exp(score - largest score so far), and rescales the sums from earlier keys to
  /// match (online softmax).
  [[gnu::flatten]] void weigh_forward(std::int64_t lane, std::int64_t keys, T* largest, T* total) const {
    T* const scores = scores_ + lane;
    const T* const kept = p_.drops() ? kept_ + lane : nullptr;
    const Pack before = Pack::load(largest);
    Pack best = before;
    for (std::int64_t at = 0; at < keys * most_queries; at += most_queries) {
      const Pack score = Pack::load(scores + at);
      best = hn::Max(score.lanes, best.lanes);
    }
    const Pack base = choose(best == hidden, Pack(0), best), shrink = exp_of_negative(before - base);
    Pack sum = 0;
    for (std::int64_t at = 0; at < keys * most_queries; at += most_queries) {
      const Pack weight = exp_of_negative(Pack::load(scores + at) - base);
      sum = sum + weight;
      (kept != nullptr ? weight * Pack::load(kept + at) : weight).store(scores + at);
    }
    best.store(largest);
    (Pack::load(total) * shrink + sum).store(total);
    for (T *sums = sums_transposed_ + lane, *end = sums + p_.value_features * most_queries; sums < end;
         sums += most_queries)
      (Pack::load(sums) * shrink).store(sums);
  }

  /// Replaces the scores by the weights, and the gradients of the weights by the gradients of the scores.
  /// `mean` is the weighted mean of the weights' gradients.
  [[gnu::flatten]] void weigh_backward(std::int64_t lane, std::int64_t keys, Pack largest, Pack share,
                                       Pack mean) const {
    T *const scores = scores_ + lane, *const gradients = gradients_ + lane;
    const T* const kept = p_.drops() ? kept_ + lane : nullptr;
    for (std::int64_t at = 0; at < keys * most_queries; at += most_queries) {
      const Pack weight = exp_of_negative(Pack::load(scores + at) - largest) * share;
      const Pack factor = kept != nullptr ? Pack::load(kept + at) : 1;
      (weight * (Pack::load(gradients + at) * factor - mean)).store(gradients + at);
      (weight * factor).store(scores + at);
    }
  }

  void add_bias_gradient(std::int64_t key, std::int64_t keys) const {
    arrange(Matrix<const T>{gradients_, 1, most_queries}, count_, keys, spare_, most_keys);
    for (std::int64_t i = 0; i < count_; ++i) {
      T* row = launch_.out<T>(3) + p_.bias_gradient.offset(sample_, head_, first_ + i, key);
      for (std::int64_t k = 0; k < keys; ++k) row[k] += spare_[i * most_keys + k];
    }
  }

  /// Writes each query's sums, multiplied by that query's factor. Padded queries get 0.
  void put_sums(Matrix<T> out, std::int64_t width, const T* factors) const {
    const std::int64_t stride = padded<T>(width);
    arrange(Matrix<const T>{sums_transposed_, 1, most_queries}, count_, width, queries_, stride);
    for (std::int64_t i = 0; i < rows_; ++i) {
      for (std::int64_t j = 0; j < width; j += Pack::size)
        (i < count_ ? Pack::load(queries_ + i * stride + j) * factors[i] : 0).store(out.at(i, j), width - j);
    }
  }

  const AttentionProblem& p_;
  const Launch& launch_;
  Draw draw_;
  std::int64_t sample_, head_, first_;
  std::int64_t rows_;   // The number of queries in the block.
  std::int64_t count_;  // The number of queries that are not padding.
  std::int64_t lanes_;  // `count_` rounded up to whole packs.
  std::int64_t keys_end_;
  Matrix<const T> keys_ = {}, values_ = {};
  // These tiles are [keys, queries], except `spare_`, which is [queries, keys].
  T *scores_ = nullptr, *offsets_ = nullptr, *kept_ = nullptr, *spare_ = nullptr, *gradients_ = nullptr;
  // The transposed tiles are [features, queries], and the others are [queries, features].
  T *queries_transposed_ = nullptr, *sums_transposed_ = nullptr, *queries_ = nullptr,
    *dy_transposed_ = nullptr, *dy_ = nullptr;
};

}  // namespace tare::HWY_NAMESPACE
