// An event file is a TFRecord file of TensorBoard's Event messages. Each enum has the field numbers of one.
#include <tare/data/image.h>
#include <tare/nn/tensorboard.h>
#include <tare/ops/math.h>
#include <tare/ops/view.h>
#include <unistd.h>

#include <atomic>
#include <cmath>
#include <mutex>
#include <protozero/pbf_writer.hpp>

#include "base/fail.h"
#include "formats/tfrecord/frames.h"
#include "logs/csv.h"
#include "weights/file.h"

namespace tare::nn {
namespace {

// clang-format off
namespace event { enum : std::uint8_t { wall_time = 1, step = 2, file_version = 3, summary = 5, session_log = 7 }; }
namespace session_log { enum : std::uint8_t { status = 1 }; }
namespace summary { enum : std::uint8_t { value = 1 }; }
namespace value { enum : std::uint8_t { tag = 1, simple_value = 2, image = 4, histogram = 5, tensor = 8, metadata = 9 }; }
namespace picture { enum : std::uint8_t { height = 1, width = 2, channels = 3, png = 4 }; }
namespace buckets { enum : std::uint8_t { min = 1, max = 2, count = 3, sum = 4, squares = 5, limits = 6, counts = 7 }; }
namespace tensor { enum : std::uint8_t { dtype = 1, float_value = 5 }; }
namespace metadata { enum : std::uint8_t { plugin = 1 }; }
namespace plugin { enum : std::uint8_t { name = 1, content = 2 }; }
namespace hparams { enum : std::uint8_t { session_start = 3 }; }
namespace session_start { enum : std::uint8_t { entry = 1, start_time = 5 }; }
namespace entry { enum : std::uint8_t { key = 1, value = 2 }; }
namespace variant { enum : std::uint8_t { number = 2, words = 3 }; }
// clang-format on

constexpr int bucket_count = 30, status_start = 1, dtype_float = 1;

/// Returns a protobuf message with one field. Concatenating messages merges their fields.
template <class T>
std::string field(std::uint32_t number, const T& content) {
  std::string message;
  protozero::pbf_writer writer(message);
  if constexpr (std::same_as<T, double>) {
    writer.add_double(number, content);
  } else if constexpr (std::same_as<T, float>) {
    writer.add_float(number, content);
  } else if constexpr (std::integral<T>) {
    writer.add_int64(number, content);
  } else if constexpr (std::same_as<T, std::vector<double>>) {
    writer.add_packed_double(number, content.begin(), content.end());
  } else {
    writer.add_bytes(number, content);
  }
  return message;
}

double seconds_since_1970() {
  return std::chrono::duration<double>(std::chrono::system_clock::now().time_since_epoch()).count();
}

/// TensorBoard reads a folder's files in the order of their names.
std::string new_file_in(const std::string& folder) {
  static std::atomic<int> made = 0;
  make_folder(folder);
  return text("{}/events.out.tfevents.{:.6f}.{}.{}", folder, seconds_since_1970(), getpid(), made++);
}

std::string with_checksum(std::string bytes) {
  const std::uint32_t checksum = data::record_checksum(std::as_bytes(std::span(bytes)));
  return bytes.append(reinterpret_cast<const char*>(&checksum), sizeof(checksum));
}

template <class Visit>
void for_each_finite(const Tensor& flat, const Visit& visit) {
  constexpr std::int64_t at_once = 1 << 18;
  for (std::int64_t start = 0; start < flat.elements(); start += at_once) {
    for (const double x :
         slice(flat, 0, {start, std::min(start + at_once, flat.elements())}).to_vector<double>()) {
      if (std::isfinite(x)) visit(x);
    }
  }
}

std::string histogram_of(const Tensor& flat) {
  double least = INFINITY, most = -INFINITY, count = 0, sum = 0, squares = 0;
  for_each_finite(flat, [&](double x) {
    least = std::min(least, x);
    most = std::max(most, x);
    ++count;
    sum += x;
    squares += x * x;
  });
  if (count == 0) least = most = 0;
  const double width = most / bucket_count - least / bucket_count;
  std::vector<double> limits, counts(width > 0 ? bucket_count : 1);
  for (int i = 1; i <= std::ssize(counts); ++i)
    limits.push_back(i < std::ssize(counts) ? least + i * width : most);
  for_each_finite(flat, [&](double x) {
    ++counts[std::upper_bound(limits.begin(), limits.end() - 1, x) - limits.begin()];
  });
  return field(buckets::min, least) + field(buckets::max, most) + field(buckets::count, count) +
         field(buckets::sum, sum) + field(buckets::squares, squares) + field(buckets::limits, limits) +
         field(buckets::counts, counts);
}

}  // namespace

struct SummaryWriter::State {
  explicit State(const std::string& folder) : folder(folder), file(new_file_in(folder)) {}

  void write_event(std::int64_t step, const std::string& content) {
    const std::string message =
        field(event::wall_time, seconds_since_1970()) + field(event::step, step) + content;
    const std::uint64_t length = message.size();
    const std::lock_guard lock(mutex);
    file.write(with_checksum({reinterpret_cast<const char*>(&length), sizeof(length)}) +
               with_checksum(message));
  }

  void write_summary(std::string_view tag, std::int64_t step, const std::string& content) {
    write_event(step,
                field(event::summary, field(summary::value, field(value::tag, valid_utf8(tag)) + content)));
  }

  std::string folder;
  GrowingFile file;
  std::mutex mutex;
};

SummaryWriter::SummaryWriter(const std::string& folder) : state_(std::make_shared<State>(folder)) {
  state_->write_event(0, field(event::file_version, "brain.Event:2"));
}

const std::string& SummaryWriter::folder() const { return state_->folder; }

void SummaryWriter::scalar(std::string_view tag, double value, std::int64_t step) const {
  state_->write_summary(tag, step, field(value::simple_value, static_cast<float>(value)));
}

void SummaryWriter::histogram(std::string_view tag, const Tensor& values, std::int64_t step) const {
  const FileWork work("logs a histogram");
  const Tensor flat = reshape(values.detach().to(Device::cpu()), {values.elements()});
  state_->write_summary(tag, step, field(value::histogram, histogram_of(flat)));
}

void SummaryWriter::image(std::string_view tag, const Tensor& pixels, std::int64_t step) const {
  const FileWork work("logs an image");
  Tensor bytes = pixels.detach().to(Device::cpu());
  if (is_floating(bytes.dtype()))
    bytes = (clip(where(isnan(bytes), 0, bytes).to(float32), 0, 1) * 255 + 0.5).to(uint8);
  const auto png = data::encode_png(bytes).to_vector<std::uint8_t>();
  const Shape& shape = bytes.shape();
  state_->write_summary(
      tag, step,
      field(value::image, field(picture::height, shape[0]) + field(picture::width, shape[1]) +
                              field(picture::channels, shape.rank() > 2 ? shape[2] : 1) +
                              field(picture::png, std::string(png.begin(), png.end()))));
}

void SummaryWriter::hyperparameters(const Hyperparameters& values) const {
  std::string start = field(session_start::start_time, seconds_since_1970());
  for (const auto& [name, given] : values) {
    const auto* number = std::get_if<double>(&given.value);
    // TensorBoard's whole table fails on a number that JSON cannot hold, so such a number is written as text.
    const std::string content = number != nullptr && std::isfinite(*number)
                                    ? field(variant::number, *number)
                                    : field(variant::words, valid_utf8(to_string(given)));
    start += field(session_start::entry, field(entry::key, valid_utf8(name)) + field(entry::value, content));
  }
  const std::string own =
      field(plugin::name, "hparams") + field(plugin::content, field(hparams::session_start, start));
  state_->write_summary(
      "_hparams_/session_start_info", 0,
      field(value::metadata, field(metadata::plugin, own)) +
          field(value::tensor, field(tensor::dtype, dtype_float) + field(tensor::float_value, 0.0F)));
}

void SummaryWriter::forget_after(std::int64_t step) const {
  // One of TensorBoard's readers treats the first such event as the start of the run and drops nothing, so
  // write it twice.
  for (int i = 0; i < 2; ++i)
    state_->write_event(step + 1, field(event::session_log, field(session_log::status, status_start)));
}

}  // namespace tare::nn
