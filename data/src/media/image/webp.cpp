// Decodes WebP with libwebp.
#include <webp/demux.h>

#include <memory>

#include "base/fail.h"
#include "files/host_tensor.h"
#include "media/image/decoders.h"

namespace tare::data {

StoredImage decode_webp(const ImageRequest& request) {
  const auto refuse = [&] { fail<FileError>("{}: the WebP image is truncated or damaged", request.name); };
  const WebPData data{reinterpret_cast<const std::uint8_t*>(request.bytes.data()), request.bytes.size()};
  const std::unique_ptr<WebPDemuxer, decltype(&WebPDemuxDelete)> chunks(WebPDemux(&data), WebPDemuxDelete);
  if (chunks == nullptr) refuse();
  const Size2D size(WebPDemuxGetI(chunks.get(), WEBP_FF_CANVAS_HEIGHT),
                    WebPDemuxGetI(chunks.get(), WEBP_FF_CANVAS_WIDTH));
  request.check(size);

  // The decoder of animations takes a still image as one frame.
  const std::unique_ptr<WebPAnimDecoder, decltype(&WebPAnimDecoderDelete)> frames(
      WebPAnimDecoderNew(&data, nullptr), WebPAnimDecoderDelete);
  std::uint8_t* rgba = nullptr;
  int time = 0;
  if (frames == nullptr || WebPAnimDecoderGetNext(frames.get(), &rgba, &time) == 0) refuse();
  const int channels = (WebPDemuxGetI(chunks.get(), WEBP_FF_FORMAT_FLAGS) & ALPHA_FLAG) != 0 ? 4 : 3;
  const Tensor pixels = host_tensor({size.height, size.width, channels}, uint8);
  std::uint8_t* out = memory_of<std::uint8_t>(pixels).data();
  for (std::int64_t i = 0; i < size.height * size.width; ++i)
    std::copy_n(rgba + 4 * i, channels, out + channels * i);

  WebPChunkIterator exif = {};
  WebPDemuxGetChunk(chunks.get(), "EXIF", 1, &exif);
  const Orientation orientation =
      request.orientation(std::as_bytes(std::span(exif.chunk.bytes, exif.chunk.size)));
  WebPDemuxReleaseChunkIterator(&exif);
  return {pixels, size, orientation};
}

}  // namespace tare::data
