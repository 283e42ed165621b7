// The files are put together here, byte by byte, from the PNG specification.
#include "data/media_support.h"
#include "support/files.h"

namespace tare::test {
namespace {

using namespace std::string_literals;

enum Colour : std::uint8_t { grey = 0, rgb = 2, palette = 3, grey_alpha = 4, rgba = 6 };

std::string chunk(const std::string& name, const std::string& content) {
  return big_endian(content.size(), 4) + name + content + big_endian(crc_of(bytes_of(name + content)), 4);
}

struct Png {
  std::uint32_t height = 1, width = 1;
  Colour colour = grey;
  int depth = 8;
  bool interlaced = false;
  std::vector<std::string> rows = {};
  std::string before = {}, after = {};  ///< Chunks around the pixels.

  std::string file() const {
    std::string raw;
    for (const std::string& row : rows) raw += '\0' + row;
    uLongf length = compressBound(raw.size());
    std::string packed(length, 0);
    compress(reinterpret_cast<Bytef*>(packed.data()), &length, reinterpret_cast<Bytef*>(raw.data()),
             raw.size());
    const std::string header = big_endian(width, 4) + big_endian(height, 4) + big_endian(depth, 1) +
                               big_endian(colour, 1) + big_endian(interlaced ? 1 : 0, 3);
    return "\x89PNG\r\n\x1A\n" + chunk("IHDR", header) + before + chunk("IDAT", packed.substr(0, length)) +
           after + chunk("IEND", "");
  }
  Tensor decode(const data::ImageOptions& options = {.channels = data::as_stored}) const {
    return data::decode_image(bytes_of(file()), options);
  }
};

TEST(Png, FewBitsAreStretchedToEight) {
  EXPECT_EQ(values(Png{.width = 3, .depth = 1, .rows = {"\xA0"}}.decode()), (Values{255, 0, 255}));
  EXPECT_EQ(values(Png{.width = 4, .depth = 2, .rows = {"\x1B"}}.decode()), (Values{0, 85, 170, 255}));
  EXPECT_EQ(values(Png{.width = 2, .depth = 4, .rows = {"\x1E"}}.decode()), (Values{17, 238}));
}

TEST(Png, SixteenBitsAreNeverCutUnasked) {
  EXPECT_ERROR((Png{.width = 2, .depth = 16, .rows = {"\0\0\0\4"s}}.decode()), FileError, "such as 4",
               "`full_depth`");
  EXPECT_EQ(values(Png{.depth = 16, .rows = {"\x12\x12"}}.decode()), Values{0x12});
  const Png deep = {.width = 2, .depth = 16, .rows = {"\x12\xF0\xFF\xFF"}};
  EXPECT_EQ(values(deep.decode({.channels = 1, .full_depth = false})), (Values{0x12, 0xFF}));
  const Tensor full = deep.decode({.channels = 4, .full_depth = true});
  EXPECT_EQ(full.dtype(), int32);
  EXPECT_EQ(values(full), (Values{0x12F0, 0x12F0, 0x12F0, 65535, 65535, 65535, 65535, 65535}));
  EXPECT_EQ(values(deep.decode({.channels = 1, .size = 1, .full_depth = true})), (Values{35192}));
  EXPECT_EQ(Png{.rows = {"a"}}.decode({.full_depth = true}).dtype(), uint8);
}

TEST(Png, ChannelsAreAddedAndDropped) {
  const Png colour = {.colour = rgba, .rows = {"\xC8\x64\x32\x07"}};
  EXPECT_EQ(values(colour.decode({})), (Values{200, 100, 50}));
  EXPECT_EQ(values(colour.decode({.channels = 1})), (Values{124}));  // 0.299 R + 0.587 G + 0.114 B
  const Png plain = {.colour = grey_alpha, .rows = {"\x09\x07"}};
  EXPECT_EQ(plain.decode().shape(), (Shape{1, 1, 2}));
  EXPECT_EQ(values(plain.decode({.channels = 1})), (Values{9}));
  EXPECT_EQ(values(plain.decode({.channels = 4})), (Values{9, 9, 9, 7}));
}

TEST(Png, PalettesGiveColoursOrIndices) {
  Png mask = {
      .width = 2, .colour = palette, .depth = 2, .rows = {"\x80"}, .before = chunk("PLTE", "abcdefghi")};
  EXPECT_EQ(values(mask.decode()), (Values{'g', 'h', 'i', 'a', 'b', 'c'}));
  EXPECT_EQ(values(mask.decode({.size = Size2D(1, 4), .palette_indices = true})), (Values{2, 2, 0, 0}));
  mask.before += chunk("tRNS", "\x05");
  EXPECT_EQ(values(mask.decode()), (Values{'g', 'h', 'i', 255, 'a', 'b', 'c', 5}));
  mask.rows = {"\xC0"};
  EXPECT_ERROR(mask.decode(), FileError, "colour 3 of a palette of 3");
  EXPECT_ERROR(Png{.rows = {"a"}}.decode({.palette_indices = true}), FileError, "no palette");
}

TEST(Png, OneColourCanBeTransparentAndGammaIsIgnored) {
  const Png keyed = {.width = 2,
                     .colour = rgb,
                     .rows = {"abcabd"},
                     .before = chunk("gAMA", big_endian(100000, 4)) + chunk("tRNS", "\0a\0b\0c"s)};
  EXPECT_EQ(values(keyed.decode()), (Values{'a', 'b', 'c', 0, 'a', 'b', 'd', 255}));
}

TEST(Png, InterlacedPassesFallIntoPlace) {
  const Png woven = {
      .height = 3, .width = 3, .interlaced = true, .rows = {"\1", "\3", "\7\11", "\2", "\10", "\4\5\6"}};
  EXPECT_EQ(values(woven.decode()), (Values{1, 2, 3, 4, 5, 6, 7, 8, 9}));
}

TEST(Png, EveryOrientationIsTurnedUpright) {
  const std::vector<Values> upright = {{1, 2, 3, 4, 5, 6}, {3, 2, 1, 6, 5, 4}, {6, 5, 4, 3, 2, 1},
                                       {4, 5, 6, 1, 2, 3}, {1, 4, 2, 5, 3, 6}, {4, 1, 5, 2, 6, 3},
                                       {6, 3, 5, 2, 4, 1}, {3, 6, 2, 5, 1, 4}};
  for (int orientation = 1; orientation <= 8; ++orientation) {
    Png photo = {.height = 2, .width = 3, .rows = {"\1\2\3", "\4\5\6"}};
    (orientation % 3 == 0 ? photo.after : photo.before) =
        chunk("eXIf", exif_block(orientation, orientation % 2 == 0));
    EXPECT_EQ(values(photo.decode()), upright[orientation - 1]) << orientation;
    EXPECT_EQ(photo.decode().shape()[0], orientation <= 4 ? 2 : 3);
    EXPECT_EQ(photo.decode({.size = Size2D(5, 7)}).shape(), (Shape{5, 7, 3}));
    EXPECT_EQ(values(photo.decode({.channels = 1, .upright = false})), upright[0]);
  }
  for (const std::string& broken :
       {exif_block(0, true), exif_block(9, true), exif_block(6, true).substr(0, 25)})
    EXPECT_EQ(values(Png{.width = 2, .rows = {"\1\2"}, .before = chunk("eXIf", broken)}.decode()),
              (Values{1, 2}));
}

TEST(Png, EveryCutAndEveryChangedByteIsRefused) {
  const std::string file =
      Png{.height = 2, .width = 3, .rows = {"abc", "def"}, .before = chunk("tRNS", "\0a"s)}.file();
  for (std::size_t i = 0; i < file.size(); ++i) {
    EXPECT_ERROR(data::decode_image(bytes_of(file).first(i)), FileError, "decode_image: ") << i;
    std::string changed = file;
    changed[i] ^= 0x10;
    EXPECT_ERROR(data::decode_image(bytes_of(changed)), FileError, "decode_image: ") << i;
  }
  EXPECT_ERROR((Png{.height = 2, .rows = {"a"}}.decode()), FileError, "damaged", "Not enough image data");
}

TEST(Png, VastSizesAreRefusedBeforeAllocation) {
  EXPECT_ERROR((Png{.height = INT32_MAX, .width = 1000000}.decode()), FileError, "the limit is 268,435,456");
  EXPECT_ERROR((Png{.height = 9000, .width = 9000, .rows = {"a"}}.decode()), FileError,
               "too few for the 9000 x 9000");
  EXPECT_ERROR((Png{.width = 3, .rows = {"abc"}}.decode({.max_pixels = 2})), FileError, "1 x 3",
               "max_pixels");
  EXPECT_ERROR((Png{.width = 9000, .rows = {std::string(9000, 'a')}}.decode({.shorter_side = 224})),
               FileError, "224 x 2016000");
}

TEST(Png, WhatIsWrittenReadsBack) {
  const Folder folder;
  for (const int channels : {1, 2, 3, 4}) {
    const Tensor image = gradient_image(5, 7, channels);
    data::write_image(folder.path() + "/a.PNG", image);
    EXPECT_EQ(values(data::read_image(folder.path() + "/a.PNG", {.channels = data::as_stored})),
              values(image));
    EXPECT_EQ(values(data::decode_image(data::encode_png(image), {.channels = data::as_stored})),
              values(image));
  }
  EXPECT_ERROR(data::write_image(folder.path() + "/a.gif", gradient_image(1, 1, 1)), ValueError, ".png");
  EXPECT_ERROR(data::encode_png(gradient_image(1, 1, 5)), ShapeError, "1 to 4 channels");
  EXPECT_ERROR(data::encode_png(gradient_image(1, 1, 1).to(float32)), TypeError, "uint8");
}

TEST(Image, OtherFormatsAreNamed) {
  const Folder folder;
  const std::vector<std::pair<std::string, std::string>> files = {
      {"\0\0\0\x18"s + "ftypheic", "HEIC"},
      {"II*\0"s, "TIFF"},
      {"\xEF\xBB\xBF\n<!DOCTYPE html>", "web page"},
      {"RIFF1234WAVE", "WAV"},
      {"", "empty"},
      {"\x01\xFE", "starts with 01 fe"}};
  for (const auto& [content, name] : files) {
    const std::string path = folder.write("cat.jpg", content);
    EXPECT_ERROR(data::read_image(path), FileError, path, name, "expected a PNG, JPEG");
  }
  EXPECT_EQ(values(data::read_image(folder.write("cat.jpg", Png{.rows = {"\7"}}.file()))), (Values{7, 7, 7}));
  EXPECT_ERROR(data::read_image(folder.path() + "/none.png"), FileError, "none.png", "cannot open");
}

TEST(Image, BadOptionsAreRefused) {
  const Png dot = {.rows = {"a"}};
  EXPECT_ERROR(dot.decode({.channels = 2}), ValueError, "2 channels");
  EXPECT_ERROR(dot.decode({.size = 0}), ValueError, "0 x 0");
  EXPECT_ERROR(dot.decode({.size = 2, .shorter_side = 2}), ValueError, "both");
  EXPECT_ERROR(data::decode_image(Tensor::from({1.0F})), TypeError, "uint8");
  EXPECT_ERROR(data::decode_image(gradient_image(1, 1, 1)), ShapeError, "[length]");
}

}  // namespace
}  // namespace tare::test
