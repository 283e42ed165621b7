#include <sndfile.h>

#include <cmath>
#include <fstream>
#include <future>
#include <numbers>

#include "data/media_support.h"
#include "support/files.h"

namespace tare::test {
namespace {

using namespace std::string_literals;

std::string chunk(const std::string& name, const std::string& content,
                  std::optional<std::uint32_t> claimed = {}) {
  return name + little_endian(claimed.value_or(content.size()), 4) + content +
         std::string(content.size() % 2, '\0');
}

std::string format_chunk(int channels, int rate = 8000, int bits = 16, int encoding = 1) {
  const int frame = channels * bits / 8;
  return chunk("fmt ", little_endian(encoding, 2) + little_endian(channels, 2) + little_endian(rate, 4) +
                           little_endian(rate * frame, 4) + little_endian(frame, 2) + little_endian(bits, 2));
}

std::string wav(const std::string& chunks, std::optional<std::uint32_t> claimed = {}) {
  return chunk("RIFF", "WAVE" + chunks, claimed);
}

std::string pcm(const Values& samples) {
  std::string bytes;
  for (const double sample : samples) bytes += little_endian(std::lround(sample * 32768), 2);
  return bytes;
}

Values tone(double hertz, int rate, int frames) {
  Values samples(frames);
  for (int i = 0; i < frames; ++i) samples[i] = 0.5 * std::sin(2 * std::numbers::pi * hertz * i / rate);
  return samples;
}

/// One channel at 16 kHz, as libsndfile writes it.
std::string encoded(const Values& samples, int format) {
  const Folder folder;
  const std::string path = folder.path() + "/sound";
  SF_INFO info = {
      .frames = 0, .samplerate = 16000, .channels = 1, .format = format, .sections = 0, .seekable = 0};
  SNDFILE* file = sf_open(path.c_str(), SFM_WRITE, &info);
  sf_write_double(file, samples.data(), std::ssize(samples));
  sf_close(file);
  std::ifstream in(path, std::ios::binary);
  return {std::istreambuf_iterator(in), {}};
}

Values decode(const std::string& file, const data::AudioOptions& options = {}) {
  return values(data::decode_audio(bytes_of(file), options).samples);
}

/// The ends of a tone are clicks, which filters and codecs smear.
Values middle(const Values& samples) { return {samples.begin() + 1000, samples.end() - 1000}; }

constexpr int flac = SF_FORMAT_FLAC | SF_FORMAT_PCM_16, vorbis = SF_FORMAT_OGG | SF_FORMAT_VORBIS,
              mp3 = SF_FORMAT_MPEG | SF_FORMAT_MPEG_LAYER_III;
const std::vector<int> lossless = {
    SF_FORMAT_WAV | SF_FORMAT_FLOAT, SF_FORMAT_WAV | SF_FORMAT_PCM_24 | SF_ENDIAN_BIG,
    SF_FORMAT_RF64 | SF_FORMAT_PCM_16, SF_FORMAT_AIFF | SF_FORMAT_PCM_16, flac};
const std::vector<int> lossy = {vorbis, SF_FORMAT_OGG | SF_FORMAT_OPUS, mp3, SF_FORMAT_WAV | SF_FORMAT_ULAW};

TEST(Audio, WholeNumbersAreScaled) {
  const std::string file =
      wav(format_chunk(2) + chunk("LIST", "odd") + chunk("data", pcm({-1, 0.5, 0, 0.25})));
  const data::Audio audio = data::decode_audio(Tensor::from_memory(file.data(), {std::ssize(file)}, uint8));
  EXPECT_EQ(audio.rate, 8000);
  EXPECT_EQ(audio.samples.shape(), (Shape{2, 2}));
  EXPECT_EQ(values(audio.samples), (Values{-1, 0.5, 0, 0.25}));
  EXPECT_EQ(decode(wav(format_chunk(1, 8000, 8) + chunk("data", "\0\x80\xC0"s))), (Values{-1, 0, 0.5}));
}

TEST(Audio, ChannelsAndLengthAreAsAsked) {
  const std::string stereo = wav(format_chunk(2) + chunk("data", pcm({-1, 0.5, 0, 0.25})));
  EXPECT_EQ(decode(stereo, {.channels = 1}), (Values{-0.25, 0.125}));
  EXPECT_EQ(decode(stereo, {.channels = 3, .frames = 1}), (Values{-0.25, -0.25, -0.25}));
  EXPECT_EQ(decode(stereo, {.channels = 2, .frames = 3}), (Values{-1, 0.5, 0, 0.25, 0, 0}));
  EXPECT_EQ(decode(wav(format_chunk(1) + chunk("data", pcm({0.5, -1}))), {.channels = 2}),
            (Values{0.5, 0.5, -1, -1}));
  EXPECT_ERROR(decode(stereo, {.rate = 0}), ValueError, "0 for rate");
  EXPECT_ERROR(decode(stereo, {.frames = -1}), ValueError, "-1 for frames");
}

TEST(Audio, EveryContainerGivesTheTone) {
  const Folder folder;
  const Values sound = tone(440, 16000, 100000);  // Longer than one read window.
  for (const int format : lossless) {
    const data::Audio audio = data::read_audio(folder.write("sound.bin", encoded(sound, format)));
    EXPECT_EQ(audio.rate, 16000);
    EXPECT_TRUE(near(values(audio.samples), sound, 0x1p-14)) << std::hex << format;
  }
  for (const int format : lossy)
    EXPECT_TRUE(near(middle(decode(encoded(sound, format))), middle(sound), 0.05)) << std::hex << format;
}

TEST(Audio, SilenceMayFillFarMoreThanItsFile) {
  Values sound(300000);
  sound.back() = 0.5;
  const std::string file = encoded(sound, flac);
  EXPECT_EQ(decode(file), sound);
  std::string unknown_length = file;  // As from a pipe.
  unknown_length.replace(22, 4, 4, '\0');
  EXPECT_EQ(decode(unknown_length), sound);
  for (const std::string& long_file : {file, unknown_length})
    EXPECT_ERROR(decode(long_file, {.max_samples = 299999}), FileError, "299,999 frames", "max_samples");
}

TEST(Audio, ResamplingKeepsWhatFitsAndRemovesWhatWouldAlias) {
  const auto resampled = [](double hertz, int from, const data::AudioOptions& options) {
    return decode(wav(format_chunk(1, from) + chunk("data", pcm(tone(hertz, from, from)))), options);
  };
  const Values whole = resampled(7000, 44100, {.rate = 16000});
  EXPECT_TRUE(near(middle(whole), middle(tone(7000, 16000, 16000)), 1e-3));
  EXPECT_TRUE(near(middle(resampled(8100, 44100, {.rate = 16000})), Values(14000), 1e-4));
  EXPECT_TRUE(near(middle(resampled(1000, 8000, {.rate = 22050})), middle(tone(1000, 22050, 22050)), 1e-4));
  for (const std::int64_t frames : {5000, 20000}) {
    Values expected = whole;
    expected.resize(frames);
    EXPECT_EQ(resampled(7000, 44100, {.rate = 16000, .frames = frames}), expected);
  }
  EXPECT_ERROR(resampled(1, 2, {.rate = 16000}), FileError, "2 Hz", "256 times");
}

TEST(Audio, ChannelsAreResampledApart) {
  Values both;
  for (const double sample : tone(500, 48000, 24000)) both.insert(both.end(), {sample, 0});
  const std::string file = wav(format_chunk(2, 48000) + chunk("data", pcm(both)));
  const Tensor channels = transpose(data::decode_audio(bytes_of(file), {.rate = 16000}).samples, {1, 0});
  EXPECT_TRUE(near(middle(values(channels[0])), middle(tone(500, 16000, 8000)), 1e-4));
  EXPECT_EQ(values(channels[1]), Values(8000));
}

TEST(Audio, StreamedLengthsMeanTheRestOfTheFile) {
  const Values sound = {0.5, -0.5, 0.25, 0, 0.125};
  for (const std::uint32_t claimed : {0U, 0xFFFFFFFFU, 0x7FFFF000U})
    EXPECT_EQ(decode(wav(format_chunk(1) + chunk("data", pcm(sound), claimed), claimed)), sound) << claimed;
  EXPECT_EQ(decode(wav(format_chunk(1) + chunk("data", pcm(sound), 0), 36)), sound);
  EXPECT_EQ(decode(wav(format_chunk(1) + chunk("data", ""))), Values{});
  EXPECT_EQ(decode(wav(format_chunk(1) + chunk("data", "") + chunk("LIST", "INFO")), {.rate = 16000}),
            Values{});
}

TEST(Audio, TruncatedFilesAreRefusedInSilence) {
  EXPECT_ERROR(decode(wav(format_chunk(1) + chunk("data", "abcd", 2000000000)), {.frames = 1}), FileError,
               "2000000000 bytes of sound from byte 44, and it has 4");
  testing::internal::CaptureStderr();
  for (const auto& formats : {lossless, lossy}) {
    for (const int format : formats) {
      const std::string file = encoded(tone(440, 16000, 20000), format);
      for (std::size_t length = 0; length < file.size(); length += file.size() / 23)
        EXPECT_ERROR(decode(file.substr(0, length)), FileError, "decode_audio: ")
            << format << " cut to " << length;
    }
  }
  EXPECT_EQ(testing::internal::GetCapturedStderr(), "");
}

TEST(Audio, AHoleIsRefusedUnlessItIsCutOff) {
  testing::internal::CaptureStderr();
  for (const int format : {flac, vorbis, mp3}) {
    std::string file = encoded(tone(440, 16000, 400000), format);
    file.replace(file.size() * 2 / 3, 600, 600, 'x');
    EXPECT_ERROR(decode(file), FileError, "damaged") << std::hex << format;
    if (format == vorbis) continue;  // All Ogg checksums are verified before decoding.
    EXPECT_EQ(decode(file, {.frames = 1000}).size(), 1000);
  }
  EXPECT_EQ(testing::internal::GetCapturedStderr(), "");
}

TEST(Audio, TagsArePassedOver) {
  for (const int format : {flac, mp3}) {
    const std::string file = encoded(tone(440, 16000, 8000), format);
    EXPECT_EQ(decode("ID3\4\0\0\0\0\1\2"s + std::string(133, '\0') + file), decode(file));
  }
  const std::string song = encoded(tone(440, 16000, 8000), mp3);
  EXPECT_EQ(decode(song + "LYRICSBEGIN" + std::string(2000, 'a')), decode(song));
}

TEST(Audio, OtherFormatsAreNamed) {
  const Folder folder;
  const std::string path = folder.write("a.wav", "\0\0\0 ftypM4A "s);
  EXPECT_ERROR(data::read_audio(path), FileError, path, "M4A", "expected WAV");
  EXPECT_ERROR(decode(encoded({0}, SF_FORMAT_NIST | SF_FORMAT_PCM_16)), FileError, "SPHERE");
  EXPECT_ERROR(decode(encoded({0}, SF_FORMAT_WAV | SF_FORMAT_G721_32)), FileError, "unsupported encoding");
  EXPECT_ERROR(decode(wav(format_chunk(1, 8000, 16, 0x55) + chunk("data", "ab"))), FileError,
               "MP3 within WAV");
  EXPECT_ERROR(decode(encoded({0}, vorbis) + encoded({0}, vorbis)), FileError, "several streams");
}

TEST(Audio, EachThreadGetsItsOwnError) {
  const auto repeat = [](const std::string& format, const std::string& cause) {
    for (int i = 0; i < 2000; ++i) EXPECT_ERROR(decode(wav(format + chunk("data", "ab"))), FileError, cause);
  };
  const auto other = std::async(std::launch::async, repeat, format_chunk(0), "Channel count is zero");
  repeat(format_chunk(2000), "Too many channels");
  other.wait();
}

TEST(Audio, WrittenWavIsRoundedAndClipped) {
  const Folder folder;
  const std::string path = folder.path() + "/a.wav";
  data::write_wav(path, {Tensor::from({0.5, -3.0, 3.0, 0.6 / 32768}, {2, 2}), 22050});
  std::ifstream in(path, std::ios::binary);
  EXPECT_EQ(std::string(std::istreambuf_iterator(in), {}),
            wav(format_chunk(2, 22050) + chunk("data", pcm({0.5, -1, 1 - 0x1p-15, 0x1p-15}))));
  EXPECT_ERROR(data::write_wav(path, {Tensor::from({0.5}), 8000}), ShapeError, "[frames, channels]");
  EXPECT_ERROR(data::write_wav(path, {Tensor::from({0.5}, {1, 1}), 0}), ValueError, "rate");
  EXPECT_ERROR(data::write_wav(path, {Tensor::from({NAN}, {1, 1}), 8000}), ValueError, "not a number");
}

TEST(AudioFromAPipe, HasAPlaceholderForItsLength) {
  const Values samples = {0.5, -0.25, 0.125, 0};
  // The placeholder lengths of SoX, of SoX with frames of six bytes, of arecord and of FFmpeg.
  for (const std::uint32_t length : {0x7FFFF000U, 0x7FFFEFFCU, 0x80000000U, 0xFFFFFFFFU})
    EXPECT_EQ(
        decode(wav(format_chunk(1) + chunk("data", pcm(samples), length), std::max(length, length + 36))),
        samples);
}

}  // namespace
}  // namespace tare::test
