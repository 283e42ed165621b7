// Decodes and encodes JPEG. libjpeg reports most damage only as a warning, and invents the missing pixels.
// This code turns those warnings into errors.
#include <array>
#include <cstdio>
#include <cstdlib>
#include <cstring>

// jpeglib.h needs FILE and size_t to be declared first.
#include <jpeglib.h>

#include <jerror.h>

#include "base/fail.h"
#include "media/image/decoders.h"

namespace tare::data {
namespace {

/// libjpeg's scaled decoding filters crudely, so at least this factor of downscaling is left to resize().
constexpr double least_shrinking = 1.5;

/// Keeps libjpeg from printing and from ending the process.
struct Errors : jpeg_error_mgr {
  Errors() : jpeg_error_mgr() {
    jpeg_std_error(this);
    error_exit = leave;
    output_message = [](j_common_ptr) {};
  }

  [[noreturn]] static void leave(j_common_ptr codec) {
    auto& self = *static_cast<Errors*>(codec->err);
    self.format_message(codec, self.message.data());
    std::longjmp(self.escape, 1);
  }

  std::jmp_buf escape{};
  std::array<char, JMSG_LENGTH_MAX> message{};
};

class JpegReader {
 public:
  explicit JpegReader(const ImageRequest& request) : request_(request) {
    codec.err = &errors_;
    codec.client_data = this;
    errors_.emit_message = on_message;
    progress_.progress_monitor = on_progress;
  }
  ~JpegReader() { jpeg_destroy_decompress(&codec); }
  JpegReader(const JpegReader&) = delete;
  JpegReader& operator=(const JpegReader&) = delete;

  void read_header() {
    run([this] {
      jpeg_create_decompress(&codec);
      codec.progress = &progress_;
      jpeg_mem_src(&codec, start(), request_.bytes.size());
      if (request_.options.upright) jpeg_save_markers(&codec, JPEG_APP0 + 1, 0xFFFF);
      jpeg_read_header(&codec, TRUE);
    });
  }

  template <class Calls>
  void run(const Calls& calls) {
    if (completes(errors_.escape, calls)) return;
    const std::string& name = request_.name;
    if (codec.input_scan_number > max_jpeg_scans)
      fail<FileError>("{}: the JPEG has more than {} scans, which is the limit", name, max_jpeg_scans);
    if (errors_.msg_code == JWRN_JPEG_EOF)
      fail<FileError>("{}: the JPEG is truncated: it ends after {} bytes", name, request_.bytes.size());
    fail<FileError>("{}: the JPEG is damaged or of an unsupported kind, near byte {}: {}", name, offset(),
                    errors_.message.data());
  }

  jpeg_decompress_struct codec = {};

 private:
  static JpegReader& of(j_common_ptr codec) { return *static_cast<JpegReader*>(codec->client_data); }

  static void on_message(j_common_ptr codec, int level) {
    if (level < 0 && !of(codec).is_harmless()) Errors::leave(codec);
  }

  static void on_progress(j_common_ptr codec) {
    if (of(codec).codec.input_scan_number > max_jpeg_scans) std::longjmp(of(codec).errors_.escape, 1);
  }

  /// Returns whether the warning is about a common quirk of cameras and editors that loses no pixels.
  bool is_harmless() const {
    const int code = errors_.msg_code;
    if (code == JWRN_JFIF_MAJOR || code == JWRN_NOT_SEQUENTIAL) return true;
    if (code != JWRN_EXTRANEOUS_DATA) return false;
    if (codec.input_scan_number == 0 || errors_.msg_parm.i[1] == JPEG_EOI) return true;
    // What is left over between scans is either padding or a sign that the decoder lost its place.
    const ByteSpan skipped =
        request_.bytes.first(offset()).last(std::min<std::size_t>(errors_.msg_parm.i[0], offset()));
    return std::ranges::adjacent_find(skipped, std::not_equal_to()) == skipped.end();
  }

  const JOCTET* start() const { return reinterpret_cast<const JOCTET*>(request_.bytes.data()); }
  std::size_t offset() const {
    return codec.src != nullptr ? request_.bytes.size() - codec.src->bytes_in_buffer : 0;
  }

  const ImageRequest& request_;
  Errors errors_;
  jpeg_progress_mgr progress_ = {};
};

void check_header(const ImageRequest& request, const jpeg_decompress_struct& codec) {
  request.check({codec.image_height, codec.image_width});
  if (codec.arith_code != FALSE) {
    fail<FileError>(
        "{}: the JPEG uses arithmetic coding, in which damage cannot be detected; convert it with jpegtran",
        request.name);
  }
  if (codec.out_color_space == JCS_UNKNOWN)
    fail<FileError>("{}: the JPEG has {} channels, expected 1, 3 or 4", request.name, codec.num_components);
  std::uint64_t blocks = 0;  // Each block needs at least one bit.
  for (const jpeg_component_info& channel : std::span(codec.comp_info, codec.num_components))
    blocks += std::uint64_t{channel.height_in_blocks} * channel.width_in_blocks;
  if (blocks / 8 > request.bytes.size()) {
    fail<FileError>(
        "{}: the JPEG is truncated or damaged: {} bytes are too few for the {} x {} pixels of its header",
        request.name, request.bytes.size(), codec.image_height, codec.image_width);
  }
}

ByteSpan find_exif(const jpeg_decompress_struct& codec) {
  for (jpeg_saved_marker_ptr marker = codec.marker_list; marker != nullptr; marker = marker->next) {
    const ByteSpan content = std::as_bytes(std::span(marker->data, marker->data_length));
    if (has_at(content, 0, "Exif")) return content;
  }
  return {};
}

/// Returns the factor by which to scale down while decoding: 1, 2, 4 or 8. libjpeg supports other factors,
/// but has no SIMD code for them.
int reduction_for(Size2D stored, Size2D target) {
  const double shrinking = std::min(static_cast<double>(stored.height) / static_cast<double>(target.height),
                                    static_cast<double>(stored.width) / static_cast<double>(target.width));
  int reduction = 1;
  while (reduction < 8 && shrinking >= 2 * reduction * least_shrinking) reduction *= 2;
  return reduction;
}

/// The input follows Adobe's inverted convention, in which 255 means no ink.
Tensor cmyk_to_rgb(const Tensor& inks) {
  Tensor result = host_tensor({inks.shape()[0], inks.shape()[1], 3}, uint8);
  const std::span<const std::uint8_t> in = memory_of<std::uint8_t>(inks);
  std::uint8_t* out = memory_of<std::uint8_t>(result).data();
  for (std::size_t i = 0; i < in.size(); i += 4) {
    for (int channel = 0; channel < 3; ++channel) *out++ = (in[i + channel] * in[i + 3] + 127) / 255;
  }
  return result;
}

struct JpegWriter {
  JpegWriter() { codec.err = &errors; }
  ~JpegWriter() {
    // This brings `bytes` up to date if the buffer has moved.
    if (codec.dest != nullptr && !is_finished) codec.dest->term_destination(&codec);
    jpeg_destroy_compress(&codec);
    std::free(bytes);
  }
  JpegWriter(const JpegWriter&) = delete;
  JpegWriter& operator=(const JpegWriter&) = delete;

  Errors errors;
  jpeg_compress_struct codec = {};
  unsigned char* bytes = nullptr;
  unsigned long length = 0;
  bool is_finished = false;
};

}  // namespace

StoredImage decode_jpeg(const ImageRequest& request) {
  JpegReader reader(request);
  jpeg_decompress_struct& codec = reader.codec;
  reader.read_header();
  check_header(request, codec);

  const Size2D size(codec.image_height, codec.image_width);
  const Orientation orientation = request.orientation(find_exif(codec));
  const int reduction = reduction_for(size, request.target(size, orientation));
  codec.scale_denom = reduction;
  reader.run([&] { jpeg_start_decompress(&codec); });

  const std::int64_t height = codec.output_height, width = codec.output_width,
                     channels = codec.output_components;
  const Tensor pixels = host_tensor({height, width, channels}, uint8);
  JSAMPLE* first = memory_of<JSAMPLE>(pixels).data();
  std::vector<JSAMPROW> rows(height);
  for (std::int64_t y = 0; y < height; ++y) rows[y] = first + y * width * channels;
  reader.run([&] {
    while (codec.output_scanline < height)
      jpeg_read_scanlines(&codec, &rows[codec.output_scanline], height - codec.output_scanline);
    jpeg_finish_decompress(&codec);
  });
  return {channels == 4 ? cmyk_to_rgb(pixels) : pixels, size, orientation, reduction};
}

Tensor encode_jpeg(const Tensor& image, const JpegOptions& options) {
  const Pixels pixels("encode_jpeg", image);
  if (image.dtype() != uint8) fail<TypeError>("encode_jpeg: got {}, expected uint8", image.dtype());
  if (pixels.channels != 1 && pixels.channels != 3)
    fail<ShapeError>("encode_jpeg: got {}, expected 1 or 3 channels", image.shape());
  if (options.quality < 1 || options.quality > 100)
    fail<ValueError>("encode_jpeg: got a quality of {}, expected 1 to 100", options.quality);
  check_size("encode_jpeg", {pixels.height, pixels.width});

  JpegWriter writer;
  jpeg_compress_struct& codec = writer.codec;
  JSAMPROW row = memory_of<JSAMPLE>(pixels.tensor).data();
  writer.is_finished = completes(writer.errors.escape, [&] {
    jpeg_create_compress(&codec);
    jpeg_mem_dest(&codec, &writer.bytes, &writer.length);
    codec.image_height = pixels.height;
    codec.image_width = pixels.width;
    codec.input_components = static_cast<int>(pixels.channels);
    codec.in_color_space = pixels.channels == 1 ? JCS_GRAYSCALE : JCS_RGB;
    jpeg_set_defaults(&codec);
    jpeg_set_quality(&codec, options.quality, TRUE);
    jpeg_start_compress(&codec, TRUE);
    for (; codec.next_scanline < codec.image_height; row += pixels.width * pixels.channels)
      jpeg_write_scanlines(&codec, &row, 1);
    jpeg_finish_compress(&codec);
  });
  if (!writer.is_finished)
    fail<ValueError>("encode_jpeg: cannot encode {}: {}", image.shape(), writer.errors.message.data());
  Tensor result = host_tensor({static_cast<std::int64_t>(writer.length)}, uint8);
  std::memcpy(memory_of(result).data(), writer.bytes, writer.length);
  return result;
}

}  // namespace tare::data
