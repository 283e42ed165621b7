#include "pipeline/row_copies.h"

#include <cstring>

#include "host/parallel.h"
#include "tensor/impl.h"

namespace tare::data {
namespace {

/// Describes each row of a strided tensor as contiguous runs of equal length.
class RowCopier {
 public:
  explicit RowCopier(const Tensor& x) : data_(TensorImpl::of(x).data()) {
    const TensorSpec& spec = spec_of(x);
    const auto width = static_cast<std::int64_t>(size_of(spec.dtype));
    stride_ = spec.strides[0] * width;
    run_ = width;
    int axis = spec.shape.rank() - 1;
    for (; axis > 0 && (spec.strides[axis] * width == run_ || spec.shape[axis] == 1); --axis)
      run_ *= spec.shape[axis];
    for (; axis > 0; --axis) {
      if (starts_.empty()) starts_.push_back(0);
      const std::size_t inner = starts_.size();
      for (std::int64_t i = 1; i < spec.shape[axis]; ++i) {
        for (std::size_t k = 0; k < inner; ++k)
          starts_.push_back(starts_[k] + i * spec.strides[axis] * width);
      }
    }
  }

  bool are_contiguous() const { return starts_.empty(); }
  std::int64_t bytes() const { return run_ * std::max<std::int64_t>(std::ssize(starts_), 1); }
  const std::byte* start(std::int64_t position) const { return data_ + position * stride_; }

  void copy(std::int64_t position, std::byte* to) const {
    if (are_contiguous()) std::memcpy(to, start(position), run_);
    for (const std::int64_t offset : starts_)
      std::memcpy(std::exchange(to, to + run_), start(position) + offset, run_);
  }

 private:
  const std::byte* data_;
  std::int64_t stride_, run_;
  std::vector<std::int64_t> starts_;
};

}  // namespace

void copy_row(const Tensor& source, std::int64_t position, const Tensor& target) {
  if (source.elements() > 0) RowCopier(source).copy(position, TensorImpl::of(target).data());
}

void RowCopies::add(const Tensor& source, std::span<const Pick> picks, const Tensor& target) {
  if (source.elements() == 0) return;
  const RowCopier rows(source);
  std::byte* batch = TensorImpl::of(target).data();
  if (!rows.are_contiguous()) {
    for (const Pick& pick : picks) rows.copy(pick.position, batch + pick.row * rows.bytes());
    return;
  }
  sources_.push_back(source);
  for (const Pick& pick : picks)
    copies_.push_back({batch + pick.row * rows.bytes(), rows.start(pick.position), rows.bytes()});
  bytes_ += std::ssize(picks) * rows.bytes();
}

void RowCopies::run() {
  constexpr std::int64_t line = 64, bytes_asked = 512, copies_ahead = 12;
  const std::int64_t count = std::ssize(copies_);
  parallel_for(count, bytes_ / 32 / std::max<std::int64_t>(count, 1),
               [&](std::int64_t first, std::int64_t last) {
                 for (std::int64_t i = first, asked = first; i < last; ++i) {
                   for (; asked < std::min(i + copies_ahead, last); ++asked) {
                     const Copy& later = copies_[asked];
                     for (std::int64_t at = 0; at < std::min(later.bytes, bytes_asked); at += line)
                       __builtin_prefetch(later.from + at);
                     __builtin_prefetch(later.from + later.bytes - 1);
                   }
                   std::memcpy(copies_[i].to, copies_[i].from, copies_[i].bytes);
                 }
               });
  *this = {};
}

}  // namespace tare::data
