// A PNG file is a signature and chunks, each a length, a name, that many bytes and a checksum.
#include <png.h>

#include <array>
#include <cstdio>
#include <cstring>

#include "base/fail.h"
#include "files/input_file.h"
#include "media/image/decoders.h"

namespace tare::data {
namespace {

struct Chunks {
  ByteSpan exif;
  std::uint64_t image_bytes = 0;
};

/// Walks the chunks, which detects a truncated file before any pixels are allocated.
Chunks scan(const ImageRequest& request) {
  const ByteSpan bytes = request.bytes;
  Chunks chunks;
  for (std::size_t offset = 8;;) {
    const std::size_t length = number_at(bytes, offset, 4);
    if (length + 12 > bytes.size() - offset) {
      fail<FileError>("{}: the PNG is truncated or damaged: the chunk at byte {} goes beyond its {} bytes",
                      request.name, offset, bytes.size());
    }
    if (has_at(bytes, offset + 4, "IEND")) return chunks;
    if (has_at(bytes, offset + 4, "IDAT")) chunks.image_bytes += length;
    if (has_at(bytes, offset + 4, "eXIf")) chunks.exif = bytes.subspan(offset + 8, length);
    offset += length + 12;
  }
}

class PngReader {
 public:
  explicit PngReader(const ImageRequest& request) : request_(request) {
    png = png_create_read_struct(PNG_LIBPNG_VER_STRING, nullptr, nullptr, nullptr);
    info = png_create_info_struct(png);
    if (info == nullptr) {
      png_destroy_read_struct(&png, nullptr, nullptr);
      throw std::bad_alloc();
    }
    png_set_error_fn(png, this, on_error, [](png_structp, png_const_charp) {});
    png_set_read_fn(png, this, on_read);
  }
  ~PngReader() { png_destroy_read_struct(&png, &info, nullptr); }
  PngReader(const PngReader&) = delete;
  PngReader& operator=(const PngReader&) = delete;

  template <class Calls>
  void run(const Calls& calls) {
    if (completes(escape_, calls)) return;
    fail<FileError>("{}: the PNG is damaged before byte {}: {}", request_.name, offset_, message_.data());
  }

  png_structp png;
  png_infop info;

 private:
  static void on_error(png_structp png, png_const_charp message) {
    auto& self = *static_cast<PngReader*>(png_get_error_ptr(png));
    std::snprintf(self.message_.data(), self.message_.size(), "%s", message);
    std::longjmp(self.escape_, 1);
  }

  static void on_read(png_structp png, png_bytep out, std::size_t count) {
    auto& self = *static_cast<PngReader*>(png_get_io_ptr(png));
    const ByteSpan rest = self.request_.bytes.subspan(self.offset_);
    if (count > rest.size()) png_error(png, "it ends too soon");
    std::memcpy(out, rest.data(), count);
    self.offset_ += count;
  }

  const ImageRequest& request_;
  std::size_t offset_ = 0;
  std::jmp_buf escape_{};
  std::array<char, 256> message_{};
};

/// Converts 16-bit values to 8 bits, and throws if that would lose information. The conversion is lossless if
/// both bytes of every value are equal, as in an image that was widened from 8 bits.
Tensor narrowed_exactly(const ImageRequest& request, const Tensor& image) {
  Tensor result = host_tensor({image.shape()[0], image.shape()[1], image.shape()[2] / 2}, uint8);
  const std::uint8_t* pair = memory_of<std::uint8_t>(image).data();
  for (std::uint8_t& value : memory_of<std::uint8_t>(result)) {
    if (pair[0] != pair[1]) {
      fail<FileError>(
          "{}: the PNG has 16-bit values, such as {}; set the option `full_depth` to true to get them as "
          "int32, as labels and measurements need, or to false to scale a photograph to 8 bits",
          request.name, pair[0] * 256 + pair[1]);
    }
    value = *std::exchange(pair, pair + 2);
  }
  return result;
}

/// Converts palette indices to colours. libpng could do this, but would silently paint an invalid index
/// black.
Tensor look_up_palette(const ImageRequest& request, const PngReader& reader, const Tensor& image) {
  png_colorp colours = nullptr;
  png_bytep alphas = nullptr;
  int colour_count = 0, alpha_count = 0;
  png_get_PLTE(reader.png, reader.info, &colours, &colour_count);
  png_get_tRNS(reader.png, reader.info, &alphas, &alpha_count, nullptr);

  const std::span<const std::uint8_t> indices = memory_of<std::uint8_t>(image);
  if (const int highest = std::ranges::max(indices); highest >= colour_count) {
    fail<FileError>("{}: the PNG is damaged: it uses colour {} of a palette of {}", request.name, highest,
                    colour_count);
  }
  Tensor result = host_tensor({image.shape()[0], image.shape()[1], alpha_count > 0 ? 4 : 3}, uint8);
  std::uint8_t* out = memory_of<std::uint8_t>(result).data();
  for (const std::uint8_t index : indices) {
    *out++ = colours[index].red;
    *out++ = colours[index].green;
    *out++ = colours[index].blue;
    if (alpha_count > 0) *out++ = index < alpha_count ? alphas[index] : 0xFF;
  }
  return result;
}

/// Converts big-endian pairs of bytes along the last axis to int32.
Tensor widen(const Tensor& pairs) {
  Tensor result = host_tensor({pairs.shape()[0], pairs.shape()[1], pairs.shape()[2] / 2}, int32);
  const std::uint8_t* in = memory_of<std::uint8_t>(pairs).data();
  const std::span<std::int32_t> out = memory_of<std::int32_t>(result);
  for (std::size_t i = 0; i < out.size(); ++i) out[i] = in[2 * i] * 256 + in[2 * i + 1];
  return result;
}

}  // namespace

StoredImage decode_png(const ImageRequest& request) {
  const Chunks chunks = scan(request);
  PngReader reader(request);
  png_structp png = reader.png;
  png_infop info = reader.info;
  reader.run([=] {
    png_set_user_limits(png, PNG_UINT_31_MAX, PNG_UINT_31_MAX);  // request.check() limits the area.
    png_set_crc_action(png, PNG_CRC_ERROR_QUIT, PNG_CRC_ERROR_QUIT);
    png_set_keep_unknown_chunks(png, PNG_HANDLE_CHUNK_NEVER, nullptr,
                                -1);  // Text and profiles stay compressed.
    png_read_info(png, info);
  });

  const Size2D size(png_get_image_height(png, info), png_get_image_width(png, info));
  request.check(size);
  if (png_get_rowbytes(png, info) > chunks.image_bytes * max_deflate_ratio / size.height) {
    fail<FileError>(
        "{}: the PNG is damaged: {} bytes of data are too few for the {} x {} pixels of its header",
        request.name, chunks.image_bytes, size.height, size.width);
  }
  const bool has_palette = png_get_color_type(png, info) == PNG_COLOR_TYPE_PALETTE;
  if (request.options.palette_indices && !has_palette)
    fail<FileError>("{}: the PNG has no palette, which palette_indices needs", request.name);

  int passes = 1;
  reader.run([&] {
    has_palette ? png_set_packing(png) : png_set_expand(png);
    if (request.options.full_depth == false) png_set_strip_16(png);
    passes = png_set_interlace_handling(png);
    png_read_update_info(png, info);
  });
  const auto row_bytes = static_cast<std::int64_t>(png_get_rowbytes(png, info));
  Tensor pixels = host_tensor({size.height, size.width, row_bytes / size.width}, uint8);
  png_bytep rows = memory_of<png_byte>(pixels).data();
  reader.run([=] {
    for (int pass = 0; pass < passes; ++pass) {
      for (std::int64_t y = 0; y < size.height; ++y) png_read_row(png, rows + y * row_bytes, nullptr);
    }
    png_read_end(png, nullptr);
  });

  if (png_get_bit_depth(png, info) == 16)
    pixels = request.options.full_depth ? widen(pixels) : narrowed_exactly(request, pixels);
  if (has_palette && !request.options.palette_indices) pixels = look_up_palette(request, reader, pixels);
  return {pixels, size, request.orientation(chunks.exif)};
}

Tensor encode_png(const Tensor& image) {
  constexpr std::array<png_uint_32, 4> formats = {PNG_FORMAT_GRAY, PNG_FORMAT_GA, PNG_FORMAT_RGB,
                                                  PNG_FORMAT_RGBA};
  const Pixels pixels("encode_png", image);
  if (image.dtype() != uint8) fail<TypeError>("encode_png: got {}, expected uint8", image.dtype());
  if (pixels.channels > 4) fail<ShapeError>("encode_png: got {}, expected 1 to 4 channels", image.shape());
  check_size("encode_png", {pixels.height, pixels.width});

  png_image header = {};
  header.version = PNG_IMAGE_VERSION;
  header.height = pixels.height;
  header.width = pixels.width;
  header.format = formats[pixels.channels - 1];
  png_alloc_size_t length = PNG_IMAGE_PNG_SIZE_MAX(header);
  const auto bytes = std::make_unique_for_overwrite<std::byte[]>(length);
  if (png_image_write_to_memory(&header, bytes.get(), &length, 0, pixels.data(), 0, nullptr) == 0)
    fail<ValueError>("encode_png: cannot encode {}: {}", image.shape(), header.message);
  Tensor result = host_tensor({static_cast<std::int64_t>(length)}, uint8);
  std::memcpy(memory_of(result).data(), bytes.get(), length);
  return result;
}

}  // namespace tare::data
