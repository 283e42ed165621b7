// A sequence of samples, and stages that rearrange it. A Dataset is a handle, and stages copy nothing.
//
//   data::Dataset train = data::from_tensors(images, labels).shuffle().batch(128);
//   for (const data::Batch& batch : train) ...   // each loop is one epoch, in a new order
//
// What a data set reads or assembles on the host is outside the memory cap.
#pragma once

#include <tare/core/fields.h>

#include <cstdint>
#include <iterator>
#include <memory>
#include <optional>

namespace tare::data {

/// Samples along the first axis, or a single sample before batch(). Each part is a tensor or named tensors;
/// targets and weights may be empty. Padded tensors keep their lengths.
struct Batch {
  Fields inputs = {};
  Fields targets = {};
  Fields weights = {};
};

struct ShuffleOptions {
  std::optional<std::uint64_t> seed = {};  ///< If absent, drawn from the stream that set_seed() restarts.
};

struct BatchOptions {
  bool drop_remainder = false;  ///< Leave out a last batch that is short.
};

class Stage;
class Pass;

class Dataset {
 public:
  /// One epoch. Reading it is what takes time: each element is made when the iterator reaches it.
  class Iterator {
   public:
    using value_type = Batch;
    using difference_type = std::int64_t;

    const Batch& operator*() const;
    const Batch* operator->() const { return &**this; }
    Iterator& operator++();
    void operator++(int) { ++*this; }
    bool operator==(std::default_sentinel_t) const;

   private:
    friend class Dataset;
    std::shared_ptr<Pass> pass_;
  };

  explicit Dataset(std::shared_ptr<Stage> stage);

  /// A full permutation, and another for each epoch.
  Dataset shuffle(const ShuffleOptions& options = {}) const;
  Dataset batch(std::int64_t size, const BatchOptions& options = {}) const;

  /// Elements in an epoch: batches if is_batched(), else samples.
  std::int64_t size() const;
  std::int64_t samples() const;
  bool is_batched() const;

  Iterator begin() const;
  std::default_sentinel_t end() const { return {}; }

 private:
  std::shared_ptr<Stage> stage_;
};

/// Sample i is entry i of each tensor. Contiguous tensors are not copied.
Dataset from_tensors(const Fields& inputs, const Fields& targets = {}, const Fields& weights = {});

}  // namespace tare::data
