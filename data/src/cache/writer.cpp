// Serialises samples in the cache format.

#include "base/fail.h"
#include "cache/format.h"
#include "files/checksum.h"
#include "files/host_tensor.h"
#include "pipeline/assembly.h"

namespace tare::data {

CacheWriter::CacheWriter(Output output) : output_(std::move(output)) {
  append(std::as_bytes(std::span(cache_magic)));
  append(cache_version);
}

void CacheWriter::append(std::span<const std::byte> bytes) {
  pending_.insert(pending_.end(), bytes.begin(), bytes.end());
  pending_.resize(round_up(pending_.size(), 8));
}

void CacheWriter::append(std::uint64_t number) { append(std::as_bytes(std::span(&number, 1))); }

void CacheWriter::append(std::string_view text) {
  append(text.size());
  append(std::as_bytes(std::span(text)));
}

void CacheWriter::add(const Element& sample) {
  if (!first_) first_ = sample;
  const Batch& first = first_->batch;
  if (sample.batch.inputs.empty()) fail<ValueError>("cache: {} has no inputs", sample.origin);
  if (!is_alike(first, sample.batch, [](const Tensor& a, const Tensor& b) { return a.rank() == b.rank(); })) {
    fail<ShapeError>("cache: {} has {}, but {} has {}; only the sizes of their axes may differ",
                     sample.origin, sample.batch, first_->origin, first);
  }
  const std::uint64_t start = written_ + pending_.size();
  bool is_as_first = true;
  for (const auto part : parts) {
    for (std::size_t place = 0; const auto& [name, model] : first.*part) {
      const Tensor x = field_near(sample.batch.*part, place++, name).to(Device::cpu()).contiguous();
      is_as_first &= x.shape() == model.shape();
      for (const std::int64_t extent : x.shape()) append(extent);
      append(memory_of(x));
    }
  }
  if (samples_ == 0) first_bytes_ = written_ + pending_.size() - start;
  if (!is_as_first || !offsets_.empty()) {
    while (offsets_.size() < samples_)
      offsets_.push_back(start - (samples_ - offsets_.size()) * first_bytes_);
    offsets_.push_back(start);
  }
  ++samples_;
  if (Bytes(pending_.size()) < 1_MiB) return;
  output_(pending_);
  checksum_ = crc32_of(pending_, checksum_);
  written_ += pending_.size();
  pending_.clear();
}

void CacheWriter::finish(const Recipe& recipe) {
  append(std::as_bytes(std::span(offsets_)));
  const std::size_t start = pending_.size();
  append(samples_);
  append(offsets_.size());
  for (const auto part : parts) {
    const Fields fields = first_ ? first_->batch.*part : Fields();
    append(fields.size());
    for (const auto& [name, x] : fields) {
      append(name);
      append(to_string(x.dtype()));
      append(x.rank());
    }
  }
  append(recipe.key);
  append(recipe.stages.size());
  for (const std::string& stage : recipe.stages) append(stage);
  append(recipe.files.size());
  for (const SourceStamp& file : recipe.files) {
    append(file.path);
    append(file.bytes);
    append(file.modified);
  }
  append(crc32_of(std::span(pending_).first(start), checksum_));
  const std::size_t length = pending_.size() - start;
  append(crc32_of(std::span(pending_).subspan(start)));
  append(length);
  output_(pending_);
}

}  // namespace tare::data
