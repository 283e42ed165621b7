// Checks audio files for truncation before decoding, because libsndfile silently reads whatever is left.
#include <ogg/ogg.h>

#include <cstring>

#include "base/fail.h"
#include "media/audio/stream.h"

namespace tare::data {
namespace {

constexpr std::endian little = std::endian::little;
constexpr std::uint64_t mp3_in_wav = 0x55;

/// WAV and AIFF are a header of 12 bytes, then chunks: a name, a length, and that many bytes, padded to even.
struct Chunk {
  std::uint64_t start, length;
};

Chunk find_chunk(AudioInput& input, std::string_view name, std::endian order) {
  for (std::uint64_t offset = 12; offset + 8 <= input.size();) {
    const ByteSpan header = input.at(offset, 8);
    const Chunk chunk = {offset + 8, number_at(header, 4, 4, order)};
    if (has_at(header, 0, name)) return chunk;
    offset = chunk.start + chunk.length + chunk.length % 2;
  }
  fail<FileError>("{}: the file is truncated or damaged: its {} bytes have no \"{}\" chunk", input.name(),
                  input.size(), name);
}

void require_whole(const AudioInput& input, Chunk samples) {
  if (samples.length <= input.size() - samples.start) return;
  fail<FileError>("{}: the file is truncated: its header gives {} bytes of sound from byte {}, and it has {}",
                  input.name(), samples.length, samples.start, input.size() - samples.start);
}

bool is_chunk_at(AudioInput& input, std::uint64_t offset, std::endian order) {
  const ByteSpan header = input.at(offset, 8);
  const auto is_printable = [](std::byte letter) {
    return letter >= std::byte{' '} && letter <= std::byte{'~'};
  };
  return header.size() == 8 && std::ranges::all_of(header.first(4), is_printable) &&
         number_at(header, 4, 4, order) <= input.size() - offset - 8;
}

/// Returns whether `length` is close to a placeholder. Writers round a placeholder to whole frames, or
/// subtract the header's size from it.
bool is_about(std::uint64_t length, std::initializer_list<std::uint64_t> placeholders) {
  return std::ranges::any_of(
      placeholders, [&](std::uint64_t round) { return length + 0x10000 > round && length < round + 0x100; });
}

/// Returns whether the length is a placeholder. A program that writes to a pipe cannot go back to fill in the
/// length, so it writes 0 or the largest value that it supports.
bool is_streamed(AudioInput& input, Chunk samples, std::endian order) {
  if (samples.length == 0) return !is_chunk_at(input, samples.start, order);
  return samples.length == 0xFFFFFFFF || (samples.length > input.size() - samples.start &&
                                          is_about(samples.length, {1ULL << 31U, 1ULL << 32U}));
}

void check_wav(AudioInput& input) {
  const std::endian order = has_at(input.at(0, 4), 0, "RIFX") ? std::endian::big : little;
  if (number_at(input.at(find_chunk(input, "fmt ", order).start, 2), 0, 2, order) == mp3_in_wav)
    fail<FileError>("{}: the file is MP3 within WAV; convert it to one or the other", input.name());

  Chunk samples = find_chunk(input, "data", order);
  if (has_at(input.at(0, 4), 0, "RF64")) {
    samples.length = number_at(input.at(find_chunk(input, "ds64", order).start, 16), 8, 8, order);
    if (samples.length == 0 && samples.start < input.size() && is_streamed(input, samples, order))
      fail<FileError>("{}: the RF64 file was not finished: its header gives no length", input.name());
  } else if (is_streamed(input, samples, order)) {
    if (input.size() - samples.start > 0xFFFFFFFF)
      fail<FileError>("{}: the WAV file has more than 4 GiB of sound; convert it to RF64 or FLAC",
                      input.name());
    return input.saturate(samples.start - 4);  // libsndfile then reads to the end.
  }
  require_whole(input, samples);
}

/// Finds pages by their checksums, without decoding them.
class OggPages {
 public:
  explicit OggPages(AudioInput& input) : input_(input) { ogg_sync_init(&sync_); }
  ~OggPages() { ogg_sync_clear(&sync_); }
  OggPages(const OggPages&) = delete;
  OggPages& operator=(const OggPages&) = delete;

  /// Returns the next page, or nullopt at the end of the file or if the next bytes are not a valid page.
  std::optional<ogg_page> next() {
    ogg_page page = {};
    long length = 0;
    while ((length = ogg_sync_pageseek(&sync_, &page)) == 0 && fed_ < input_.size()) {
      const ByteSpan more = input_.at(fed_, AudioInput::window_bytes);
      char* room = ogg_sync_buffer(&sync_, std::ssize(more));
      if (room == nullptr) throw std::bad_alloc();
      std::memcpy(room, more.data(), more.size());
      ogg_sync_wrote(&sync_, std::ssize(more));
      fed_ += more.size();
    }
    if (length <= 0) return std::nullopt;
    offset += length;
    return page;
  }

  std::uint64_t offset = 0;  ///< The offset of the next page.

 private:
  AudioInput& input_;
  ogg_sync_state sync_ = {};
  std::uint64_t fed_ = 0;
};

void check_ogg(AudioInput& input) {
  OggPages pages(input);
  std::optional<int> stream;
  bool has_ended = false;
  while (const std::optional<ogg_page> page = pages.next()) {
    if (has_ended || stream.value_or(ogg_page_serialno(&*page)) != ogg_page_serialno(&*page))
      fail<FileError>("{}: the Ogg file has several streams, expected one", input.name());
    stream = ogg_page_serialno(&*page);
    has_ended = ogg_page_eos(&*page) != 0;
  }
  if (!has_ended) {
    fail<FileError>("{}: the file is truncated or damaged: it lacks a whole Ogg page at byte {}",
                    input.name(), pages.offset);
  }
}

/// A tag has a header of 10 bytes that ends with its length, in 4 bytes of 7 bits, and perhaps a footer.
void skip_id3_tags(AudioInput& input) {
  for (ByteSpan header; has_at(header = input.at(0, 10), 0, "ID3");) {
    std::uint64_t length = 0;
    for (std::size_t i = 6; i < 10; ++i) length = length * 128 + number_at(header, i, 1) % 128;
    length += (number_at(header, 5, 1) & 0x10U) != 0 ? 20 : 10;
    while (has_at(input.at(length, 1), 0, {"\0", 1}))
      ++length;  // Some writers leave padding out of the length.
    if (length >= input.size())
      fail<FileError>("{}: the file is truncated: nothing follows its ID3 tag", input.name());
    input.drop_front(length);
  }
}

}  // namespace

Media check_container(AudioInput& input) {
  skip_id3_tags(input);
  const ByteSpan start = input.at(0, signature_bytes);
  const Media media = media_of(start);
  switch (media) {
    case Media::wav: check_wav(input); break;
    case Media::aiff:
      if (const Chunk samples = find_chunk(input, "SSND", std::endian::big);
          !is_about(samples.length, {0x7F000000}))  // SoX's placeholder when writing to a pipe.
        require_whole(input, samples);
      break;
    case Media::ogg: check_ogg(input); break;
    case Media::flac:
    case Media::mp3: break;
    default:
      fail<FileError>("{}: the file is {}, expected WAV, AIFF, FLAC, Ogg or MP3 audio", input.name(),
                      describe_content(start));
  }
  return media;
}

}  // namespace tare::data
