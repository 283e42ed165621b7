// Decodes WAV, AIFF, FLAC and Ogg with libsndfile.
#include <sndfile.h>

#include <array>
#include <mutex>

#include "base/fail.h"
#include "media/audio/stream.h"

namespace tare::data {
namespace {

/// The accepted encodings. The others are rare, so their decoders are less well tested.
constexpr std::array encodings = {SF_FORMAT_PCM_S8,    SF_FORMAT_PCM_U8,  SF_FORMAT_PCM_16, SF_FORMAT_PCM_24,
                                  SF_FORMAT_PCM_32,    SF_FORMAT_FLOAT,   SF_FORMAT_DOUBLE, SF_FORMAT_ULAW,
                                  SF_FORMAT_ALAW,      SF_FORMAT_GSM610,  SF_FORMAT_VORBIS, SF_FORMAT_OPUS,
                                  SF_FORMAT_IMA_ADPCM, SF_FORMAT_MS_ADPCM};

AudioInput& input_of(void* user) { return *static_cast<AudioInput*>(user); }

class SndfileStream final : public AudioStream {
 public:
  explicit SndfileStream(AudioInput& input) : input_(input) {
    const SF_INFO info = open();
    if (std::ranges::find(encodings, info.format & SF_FORMAT_SUBMASK) == encodings.end())
      fail<FileError>("{}: the sound has an unsupported encoding; convert it to PCM or FLAC", input.name());
    rate = info.samplerate;
    channels = info.channels;
    if (info.frames != SF_COUNT_MAX) frames = info.frames;
  }

  std::int64_t read(std::span<float> out) override {
    const std::int64_t wanted = std::ssize(out) / channels;
    // Beyond the end, libsndfile would fill all of `out` with zeros.
    const std::int64_t asked = frames ? std::min(wanted, *frames - done_) : wanted;
    const std::int64_t count = asked > 0 ? sf_readf_float(file_.get(), out.data(), asked) : 0;
    input_.rethrow();
    done_ += count;
    if (const int error = sf_error(file_.get()); error != SF_ERR_NO_ERROR) {
      fail<FileError>("{}: the file is truncated or damaged near frame {}: {}", input_.name(), done_,
                      sf_error_number(error));
    }
    if (frames && count < asked) {
      fail<FileError>("{}: the file is truncated or damaged: its header gives {} frames, and it has {}",
                      input_.name(), *frames, done_);
    }
    return count;
  }

 private:
  SF_INFO open() {
    SF_VIRTUAL_IO callbacks = {
        .get_filelen = [](void* user) { return static_cast<sf_count_t>(input_of(user).size()); },
        .seek = [](sf_count_t offset, int whence, void* user) { return input_of(user).seek(offset, whence); },
        .read = [](void* out, sf_count_t count, void* user) { return input_of(user).read(out, count); },
        .write = nullptr,
        .tell = [](void* user) { return input_of(user).position(); }};
    SF_INFO info = {};
    static std::mutex opening;  // sf_open_virtual() stores its error in a global variable.
    const std::lock_guard lock(opening);
    file_.reset(sf_open_virtual(&callbacks, SFM_READ, &info, &input_));
    input_.rethrow();
    if (file_ == nullptr) {
      fail<FileError>("{}: the header is damaged or of an unsupported kind: {}", input_.name(),
                      sf_error_number(sf_error(nullptr)));
    }
    return info;
  }

  AudioInput& input_;
  std::unique_ptr<SNDFILE, decltype(&sf_close)> file_{nullptr, sf_close};
  std::int64_t done_ = 0;
};

}  // namespace

std::unique_ptr<AudioStream> open_sndfile(AudioInput& input) {
  return std::make_unique<SndfileStream>(input);
}

}  // namespace tare::data
