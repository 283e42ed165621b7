// Serialises Examples, and writes TFRecord files.
#include <tare/data/tfrecord.h>

#include <protozero/pbf_writer.hpp>

#include "base/fail.h"
#include "formats/tfrecord/frames.h"
#include "formats/tfrecord/message.h"
#include "text/printable.h"

namespace tare::data {
namespace {

/// Serialises one field. protozero's nested writers are not used, because they drop empty messages, and an
/// empty list is meaningful here.
std::string field(std::uint32_t number, const std::string& bytes) {
  std::string message;
  protozero::pbf_writer(message).add_bytes(number, bytes);
  return message;
}

template <class T>
std::string feature_of(std::span<const T> values) {
  std::string list;
  protozero::pbf_writer writer(list);
  if constexpr (std::same_as<T, float>) {
    writer.add_packed_float(tag::item, values.begin(), values.end());
    return field(tag::floats, list);
  } else if constexpr (std::same_as<T, std::int64_t>) {
    writer.add_packed_int64(tag::item, values.begin(), values.end());
    return field(tag::integers, list);
  } else {
    return field(tag::strings, field(tag::item, std::string(values.begin(), values.end())));
  }
}

/// A Feature, or a FeatureList with a step for each entry along the first axis.
template <class T>
std::string value_of(const Tensor& x, bool is_list) {
  const std::vector<T> values = x.to_vector<T>();
  if (!is_list) return feature_of<T>(values);
  const std::int64_t width = x.shape().slice(1, x.rank()).elements();
  std::string steps;
  for (std::int64_t step = 0; step < x.shape()[0]; ++step)
    steps += field(tag::item, feature_of<T>(std::span(values).subspan(step * width, width)));
  return steps;
}

std::string entries_of(const Fields& fields, bool is_list) {
  std::string entries;
  for (const auto& [name, x] : fields) {
    if (name.empty()) fail<ValueError>("encode_example: got a tensor without a name, expected named fields");
    if (is_list && x.rank() == 0)
      fail<ShapeError>("encode_example: the list '{}' is a scalar, expected an axis of steps",
                       printable(name));
    const std::string value = x.dtype() == uint8       ? value_of<std::uint8_t>(x, is_list)
                              : is_floating(x.dtype()) ? value_of<float>(x, is_list)
                                                       : value_of<std::int64_t>(x, is_list);
    if (entries.size() + value.size() > longest_record)
      fail<ValueError>("encode_example: with '{}' it exceeds {} bytes", printable(name), longest_record);
    entries += field(tag::item, field(tag::name, name) + field(tag::value, value));
  }
  return entries;
}

template <class T>
std::span<const std::byte> bytes_of(const T& value) {
  return std::as_bytes(std::span(&value, 1));
}

}  // namespace

std::vector<std::byte> encode_example(const Fields& features, const Fields& lists) {
  std::string message = field(tag::features, entries_of(features, false));
  if (!lists.empty()) message += field(tag::lists, entries_of(lists, true));
  const auto bytes = std::as_bytes(std::span(message));
  return {bytes.begin(), bytes.end()};
}

/// A buffered file that may be gzipped.
class TfRecordWriter::Output {
 public:
  Output(const std::string& path, bool gzip) : file_(path), deflated_(gzip ? buffer_bytes : 0) {
    constexpr int gzip_header = 16, memory_level = 8;
    if (gzip && deflateInit2(&zlib_, Z_DEFAULT_COMPRESSION, Z_DEFLATED, MAX_WBITS + gzip_header, memory_level,
                             Z_DEFAULT_STRATEGY) != Z_OK) {
      throw std::bad_alloc();
    }
  }
  ~Output() { deflateEnd(&zlib_); }
  Output(const Output&) = delete;
  Output& operator=(const Output&) = delete;

  void write_checked(std::span<const std::byte> bytes) {
    const std::uint32_t checksum = record_checksum(bytes);
    for (const auto part : {bytes, bytes_of(checksum)})
      waiting_.insert(waiting_.end(), part.begin(), part.end());
    if (waiting_.size() >= buffer_bytes) flush(Z_NO_FLUSH);
  }

  void commit() {
    flush(Z_FINISH);
    file_.commit();
  }

  const int earlier_exceptions = std::uncaught_exceptions();

 private:
  static constexpr std::size_t buffer_bytes = 1U << 16U;

  void flush(int mode) {
    if (deflated_.empty()) {
      file_.write(waiting_);
    } else {
      zlib_.next_in = reinterpret_cast<Bytef*>(waiting_.data());
      zlib_.avail_in = waiting_.size();
      do {
        zlib_.next_out = reinterpret_cast<Bytef*>(deflated_.data());
        zlib_.avail_out = buffer_bytes;
        deflate(&zlib_, mode);
        file_.write(std::span(deflated_).first(buffer_bytes - zlib_.avail_out));
      } while (zlib_.avail_out == 0);
    }
    waiting_.clear();
  }

  ReplacementFile file_;
  std::vector<std::byte> waiting_, deflated_;
  z_stream zlib_ = {};
};

TfRecordWriter::TfRecordWriter(const std::string& path, const TfRecordWriteOptions& options)
    : output_(std::make_unique<Output>(path, options.gzip)) {}
TfRecordWriter::~TfRecordWriter() noexcept(false) {
  if (output_ != nullptr && std::uncaught_exceptions() <= output_->earlier_exceptions) close();
}

TfRecordWriter::TfRecordWriter(TfRecordWriter&& other) noexcept = default;

// NOLINTNEXTLINE(performance-noexcept-move-constructor)
TfRecordWriter& TfRecordWriter::operator=(TfRecordWriter&& other) {
  if (output_ != nullptr && this != &other) close();
  output_ = std::move(other.output_);
  return *this;
}

void TfRecordWriter::write_raw(std::span<const std::byte> record) {
  if (output_ == nullptr) fail<ValueError>("TfRecordWriter: it has been closed, or has failed");
  const std::uint64_t length = record.size();
  if (length > longest_record)
    fail<ValueError>("TfRecordWriter: got a record of {} bytes, but the limit is {}", length, longest_record);
  std::unique_ptr<Output> output = std::move(output_);  // If writing throws, the file is abandoned.
  output->write_checked(bytes_of(length));
  output->write_checked(record);
  output_ = std::move(output);
}

void TfRecordWriter::close() {
  if (output_ == nullptr) fail<ValueError>("TfRecordWriter: it has been closed, or has failed");
  std::exchange(output_, nullptr)->commit();
}

}  // namespace tare::data
