#include "pipeline/shuffle_buffer.h"

#include <cstring>
#include <deque>
#include <unordered_set>

#include "base/fail.h"
#include "files/host_tensor.h"
#include "pipeline/workers.h"

namespace tare::data {
namespace {

/// An element in the shuffle buffer. Each tensor has about a kilobyte of overhead, so a table row of 50
/// fields would need 50 kB. A small element is therefore packed into one string: each field's shape, then its
/// values.
class Waiting {
 public:
  /// `like` is the first element of the stream.
  Waiting(Element element, const Batch& like) {
    if (!can_pack(element.batch, like)) {
      size_ = compact(element);
      whole_ = std::make_shared<Element>(std::move(element));
      return;
    }
    for (const auto part : parts) {
      for (const auto& [name, x] : element.batch.*part) {
        for (const std::int64_t extent : x.shape())
          bytes_.append(reinterpret_cast<const char*>(&extent), sizeof(extent));
        const std::span values = memory_of<char>(x);
        bytes_.append(values.begin(), values.end());
      }
    }
    bytes_.shrink_to_fit();
    origin_ = std::move(element.origin);
    members_ = element.members;
    size_ = bytes_.size() + overhead;
  }

  std::size_t size() const { return size_; }

  Element take(const Batch& like) {
    if (whole_ != nullptr) return std::move(*whole_);
    const char* next = bytes_.data();
    const auto unpack = [&](const Tensor& model) {
      Shape shape = model.shape();
      for (int axis = 0; axis < shape.rank(); ++axis)
        std::memcpy(&shape[axis], std::exchange(next, next + sizeof(std::int64_t)), sizeof(std::int64_t));
      Tensor x = host_tensor(shape, model.dtype());
      const std::span values = memory_of<char>(x);
      std::copy_n(std::exchange(next, next + values.size()), values.size(), values.begin());
      return x;
    };
    return {map(like, unpack), std::move(origin_), {}, members_};
  }

 private:
  /// The bytes charged for a packed element besides its contents. This is not a sizeof, because the shuffled
  /// order depends on it.
  static constexpr std::size_t overhead = 128;

  static bool can_pack(const Batch& batch, const Batch& like) {
    const auto fits = [](const Fields::Field& field, const Fields::Field& model) {
      const Tensor& x = field.tensor;
      return field.name == model.name && x.dtype() == model.tensor.dtype() &&
             x.rank() == model.tensor.rank() && x.device().is_cpu() && x.is_contiguous() &&
             !x.lengths().defined() && Bytes(spec_of(x).bytes()) <= 16_KiB;
    };
    return std::ranges::all_of(
        parts, [&](const auto part) { return std::ranges::equal(batch.*part, like.*part, fits); });
  }

  std::string bytes_;
  Origin origin_;
  std::uint64_t members_ = 0;
  std::shared_ptr<Element> whole_;
  std::size_t size_ = 0;
};

/// Detects a stream that is sorted by class and too long for the buffer to mix.
class ClassOrder {
 public:
  /// Returns true after a long run of labels that did not occur when the buffer was first filled. That first
  /// fill must have had few classes for its size.
  bool is_sorted_after(const Batch& sample, bool has_filled) {
    const Tensor target = sample.targets.size() == 1 ? Tensor(sample.targets) : Tensor();
    if (!target.defined() || target.elements() != 1 || !target.device().is_cpu() ||
        first_.size() > most_classes)
      return false;
    const auto label = target.item<double>();
    if (!has_filled) {
      first_.insert(label);
      ++samples_;
    }
    strangers_ = first_.contains(label) ? 0 : strangers_ + 1;
    return strangers_ >= long_run && samples_ >= long_run * first_.size();
  }

 private:
  static constexpr std::size_t most_classes = 4096, long_run = 64;
  std::unordered_set<double> first_;
  std::size_t samples_ = 0, strangers_ = 0;
};

class ShuffleBuffer {
 public:
  ShuffleBuffer(Cursor source, Bytes size, Random random, Context context)
      : source_(std::move(source)), size_(size), random_(random), context_(std::move(context)) {}

  std::optional<Element> operator()() {
    while (held_.empty() || bytes_ < size_.count()) {
      std::optional<Element> element = source_();
      if (!element) break;
      // A user who sets the size presumably knows how well it mixes, so check only the default.
      if (size_ == ShuffleOptions().buffer && order_.is_sorted_after(element->batch, has_filled_)) {
        fail_as_a_whole(context_,
                        text("shuffle: at {} the stream reaches classes that did not fit in its buffer of "
                             "{}; it seems to be sorted by class, so the classes would not be mixed; cache() "
                             "it before shuffle(), give a larger `buffer`, or interleave() its files",
                             element->origin, size_));
      }
      if (!like_) like_ = element->batch;
      bytes_ += held_.emplace_back(std::move(*element), *like_).size();
    }
    if (held_.empty()) return std::nullopt;
    has_filled_ = true;
    std::swap(held_[random_.integer(0, std::ssize(held_))], held_.back());
    Waiting chosen = std::move(held_.back());
    held_.pop_back();
    bytes_ -= chosen.size();
    return chosen.take(*like_);
  }

 private:
  Cursor source_;
  Bytes size_;
  Random random_;
  Context context_;
  std::optional<Batch> like_;
  std::deque<Waiting> held_;
  std::size_t bytes_ = 0;
  ClassOrder order_;
  bool has_filled_ = false;
};

}  // namespace

Cursor through_buffer(Cursor source, Bytes size, Random random, const Context& context) {
  return ShuffleBuffer(std::move(source), size, random, context);
}

}  // namespace tare::data
