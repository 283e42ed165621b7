#include <tare/data/image.h>

#include <filesystem>

#include "base/environment.h"
#include "base/fail.h"
#include "files/files.h"
#include "files/host_tensor.h"

namespace tare::data {

void write_image(const std::string& path, const Tensor& image, const JpegOptions& options) {
  const std::string extension = lower_case(std::filesystem::path(path).extension().string());
  if (extension != ".png" && extension != ".jpg" && extension != ".jpeg")
    fail<ValueError>("write_image: got the name {}, expected one that ends in .png, .jpg or .jpeg", path);
  const Tensor bytes = extension == ".png" ? encode_png(image) : encode_jpeg(image, options);
  ReplacementFile file(path);
  file.write(memory_of(bytes));
  file.commit();
}

}  // namespace tare::data
