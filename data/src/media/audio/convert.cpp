// Audio streams that mix down or resample another stream.
#include <soxr.h>

#include <cmath>
#include <numeric>

#include "base/fail.h"
#include "media/audio/stream.h"

namespace tare::data {
namespace {

class Converter : public AudioStream {
 protected:
  explicit Converter(std::unique_ptr<AudioStream> source)
      : source_(std::move(source)), block_(block_frames * source_->channels) {
    rate = source_->rate;
    channels = source_->channels;
    frames = source_->frames;
  }

  /// Reads up to `count` frames into the block, and returns how many.
  std::int64_t pull(std::int64_t count) {
    return source_->read(std::span(block_).first(std::min(count, block_frames) * source_->channels));
  }

  static constexpr std::int64_t block_frames = 4096;
  std::unique_ptr<AudioStream> source_;
  std::vector<float> block_;
};

class Mixer final : public Converter {
 public:
  explicit Mixer(std::unique_ptr<AudioStream> source) : Converter(std::move(source)) { channels = 1; }

  std::int64_t read(std::span<float> out) override {
    const std::int64_t inputs = source_->channels;
    std::int64_t done = 0;
    for (std::int64_t count = 0; done < std::ssize(out) && (count = pull(std::ssize(out) - done)) > 0;) {
      for (const float* frame = block_.data(); count-- > 0; frame += inputs)
        out[done++] = std::accumulate(frame, frame + inputs, 0.0F) / static_cast<float>(inputs);
    }
    return done;
  }
};

class Resampler final : public Converter {
 public:
  Resampler(std::unique_ptr<AudioStream> source, std::int64_t new_rate) : Converter(std::move(source)) {
    const auto from = static_cast<double>(rate), to = static_cast<double>(new_rate);
    const soxr_quality_spec_t quality = soxr_quality_spec(SOXR_HQ, 0);  // The lower ones are hardly faster.
    const soxr_runtime_spec_t one_thread = soxr_runtime_spec(1);
    soxr_error_t error = nullptr;
    soxr_.reset(soxr_create(from, to, channels, &error, nullptr, &quality, &one_thread));
    check(error);
    rate = new_rate;
    if (frames) frames = std::llround(std::min(static_cast<double>(*frames) * to / from, 0x1p62));
  }

  std::int64_t read(std::span<float> out) override {
    const std::int64_t wanted = std::ssize(out) / channels;
    // soxr keeps the input that it has not yet used, and a null pointer tells it that no more will come.
    for (std::int64_t done = 0, fresh = 0;;) {
      std::size_t made = 0;
      check(soxr_process(soxr_.get(), has_ended_ ? nullptr : block_.data(), fresh, nullptr,
                         out.data() + done * channels, wanted - done, &made));
      done += static_cast<std::int64_t>(made);
      if (done == wanted || (has_ended_ && made == 0)) return done;
      fresh = has_ended_ ? 0 : pull(block_frames);
      has_ended_ = fresh == 0;
    }
  }

 private:
  static void check(soxr_error_t error) {
    if (error != nullptr) fail<ValueError>("cannot resample the sound: {}", error);
  }

  std::unique_ptr<soxr, decltype(&soxr_delete)> soxr_{nullptr, soxr_delete};
  bool has_ended_ = false;
};

}  // namespace

std::unique_ptr<AudioStream> mix_down(std::unique_ptr<AudioStream> source) {
  return std::make_unique<Mixer>(std::move(source));
}

std::unique_ptr<AudioStream> resample(std::unique_ptr<AudioStream> source, std::int64_t rate) {
  return std::make_unique<Resampler>(std::move(source), rate);
}

}  // namespace tare::data
