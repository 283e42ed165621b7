// Chooses an image's decoder, and then applies the options for channels, size and orientation.
#include <array>

#include "base/fail.h"
#include "files/files.h"
#include "media/image/decoders.h"

namespace tare::data {
namespace {

void check_options(std::string_view function, const ImageOptions& options) {
  const int channels = options.channels;
  if (channels != 1 && channels != 3 && channels != 4 && channels != as_stored)
    fail<ValueError>("{}: got {} channels, expected 1, 3, 4 or as_stored", function, channels);
  if (options.size && options.shorter_side)
    fail<ValueError>("{}: got both size and shorter_side, expected one at most", function);
  if (options.size) check_size(function, *options.size);
  if (options.shorter_side) check_size(function, *options.shorter_side);
}

auto decoder_for(const std::string& name, ByteSpan start) {
  switch (media_of(start)) {
    case Media::png: return decode_png;
    case Media::jpeg: return decode_jpeg;
    case Media::webp: return decode_webp;
    case Media::gif: return decode_gif;
    case Media::bmp: return decode_bmp;
    default:
      fail<FileError>("{}: the file is {}, expected a PNG, JPEG, WebP, GIF or BMP image", name,
                      describe_content(start));
  }
}

/// ITU-R BT.601, in Pillow's fixed point.
template <class T>
T luma(const T* rgb) {
  const auto at = [rgb](int channel) { return static_cast<std::uint32_t>(rgb[channel]); };
  return static_cast<T>((at(0) * 19595 + at(1) * 38470 + at(2) * 7471 + 0x8000) >> 16U);
}

template <class T>
Tensor convert_channels(const Pixels& image, std::int64_t channels, T opaque) {
  const std::int64_t stored = image.channels, count = image.height * image.width;
  const bool has_colour = stored >= 3, has_alpha = stored % 2 == 0;
  Tensor result = host_tensor({image.height, image.width, channels}, image.tensor.dtype());
  const T* in = image.data<T>();
  T* out = memory_of<T>(result).data();
  for (std::int64_t i = 0; i < count; ++i, in += stored, out += channels) {
    if (channels == 1) {
      out[0] = has_colour ? luma(in) : in[0];
    } else {
      for (int channel = 0; channel < 3; ++channel) out[channel] = in[has_colour ? channel : 0];
      if (channels == 4) out[3] = has_alpha ? in[stored - 1] : opaque;
    }
  }
  return result;
}

Tensor with_channels(const Tensor& image, const ImageOptions& options) {
  if (options.palette_indices || options.channels == as_stored || options.channels == image.shape()[2])
    return image;
  const Pixels pixels("decode_image", image);
  return image.dtype() == uint8 ? convert_channels<std::uint8_t>(pixels, options.channels, 0xFF)
                                : convert_channels<std::int32_t>(pixels, options.channels, 0xFFFF);
}

Tensor resized(const ImageRequest& request, const StoredImage& stored) {
  const Size2D size = request.target(stored.size, stored.orientation);
  if (request.options.palette_indices) return resize(stored.pixels, size, Resampling::nearest);
  if (stored.reduction == 1) return resize(stored.pixels, size);
  const ImageExtent extent = {static_cast<double>(stored.size.height) / stored.reduction,
                              static_cast<double>(stored.size.width) / stored.reduction};
  return resize_bilinear({"decode_image", stored.pixels}, extent, size);
}

Tensor decode(const ImageRequest& request) {
  const auto decoder = decoder_for(request.name, request.bytes);
  if (request.options.palette_indices && decoder != decode_png && decoder != decode_gif)
    fail<FileError>("{}: the file is {}, and palette_indices needs a PNG with a palette, or a GIF",
                    request.name, describe_content(request.bytes));
  StoredImage stored = decoder(request);
  stored.pixels = with_channels(stored.pixels, request.options);
  if (request.options.size || request.options.shorter_side) stored.pixels = resized(request, stored);
  return reorient({"decode_image", stored.pixels}, stored.orientation);
}

}  // namespace

Tensor read_image(const std::string& path, const ImageOptions& options) {
  check_options("read_image", options);
  const SourceFile file(path);
  std::array<std::byte, signature_bytes> buffer{};
  const std::span start = std::span(buffer).first(std::min<std::size_t>(file.size(), buffer.size()));
  file.read(0, start);
  decoder_for(path, start);
  if (file.size() > max_image_file_bytes) {
    fail<FileError>("{}: the file has {} bytes, but the limit for an image is {}", path,
                    with_commas(file.size()), with_commas(max_image_file_bytes));
  }
  const auto bytes = std::make_unique_for_overwrite<std::byte[]>(file.size());
  file.read(0, {bytes.get(), file.size()});
  return decode({path, {bytes.get(), file.size()}, options});
}

Tensor decode_image(std::span<const std::byte> bytes, const ImageOptions& options) {
  check_options("decode_image", options);
  return decode({"decode_image", bytes, options});
}

Tensor decode_image(const Tensor& bytes, const ImageOptions& options) {
  const Tensor host = encoded_bytes("decode_image", bytes);
  return decode_image(memory_of(host), options);
}

}  // namespace tare::data
