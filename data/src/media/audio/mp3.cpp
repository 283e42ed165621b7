// Decodes MP3 with libmpg123 directly. libsndfile uses the same library, but lets it print to standard error
// and skip over damage.
#include <mpg123.h>

#include <array>

#include "base/fail.h"
#include "media/audio/stream.h"

namespace tare::data {
namespace {

class Mp3Stream final : public AudioStream {
 public:
  explicit Mp3Stream(AudioInput& input) : input_(input) {
    if (decoder_ == nullptr) throw std::bad_alloc();
    mpg123_handle* decoder = decoder_.get();
    mpg123_param(decoder, MPG123_FLAGS, MPG123_QUIET | MPG123_FORCE_FLOAT | MPG123_GAPLESS | MPG123_NO_RESYNC,
                 0);
    mpg123_replace_reader_handle(
        decoder,
        [](void* user, void* out, std::size_t count) {
          return static_cast<AudioInput*>(user)->read(out, static_cast<std::int64_t>(count));
        },
        [](void* user, off_t offset, int whence) {
          return static_cast<AudioInput*>(user)->seek(offset, whence);
        },
        nullptr);
    int channel_count = 0, encoding = 0;
    require(mpg123_open_handle(decoder, &input) == MPG123_OK &&
            mpg123_getformat(decoder, &rate, &channel_count, &encoding) == MPG123_OK &&
            encoding == MPG123_ENC_FLOAT_32);
    channels = channel_count;
    // Without the encoder's own header, which also gives its delay, the length is only a guess.
    long delay = -1;
    mpg123_getstate(decoder, MPG123_ENC_DELAY, &delay, nullptr);
    if (delay >= 0 && mpg123_length(decoder) > 0) frames = mpg123_length(decoder);
  }

  std::int64_t read(std::span<float> out) override {
    if (has_ended_) return 0;
    std::size_t bytes = 0;
    const int status = mpg123_read(decoder_.get(), out.data(), out.size_bytes(), &bytes);
    const std::int64_t count = static_cast<std::int64_t>(bytes / sizeof(float)) / channels;
    done_ += count;
    has_ended_ = status != MPG123_OK;
    require(status == MPG123_OK || status == MPG123_DONE || (status == MPG123_ERR && is_at_trailer()));
    if (has_ended_ && frames && done_ < *frames) {
      fail<FileError>("{}: the file is truncated or damaged: its header gives {} frames, and it has {}",
                      input_.name(), *frames, done_);
    }
    return count;
  }

 private:
  /// Whether the decoder stopped at lyrics, a picture or padding, with no more sound after it.
  bool is_at_trailer() {
    if (mpg123_errcode(decoder_.get()) != MPG123_OUT_OF_SYNC) return false;
    mpg123_param(decoder_.get(), MPG123_REMOVE_FLAGS, MPG123_NO_RESYNC, 0);
    mpg123_param(decoder_.get(), MPG123_RESYNC_LIMIT, -1, 0);
    std::array<float, 2> frame{};
    std::size_t bytes = 0;
    return mpg123_read(decoder_.get(), frame.data(), sizeof frame, &bytes) != MPG123_NEW_FORMAT && bytes == 0;
  }

  void require(bool is_sound) const {
    input_.rethrow();
    if (is_sound) return;
    fail<FileError>("{}: the MP3 is truncated or damaged, or changes its format, after frame {}",
                    input_.name(), done_);
  }

  AudioInput& input_;
  std::unique_ptr<mpg123_handle, decltype(&mpg123_delete)> decoder_{mpg123_new(nullptr, nullptr),
                                                                    mpg123_delete};
  std::int64_t done_ = 0;
  bool has_ended_ = false;
};

}  // namespace

std::unique_ptr<AudioStream> open_mp3(AudioInput& input) { return std::make_unique<Mp3Stream>(input); }

}  // namespace tare::data
