// Data sets that read TFRecord files.
#include <tare/data/tfrecord.h>

#include "base/fail.h"
#include "files/host_tensor.h"
#include "formats/tfrecord/decoder.h"
#include "formats/tfrecord/frames.h"
#include "pipeline/records.h"

namespace tare::data {
namespace {

struct RawDecoder {
  static Sample decode(std::span<const std::byte> record) {
    const Tensor bytes = host_tensor({std::ssize(record)}, uint8);
    std::ranges::copy(record, memory_of(bytes).begin());
    return {bytes};
  }
};

template <class Decoder>
class TfRecordReader final : public RecordReader {
 public:
  TfRecordReader(const std::string& path, Decoder decoder) : frames_(path), decoder_(std::move(decoder)) {}

  std::optional<Sample> next() override {
    const auto record = frames_.next();
    if (!record) return std::nullopt;
    try {
      return decoder_.decode(*record);
    } catch (const ValueError& error) {
      frames_.refuse(error.what());
    }
  }

  std::int64_t place() const override { return frames_.place(); }

 private:
  FrameReader frames_;
  Decoder decoder_;
};

template <class Decoder>
Dataset source_of(const Files& files, const std::string& description, const Decoder& decoder) {
  const auto open = [decoder](const std::string& path) {
    return std::make_unique<TfRecordReader<Decoder>>(path, decoder);
  };
  return record_source(files, {description, "record", open});
}

std::string description_of(const ExampleOptions& options) {
  std::string all = "tfrecords";
  for (const auto* names : {&options.inputs, &options.targets, &options.weights}) {
    all += " /";
    for (const std::string& name : *names) all += text(" '{}'", name);
  }
  for (const auto& [name, shape] : options.shapes) all += text(", '{}' is {}", name, shape);
  for (const auto& [name, x] : options.defaults) {
    all += text(", '{}' defaults to {} {} ", name, x.dtype(), x.shape());
    for (const std::uint8_t byte : memory_of<std::uint8_t>(x)) all += text("{:02x}", byte);
  }
  return all;
}

}  // namespace

Dataset tfrecords(const Files& files, const ExampleOptions& options) {
  const ExampleOptions ready = prepared(options);
  return source_of(files, description_of(ready), ExampleDecoder(ready));
}

Dataset raw_tfrecords(const Files& files) { return source_of(files, "raw_tfrecords", RawDecoder()); }

}  // namespace tare::data
