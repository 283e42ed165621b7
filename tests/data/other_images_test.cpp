// BMP, GIF and WebP. Pillow wrote these files of 2 x 3 pixels, and gave the expected values.
#include "data/media_support.h"
#include "support/files.h"

namespace tare::test {
namespace {

std::string from_hex(std::string_view digits) {
  std::string bytes;
  for (std::size_t i = 0; i < digits.size(); i += 2)
    bytes += static_cast<char>(std::stoi(std::string(digits.substr(i, 2)), nullptr, 16));
  return bytes;
}

const Values six_colours = {255, 0, 0, 0, 255, 0, 0, 0, 255, 10, 20, 30, 200, 100, 50, 255, 255, 255};
const std::string bmp_file = from_hex(
    "424d4e0000000000000036000000280000000300000002000000010018000000000018000000c40e0000c40e0000000000000000"
    "00001e140a3264c8ffffff0000000000ff00ff00ff0000000000");
const std::string gif_file = from_hex(
    "47494638376103000200820000ff000000ff000000ff0a141ec86432ffffff0000000000002c0000000003000200000809000104"
    "103080408180003b");
const std::string animated_gif_file = from_hex(
    "47494638396103000200820000ff000000ff000000ff0a141ec86432ffffff00000000000021f90401000003002c000000000300"
    "02000008090001041030804081800021f90401000001002c000000000300020081ffffff00000000000000000008070001081418"
    "2020003b");
const std::string webp_file = from_hex(
    "5249464642000000574542505650384c360000002f024000002f40906db341dcebfe32d32093b6c95fff76666d64d236ad87fdf3"
    "afb2f31f68e491acfb06040294b1e2816d22fa1fe305");
const std::string lossy_webp_file = from_hex(
    "524946466e0000005745425056503820620000007002009d012a0300020000c01225a80274470064800e50038d1fa7c000fe6d3f"
    "f7c9fd0ffb17d5e9fc8007ff9cb9dc1ff30effd6b68bbbc3e858ffefe4ffe506cc35f9b2ffffb0cffffbeafff941b30d7e6cbffd"
    "867e154c8b5bc99642242d56d000");

TEST(OtherImages, AreKnownByTheirContent) {
  const Folder folder;
  for (const std::string& file : {bmp_file, gif_file, animated_gif_file, webp_file}) {
    const Tensor image = data::read_image(folder.write(std::to_string(file.size()) + ".jpg", file));
    EXPECT_EQ(image.shape(), (Shape{2, 3, 3}));
    EXPECT_EQ(values(image), six_colours);
  }
  EXPECT_EQ(values(data::decode_image(bytes_of(lossy_webp_file))),
            (Values{97, 81, 13, 161, 149, 137, 23, 19, 116, 35, 19, 0, 133, 121, 109, 247, 243, 255}));
}

TEST(OtherImages, AGifHasIndicesAndTransparency) {
  EXPECT_EQ(values(data::decode_image(bytes_of(gif_file), {.palette_indices = true})), values(counting({6})));
  EXPECT_EQ(values(select(data::decode_image(bytes_of(animated_gif_file), {.channels = 4}), 2, 3)),
            (Values{255, 255, 255, 0, 255, 255}));
}

TEST(OtherImages, AreRefusedIfPixelsAreMissingOrTooMany) {
  for (const std::string& file : {bmp_file, gif_file, webp_file}) {
    for (std::size_t length = 0; length + 4 < file.size(); ++length)
      EXPECT_THROW(data::decode_image(bytes_of(file).first(length)), FileError) << length;
    EXPECT_THROW(data::decode_image(bytes_of(file), {.max_pixels = 5}), FileError);
  }
}

}  // namespace
}  // namespace tare::test
