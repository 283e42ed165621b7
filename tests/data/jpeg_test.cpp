#include <cstdio>
#include <cstdlib>

// jpeglib.h needs FILE and size_t to be declared first.
#include <jpeglib.h>

#include "data/media_support.h"

namespace tare::test {
namespace {

using namespace std::string_literals;

struct Encoding {
  J_COLOR_SPACE stored = JCS_YCbCr;
  bool progressive = false;
  bool arithmetic = false;
  std::vector<jpeg_scan_info> scans = {};
};

std::string jpeg(const Tensor& image, const Encoding& encoding = {}) {
  jpeg_error_mgr errors = {};
  jpeg_compress_struct codec = {};
  codec.err = jpeg_std_error(&errors);
  jpeg_create_compress(&codec);
  unsigned char* bytes = nullptr;
  unsigned long length = 0;
  jpeg_mem_dest(&codec, &bytes, &length);
  const std::int64_t channels = image.shape()[2];
  codec.image_height = image.shape()[0];
  codec.image_width = image.shape()[1];
  codec.input_components = static_cast<int>(channels);
  codec.in_color_space = channels == 1 ? JCS_GRAYSCALE : channels == 3 ? JCS_RGB : JCS_CMYK;
  jpeg_set_defaults(&codec);
  jpeg_set_colorspace(&codec, encoding.stored);
  jpeg_set_quality(&codec, 98, TRUE);
  codec.arith_code = encoding.arithmetic ? TRUE : FALSE;
  if (encoding.progressive) jpeg_simple_progression(&codec);
  if (!encoding.scans.empty()) {
    codec.scan_info = encoding.scans.data();
    codec.num_scans = static_cast<int>(encoding.scans.size());
  }
  jpeg_start_compress(&codec, TRUE);
  std::vector<JSAMPLE> levels = image.to_vector<JSAMPLE>();
  for (JSAMPROW row = levels.data(); codec.next_scanline < codec.image_height;
       row += codec.image_width * channels)
    jpeg_write_scanlines(&codec, &row, 1);
  jpeg_finish_compress(&codec);
  jpeg_destroy_compress(&codec);
  std::string file(bytes, bytes + length);
  std::free(bytes);
  return file;
}

Tensor pixels_in(const std::string& file, const data::ImageOptions& options = {.channels = data::as_stored}) {
  return data::decode_image(bytes_of(file), options);
}

std::string with_orientation(std::string file, int orientation) {
  const auto segment = [](const std::string& content) {
    return "\xFF\xE1" + big_endian(content.size() + 2, 2) + content;
  };
  return file.insert(2, segment("XMP comes first") + segment("Exif\0\0"s + exif_block(orientation, true)));
}

TEST(Jpeg, GreyColourAndProgressiveComeBackClose) {
  const Tensor colour = gradient_image(37, 45, 3), grey = gradient_image(37, 45, 1);
  EXPECT_TRUE(near(values(pixels_in(jpeg(colour))), values(colour), 4));
  EXPECT_TRUE(near(values(pixels_in(jpeg(colour, {.stored = JCS_RGB}))), values(colour), 2));
  EXPECT_TRUE(near(values(pixels_in(jpeg(grey, {.stored = JCS_GRAYSCALE}))), values(grey), 2));
  EXPECT_EQ(values(pixels_in(jpeg(colour, {.progressive = true}))), values(pixels_in(jpeg(colour))));
  EXPECT_EQ(pixels_in(jpeg(grey, {.stored = JCS_GRAYSCALE}), {}).shape(), (Shape{37, 45, 3}));
}

TEST(Jpeg, InksBecomeRgb) {
  const Tensor inks = Tensor::from<std::uint8_t>({255, 100, 0, 204}, {1, 1, 4});  // 255 is no ink.
  for (const J_COLOR_SPACE stored : {JCS_CMYK, JCS_YCCK})
    EXPECT_TRUE(near(values(pixels_in(jpeg(inks, {.stored = stored}))), {204, 80, 0}, 1));
}

TEST(Jpeg, APhotoOnItsSideIsTurned) {
  const std::string file = jpeg(gradient_image(20, 30, 3));
  EXPECT_EQ(values(pixels_in(with_orientation(file, 6))),
            values(flip(transpose(pixels_in(file), {1, 0, 2}), 1)));
  EXPECT_EQ(values(pixels_in(with_orientation(file, 6), {.upright = false})), values(pixels_in(file)));
  EXPECT_EQ(pixels_in(with_orientation(file, 8), {.shorter_side = 10}).shape(), (Shape{15, 10, 3}));
}

TEST(Jpeg, DecodingToASizeIsCloseToResizingAfterwards) {
  const std::string file = with_orientation(jpeg(gradient_image(203, 257, 3)), 6);
  const Tensor whole = pixels_in(file);
  for (const Size2D size : {Size2D(150, 140), Size2D(64, 60), Size2D(31, 29), Size2D(9, 12), Size2D(1, 1)}) {
    const Tensor direct = pixels_in(file, {.size = size});
    EXPECT_EQ(direct.shape(), (Shape{size.height, size.width, 3}));
    EXPECT_TRUE(near(values(direct), values(data::resize(whole, size)), size.height > 100 ? 1 : 3));
  }
}

TEST(Jpeg, EveryCutIsRefusedInSilence) {
  testing::internal::CaptureStderr();
  for (const bool progressive : {false, true}) {
    const std::string file = jpeg(gradient_image(24, 24, 3), {.progressive = progressive});
    for (std::size_t length = 3; length < file.size(); ++length)
      EXPECT_ERROR(pixels_in(file.substr(0, length)), FileError, "truncated") << length;
    EXPECT_ERROR(pixels_in(file.substr(0, file.size() - 8) + "\xFF\xD9"), FileError, "damaged", "near byte");
  }
  EXPECT_EQ(testing::internal::GetCapturedStderr(), "");
}

TEST(Jpeg, PaddingAndTrailersAreHarmless) {
  const std::string file = jpeg(gradient_image(24, 24, 3)), body = file.substr(0, file.size() - 2);
  const Values clean = values(pixels_in(file));
  EXPECT_EQ(values(pixels_in(file + "a video follows")), clean);
  EXPECT_EQ(values(pixels_in(body + std::string(40, '\0') + "\xFF\xD9")), clean);
  EXPECT_EQ(values(pixels_in(std::string(file).insert(file.find("\xFF\xDB"), "stray"))), clean);
  EXPECT_EQ(values(pixels_in(body + "forty bytes that a camera has left behind\xFF\xD9")), clean);
}

TEST(Jpeg, LimitsAreKept) {
  const auto claiming = [](int side) {
    std::string file = jpeg(gradient_image(8, 8, 3), {.progressive = true});
    return file.replace(file.find("\xFF\xC2") + 5, 4, big_endian(side, 2) + big_endian(side, 2));
  };
  EXPECT_ERROR(pixels_in(claiming(60000)), FileError, "60000 x 60000", "the limit is");
  EXPECT_ERROR(pixels_in(claiming(9000)), FileError, "too few for the 9000 x 9000");

  Encoding many = {.stored = JCS_GRAYSCALE};
  for (int k = 0; k < 64; ++k) {
    for (int bit = 4; bit >= 0; --bit) many.scans.push_back({1, {0}, k, k, bit == 4 ? 0 : bit + 1, bit});
  }
  EXPECT_ERROR(pixels_in(jpeg(gradient_image(8, 8, 1), many)), FileError, "more than 256 scans");
  EXPECT_ERROR(pixels_in(jpeg(gradient_image(8, 8, 3), {.arithmetic = true})), FileError, "arithmetic");
}

TEST(Jpeg, WhatIsWrittenReadsBack) {
  const Tensor image = gradient_image(200, 300, 3);
  EXPECT_TRUE(near(values(data::decode_image(data::encode_jpeg(image, {.quality = 100}))), values(image), 4));
  EXPECT_LT(data::encode_jpeg(image, {.quality = 10}).elements(), data::encode_jpeg(image).elements());
  EXPECT_ERROR(data::encode_jpeg(image, {.quality = 0}), ValueError, "quality");
  EXPECT_ERROR(data::encode_jpeg(gradient_image(1, 1, 4)), ShapeError, "1 or 3 channels");
  EXPECT_ERROR(data::encode_jpeg(gradient_image(1, 70000, 1)), ValueError, "65500");
}

}  // namespace
}  // namespace tare::test
