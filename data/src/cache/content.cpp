// Parses and validates the bytes of a cache.

#include <cstring>

#include "base/fail.h"
#include "cache/format.h"
#include "files/checksum.h"
#include "tensor/impl.h"

namespace tare::data {
namespace {

constexpr std::size_t word = 8, header_bytes = 2 * word, trailer_bytes = 2 * word;

void require(bool is_sound) {
  if (!is_sound) fail<FileError>("it is damaged or incomplete");
}

struct WordReader {
  std::span<const std::byte> take(std::uint64_t bytes) {
    require(bytes <= rest.size() && round_up(bytes, word) <= rest.size());
    return std::exchange(rest, rest.subspan(round_up(bytes, word))).first(bytes);
  }
  std::uint64_t number() {
    std::uint64_t value = 0;
    std::memcpy(&value, take(word).data(), word);
    return value;
  }
  std::string text() {
    const std::span bytes = take(number());
    return {reinterpret_cast<const char*>(bytes.data()), bytes.size()};
  }

  std::span<const std::byte> rest;
};

DType dtype_named(const std::string& name) {
  constexpr std::array all = {float32, float64, bfloat16, float16, int32, int64, uint8, boolean};
  const auto* found = std::ranges::find(all, name, [](DType dtype) { return to_string(dtype); });
  require(found != all.end());
  return *found;
}

}  // namespace

CacheContent::CacheContent(std::shared_ptr<std::byte> memory, std::size_t bytes)
    : memory_(std::move(memory)) {
  const std::span<const std::byte> all(memory_.get(), bytes);
  require(bytes >= header_bytes + trailer_bytes && bytes % word == 0);
  const std::uint64_t version = WordReader{all.subspan(word)}.number();
  if (version < 1 || version > cache_version)
    fail<FileError>("it has format version {}, and this library writes {}", version, cache_version);

  WordReader tail{all.last(trailer_bytes)};
  const std::uint64_t checksum = tail.number(), length = tail.number();
  require(length <= bytes - header_bytes - trailer_bytes && length % word == 0);
  end_ = bytes - trailer_bytes - length;
  const std::span description = all.subspan(end_, length);
  require(length > 0 && crc32_of(description) == checksum);
  if (version > 1) {
    checked_bytes_ = end_;
    checksum_ = WordReader{description.last(word)}.number();
  }
  read_description(description);
}

void CacheContent::verify(const SourceFile& file) const {
  require(crc32_of(file, 0, checked_bytes_) == checksum_);
}

void CacheContent::read_description(std::span<const std::byte> description) {
  WordReader in{description};
  const std::uint64_t samples = in.number(), offsets = in.number();
  for (std::size_t part = 0; part < parts.size(); ++part) {
    for (std::uint64_t left = in.number(); left > 0; --left) {
      std::string name = in.text();
      const DType dtype = dtype_named(in.text());
      const std::uint64_t rank = in.number();
      require(rank <= Shape::max_rank);
      fields_.push_back({part, std::move(name), dtype, static_cast<int>(rank)});
    }
  }
  recipe_.key = in.text();
  for (std::uint64_t left = in.number(); left > 0; --left) recipe_.stages.push_back(in.text());
  for (std::uint64_t left = in.number(); left > 0; --left)
    recipe_.files.push_back({in.text(), in.number(), in.number()});

  require(samples <= (end_ - header_bytes) / word && (offsets == 0 || offsets == samples));
  samples_ = static_cast<std::int64_t>(samples);
  end_ -= offsets * word;
  if (offsets > 0 || samples == 0) return;
  std::size_t after = header_bytes;
  const Sample first = record_at(after);
  const std::size_t stride = after - header_bytes;
  require(stride > 0 && (end_ - header_bytes) / stride == samples && (end_ - header_bytes) % stride == 0);
  rows_ = map(first, [&](const Tensor& x) {
    TensorSpec spec = spec_of(x);
    spec.shape.insert(0, samples_);
    spec.strides.insert(0, static_cast<std::int64_t>(stride / size_of(spec.dtype)));
    return borrow(memory_, end_, spec);
  });
}

Sample CacheContent::record_at(std::size_t& offset) const {
  require(offset <= end_ && offset % word == 0);
  WordReader in{std::span(memory_.get(), end_).subspan(offset)};
  Sample record;
  for (const CacheField& field : fields_) {
    Shape shape;
    double bound = 1;  // The element count, treating 0 as 1 so that an empty axis cannot hide huge ones.
    for (int axis = 0; axis < field.rank; ++axis) {
      const std::uint64_t extent = in.number();
      bound *= static_cast<double>(std::max<std::uint64_t>(extent, 1));
      require(bound < 0x1p56);
      shape.push_back(static_cast<std::int64_t>(extent));
    }
    TensorSpec spec = TensorSpec::dense(shape, field.dtype);
    spec.offset =
        (in.take(spec.bytes()).data() - memory_.get()) / static_cast<std::int64_t>(size_of(spec.dtype));
    (record.*parts[field.part]).set(field.name, borrow(memory_, end_, spec));
  }
  offset = end_ - in.rest.size();
  return record;
}

Sample CacheContent::sample(std::int64_t position) const {
  std::size_t offset = WordReader{{memory_.get() + end_ + position * word, word}}.number();
  return map(record_at(offset), [](const Tensor& x) {
    return Tensor::from_memory(TensorImpl::of(x).data(), x.shape(), x.dtype());
  });
}

}  // namespace tare::data
