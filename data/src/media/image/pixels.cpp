#include "media/image/pixels.h"

#include "base/fail.h"

namespace tare::data {

Pixels::Pixels(std::string_view function, const Tensor& image) {
  if ((image.rank() != 2 && image.rank() != 3) || image.elements() == 0) {
    fail<ShapeError>("{}: got {}, expected one image of [height, width, channels] that is not empty",
                     function, image.shape());
  }
  if (!image.device().is_cpu())
    fail<DeviceError>("{}: got an image on {}, expected one on the host", function, image.device());
  tensor = image.contiguous();
  height = image.shape()[0];
  width = image.shape()[1];
  channels = image.rank() == 3 ? image.shape()[2] : 1;
}

Tensor Pixels::blank(Size2D size) const {
  Shape shape = tensor.shape();
  shape[0] = size.height;
  shape[1] = size.width;
  return host_tensor(shape, tensor.dtype());
}

void check_size(std::string_view function, Size2D size) {
  if (size.height < 1 || size.width < 1 || size.height > max_image_pixels / size.width) {
    fail<ValueError>("{}: got a size of {} x {}, expected from 1 to {} pixels", function, size.height,
                     size.width, with_commas(max_image_pixels));
  }
}

Size2D with_shorter_side(Size2D size, std::int64_t side) {
  const std::int64_t shorter = std::min(size.height, size.width);
  return {size.height * side / shorter, size.width * side / shorter};
}

}  // namespace tare::data
