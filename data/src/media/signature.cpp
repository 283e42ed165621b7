#include "media/signature.h"

#include "base/fail.h"

namespace tare::data {
namespace {

using namespace std::string_view_literals;

struct MediaSignature {
  std::string_view pattern;  ///< A question mark stands for any byte.
  std::string_view name;
  Media media = Media::other;
};

constexpr MediaSignature signatures[] = {
    {"\xFF\xD8\xFF", "a JPEG image", Media::jpeg},
    {"\x89PNG\r\n\x1A\n", "a PNG image", Media::png},
    {"RIFF????WAVE", "WAV audio", Media::wav},
    {"RIFX????WAVE", "WAV audio", Media::wav},
    {"RF64????WAVE", "WAV audio", Media::wav},
    {"FORM????AIFF", "AIFF audio", Media::aiff},
    {"FORM????AIFC", "AIFF audio", Media::aiff},
    {"fLaC", "FLAC audio", Media::flac},
    {"OggS", "Ogg audio", Media::ogg},
    // The start of a frame of MPEG 1, 2 or 2.5, layer III, without and with a checksum.
    {"\xFF\xFB", "MP3 audio", Media::mp3},
    {"\xFF\xFA", "MP3 audio", Media::mp3},
    {"\xFF\xF3", "MP3 audio", Media::mp3},
    {"\xFF\xF2", "MP3 audio", Media::mp3},
    {"\xFF\xE3", "MP3 audio", Media::mp3},
    {"\xFF\xE2", "MP3 audio", Media::mp3},
    {"ID3\2", "MP3 audio", Media::mp3},
    {"ID3\3", "MP3 audio", Media::mp3},
    {"ID3\4", "MP3 audio", Media::mp3},

    {"\x89PNG", "a PNG image whose line ends were changed, as by a transfer in text mode"},
    {"RIFF????WEBP", "a WebP image", Media::webp},
    {"GIF8?a", "a GIF image", Media::gif},
    {"BM????\0\0\0\0"sv, "a BMP image", Media::bmp},
    {"II*\0"sv, "a TIFF image"},
    {"MM\0*"sv, "a TIFF image"},
    {"????ftyphei", "a HEIC image"},
    {"????ftypmif1", "a HEIC image"},
    {"????ftypavi", "an AVIF image"},
    {"????jP  ", "a JPEG 2000 image"},
    {"????JXL ", "a JPEG XL image"},
    {"\xFF\x0A", "a JPEG XL image"},
    {"8BPS", "a Photoshop document"},
    {"%PDF", "a PDF document"},
    {"????ftyp", "an MP4 or M4A file"},
    {"\x1A\x45\xDF\xA3", "a WebM or Matroska file"},
    {"\xFF\xF1", "AAC audio"},
    {"\xFF\xF9", "AAC audio"},
    {"NIST_1A", "NIST SPHERE audio"},
    {"\x1F\x8B", "a gzip file"},
    {"PK\x03\x04", "a ZIP archive"},
    {"\0\x05\x16\x07"sv, "the metadata that macOS keeps beside a file"},
    {"version https://git-lfs", "a Git LFS pointer to a file that was not fetched"},
};

std::string_view as_text(ByteSpan bytes) {
  return {reinterpret_cast<const char*>(bytes.data()), bytes.size()};
}

const MediaSignature* find_signature(ByteSpan start) {
  const auto fits = [](char wanted, char found) { return wanted == '?' || wanted == found; };
  for (const MediaSignature& known : signatures) {
    if (std::ranges::equal(known.pattern, as_text(start).substr(0, known.pattern.size()), fits))
      return &known;
  }
  return nullptr;
}

}  // namespace

Media media_of(ByteSpan start) {
  const MediaSignature* known = find_signature(start);
  return known != nullptr ? known->media : Media::other;
}

std::string describe_content(ByteSpan start) {
  if (start.empty()) return "empty";
  if (const MediaSignature* known = find_signature(start)) return std::string(known->name);
  const std::string_view head = as_text(start).substr(0, signature_bytes);
  const std::size_t first = head.find_first_not_of(" \t\r\n\xEF\xBB\xBF");
  if (first != std::string_view::npos && head[first] == '<') return "a web page or XML";
  std::string description = "of an unknown format that starts with";
  for (const char byte : head.substr(0, 4)) description += text(" {:02x}", static_cast<std::uint8_t>(byte));
  return description;
}

Tensor encoded_bytes(std::string_view function, const Tensor& bytes) {
  if (bytes.dtype() != uint8) fail<TypeError>("{}: got {}, expected bytes as uint8", function, bytes.dtype());
  if (bytes.rank() != 1) fail<ShapeError>("{}: got {}, expected bytes as [length]", function, bytes.shape());
  return bytes.to(Device::cpu()).contiguous();
}

}  // namespace tare::data
