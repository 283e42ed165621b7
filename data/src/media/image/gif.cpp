// Decodes GIF with giflib.
#include <gif_lib.h>

#include <cstring>

#include "base/fail.h"
#include "files/host_tensor.h"
#include "media/image/decoders.h"

namespace tare::data {
namespace {

/// Reads only the first frame of a GIF. DGifSlurp() would decode every frame.
class GifReader {
 public:
  explicit GifReader(const ImageRequest& request) : request_(request), rest_(request.bytes) {
    const auto read = [](GifFileType* file, GifByteType* to, int wanted) {
      ByteSpan& rest = static_cast<GifReader*>(file->UserData)->rest_;
      const std::size_t count = std::min<std::size_t>(wanted, rest.size());
      std::memcpy(to, std::exchange(rest, rest.subspan(count)).data(), count);
      return static_cast<int>(count);
    };
    int error = 0;
    file = DGifOpen(this, read, &error);
    require(file != nullptr);
  }
  ~GifReader() { DGifCloseFile(file, nullptr); }
  GifReader(const GifReader&) = delete;
  GifReader& operator=(const GifReader&) = delete;

  void require(bool is_sound) const {
    if (!is_sound)
      fail<FileError>("{}: the GIF is truncated or damaged, near byte {}", request_.name,
                      request_.bytes.size() - rest_.size());
  }

  /// Returns the index of the frame's transparent colour, or -1.
  int find_frame() const {
    GraphicsControlBlock control{
        .DisposalMode = 0, .UserInputFlag = false, .DelayTime = 0, .TransparentColor = NO_TRANSPARENT_COLOR};
    for (GifRecordType type = UNDEFINED_RECORD_TYPE;
         DGifGetRecordType(file, &type) == GIF_OK && type != TERMINATE_RECORD_TYPE;) {
      if (type == IMAGE_DESC_RECORD_TYPE) {
        require(DGifGetImageDesc(file) == GIF_OK);
        return control.TransparentColor;
      }
      int code = 0;
      GifByteType* block = nullptr;
      require(DGifGetExtension(file, &code, &block) == GIF_OK);
      if (code == GRAPHICS_EXT_FUNC_CODE && block != nullptr)
        DGifExtensionToGCB(block[0], block + 1, &control);
      while (block != nullptr) require(DGifGetExtensionNext(file, &block) == GIF_OK);
    }
    require(false);
    return NO_TRANSPARENT_COLOR;
  }

  GifFileType* file = nullptr;

 private:
  const ImageRequest& request_;
  ByteSpan rest_;
};

}  // namespace

StoredImage decode_gif(const ImageRequest& request) {
  const GifReader reader(request);
  const int transparent = reader.find_frame();
  const GifImageDesc& frame = reader.file->Image;
  const ColorMapObject* palette = frame.ColorMap != nullptr ? frame.ColorMap : reader.file->SColorMap;
  reader.require(frame.Width > 0 && frame.Height > 0 && palette != nullptr);
  const Size2D size(std::max(reader.file->SHeight, frame.Top + frame.Height),
                    std::max(reader.file->SWidth, frame.Left + frame.Width));
  request.check(size);

  const Tensor indices = host_tensor({size.height, size.width, 1}, uint8);
  const std::span canvas = memory_of<GifByteType>(indices);
  std::ranges::fill(canvas, std::max(transparent, 0));
  using Passes = std::vector<std::pair<int, int>>;
  for (const auto& [first, step] :
       frame.Interlace ? Passes{{0, 8}, {4, 8}, {2, 4}, {1, 2}} : Passes{{0, 1}}) {
    for (std::int64_t y = first; y < frame.Height; y += step)
      reader.require(DGifGetLine(reader.file, &canvas[(frame.Top + y) * size.width + frame.Left],
                                 frame.Width) == GIF_OK);
  }
  if (request.options.palette_indices) return {indices, size, {}};

  const Tensor pixels = host_tensor({size.height, size.width, transparent >= 0 ? 4 : 3}, uint8);
  std::uint8_t* out = memory_of<std::uint8_t>(pixels).data();
  for (const int index : canvas) {
    const GifColorType colour = index < palette->ColorCount ? palette->Colors[index] : GifColorType{};
    out = std::ranges::copy(std::array{colour.Red, colour.Green, colour.Blue}, out).out;
    if (transparent >= 0) *out++ = index == transparent ? 0 : 0xFF;
  }
  return {pixels, size, {}};
}

}  // namespace tare::data
