// Reads PNG, JPEG, WebP, GIF and BMP files, writes PNG and JPEG files, and transforms single images of the
// shape `[height, width, channels]`. See docs/reference/media-files.md.
//
//   data::Sample load(const data::Sample& file, data::Random& random) {
//     Tensor image = data::read_image(data::to_text(file.inputs), {.shorter_side = 256});
//     image = data::random_flip(data::random_crop(image, 224, random), random);
//     return {data::normalize(image, data::imagenet), file.targets};
//   }
//
// These functions run on the host, on the calling thread and without gradients. They are thread-safe, so call
// them in Dataset::map().
#pragma once

#include <tare/core/tensor.h>
#include <tare/data/random.h>
#include <tare/ops/conv.h>

namespace tare::data {

/// A value for ImageOptions::channels that keeps the file's own channels: grey, grey and alpha, RGB or RGBA,
/// whichever is closest.
inline constexpr int as_stored = 0;
/// The default of ImageOptions::max_pixels, and the most pixels that a resize or a crop can produce.
inline constexpr std::int64_t max_image_pixels = std::int64_t{1} << 28;

/// Options for read_image() and decode_image().
struct ImageOptions {
  /// 1 for grey, 3 for RGB, 4 for RGBA, or `as_stored`. An unwanted alpha channel is dropped, not blended.
  int channels = 3;
  /// Resize the image to this size. For a large JPEG this is faster than calling resize(), because a JPEG
  /// that is at least 3 times as large in both directions is decoded at 1/2, 1/4 or 1/8 scale first. The
  /// pixels then differ slightly from those of resize().
  std::optional<Size2D> size = {};
  /// Resize the image so that its shorter side has this length, keeping the aspect ratio. Cannot be combined
  /// with `size`.
  std::optional<std::int64_t> shorter_side = {};
  /// Apply the EXIF orientation of a JPEG, PNG or WebP file. A broken EXIF block is ignored.
  bool upright = true;
  /// How to read a 16-bit PNG. If true, the result is int32 from 0 to 65,535. If false, the result is the
  /// high byte of each value. If absent, a PNG that would lose information in 8 bits throws a FileError.
  std::optional<bool> full_depth = {};
  /// Return one channel of palette indices instead of colours, as segmentation masks need. Any resizing then
  /// uses nearest neighbour. A file that is neither a PNG with a palette nor a GIF throws a FileError.
  bool palette_indices = false;
  /// An image with more pixels throws a FileError before it is decoded.
  std::int64_t max_pixels = max_image_pixels;
};

/// Reads an image file as uint8 `[height, width, channels]`, with the same values as Pillow. The format is
/// detected from the content, not the name. Gamma and colour profiles are ignored. A damaged or unsupported
/// file throws a FileError.
TARE_API Tensor read_image(const std::string& path, const ImageOptions& options = {});
/// Decodes an image file that is already in memory. See read_image().
TARE_API Tensor decode_image(std::span<const std::byte> bytes, const ImageOptions& options = {});
/// Decodes an image file whose bytes are in a uint8 `[length]` tensor. See read_image().
TARE_API Tensor decode_image(const Tensor& bytes, const ImageOptions& options = {});

/// Options for writing a JPEG file.
struct JpegOptions {
  int quality = 90;  ///< From 1 to 100.
};

/// Encodes a uint8 image with 1 to 4 channels as PNG. Returns the file's bytes as uint8 `[length]`.
TARE_API Tensor encode_png(const Tensor& image);
/// Encodes a uint8 image with 1 or 3 channels as JPEG. Returns the file's bytes as uint8 `[length]`.
TARE_API Tensor encode_jpeg(const Tensor& image, const JpegOptions& options = {});
/// Writes a uint8 image as PNG or JPEG. The path must end in `.png`, `.jpg` or `.jpeg`, which chooses the
/// format. An existing file is replaced atomically.
TARE_API void write_image(const std::string& path, const Tensor& image, const JpegOptions& options = {});

// The transforms below also accept `[height, width]`. A transform that would change nothing returns its input
// without a copy. labelled_image.h has the same transforms for an image with boxes and masks.

/// The interpolation that resize() uses.
enum class Resampling : std::uint8_t {
  /// Antialiased bilinear interpolation, for uint8, int32 and float32. The result is within one intensity
  /// level of Pillow's, except that alpha is treated like any other channel.
  bilinear,
  /// Nearest neighbour, exactly as in Pillow, for any type. It creates no new values, so use it for masks.
  nearest,
};

/// Resizes a host image of the shape `[height, width, channels]` or `[height, width]`. If the size already
/// matches, returns the image without a copy.
TARE_API Tensor resize(const Tensor& image, Size2D size, Resampling method = Resampling::bilinear);
/// Resizes an image so that its shorter side is `side`, keeping the aspect ratio. The longer side is rounded
/// down.
TARE_API Tensor resize_shorter_side(const Tensor& image, std::int64_t side,
                                    Resampling method = Resampling::bilinear);

/// Options for random_crop().
struct CropOptions {
  std::int64_t padding = 0;  ///< Pad each side with this many pixels of zeros before cropping.
};

/// Returns the window of `size` whose first pixel is at row `top` and column `left`. Throws a ShapeError if
/// the window does not fit within the image.
TARE_API Tensor crop(const Tensor& image, std::int64_t top, std::int64_t left, Size2D size);
/// Returns the central window of `size`. Throws a ShapeError if the image is too small.
TARE_API Tensor center_crop(const Tensor& image, Size2D size);
/// Returns a window of `size` at a random position. Throws a ShapeError if the padded image is too small.
TARE_API Tensor random_crop(const Tensor& image, Size2D size, Random& random,
                            const CropOptions& options = {});

/// The probability of each flip in random_flip().
struct FlipOptions {
  double left_right = 0.5;
  double up_down = 0;
};

/// Flips an image horizontally.
TARE_API Tensor flip_left_right(const Tensor& image);
/// Flips an image vertically.
TARE_API Tensor flip_up_down(const Tensor& image);
/// Flips an image at random. By default, it flips horizontally half of the time.
TARE_API Tensor random_flip(const Tensor& image, Random& random, const FlipOptions& options = {});

/// The mean and standard deviation for normalize(). Each has one value for all channels, or one per channel.
struct ChannelStatistics {
  std::vector<float> mean = {0};
  std::vector<float> deviation = {1};
};

/// The statistics of ImageNet, which most pretrained vision models expect.
inline const ChannelStatistics imagenet = {{0.485F, 0.456F, 0.406F}, {0.229F, 0.224F, 0.225F}};

/// Returns `(image - mean) / deviation` as float32. The image must be floating-point or uint8. A uint8 image
/// is divided by 255 first.
TARE_API Tensor normalize(const Tensor& image, const ChannelStatistics& statistics = {});

}  // namespace tare::data
