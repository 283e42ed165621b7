// Decodes BMP with stb_image.
#include <stb_image.h>

#include <climits>
#include <cstring>
#include <memory>

#include "base/fail.h"
#include "files/host_tensor.h"
#include "media/image/decoders.h"

namespace tare::data {

StoredImage decode_bmp(const ImageRequest& request) {
  const auto refuse = [&](std::string_view cause) {
    fail<FileError>("{}: the BMP is damaged or of an unsupported kind ({}); convert it to PNG", request.name,
                    cause);
  };
  if (request.bytes.size() > INT_MAX) refuse("it has over 2 GiB");
  const auto* bytes = reinterpret_cast<const stbi_uc*>(request.bytes.data());
  const auto count = static_cast<int>(request.bytes.size());
  int width = 0, height = 0, channels = 0;
  if (stbi_info_from_memory(bytes, count, &width, &height, &channels) == 0) refuse("it may be compressed");
  const Size2D size(std::abs(std::int64_t{height}), width);  // Rows from the top have a negative height.
  if (size.height < 1 || size.width < 1) refuse("it has no pixels");
  request.check(size);

  // stb_image does not report missing pixels, so check the file's size here.
  const auto number = [&](std::size_t offset, std::size_t bytes) {
    return number_at(request.bytes, offset, bytes, std::endian::little);
  };
  const std::uint64_t start = number(10, 4), bits = number(number(14, 4) == 12 ? 24 : 28, 2);
  if (start + (size.width * bits + 31) / 32 * 4 * (size.height - 1) + (size.width * bits + 7) / 8 >
      request.bytes.size())
    fail<FileError>("{}: the BMP is truncated: {} bytes are too few for {} x {} pixels", request.name, count,
                    size.height, size.width);

  const std::unique_ptr<stbi_uc, decltype(&stbi_image_free)> decoded(
      stbi_load_from_memory(bytes, count, &width, &height, &channels, 0), stbi_image_free);
  if (decoded == nullptr) refuse(stbi_failure_reason());
  const Tensor pixels = host_tensor({size.height, size.width, channels}, uint8);
  std::memcpy(memory_of(pixels).data(), decoded.get(), memory_of(pixels).size());
  return {pixels, size, {}};
}

}  // namespace tare::data
