#include "loading_files.h"

#include <fmt/core.h>
#include <tare/tare.h>

#include <filesystem>

using namespace tare;

namespace {

constexpr int classes = 4, files_per_class = 16;

/// The folder gets its name only once it is whole.
void make_folder(const std::string& folder, const std::function<void(const std::string& stem)>& write) {
  if (std::filesystem::exists(folder)) return;
  const std::string partial = folder + ".partial";
  for (int label = 0; label < classes; ++label) {
    std::filesystem::create_directories(fmt::format("{}/{}", partial, label));
    for (int i = 0; i < files_per_class; ++i) write(fmt::format("{}/{}/{}", partial, label, i));
  }
  std::filesystem::rename(partial, folder);
}

Tensor noise(const Shape& shape) { return random_uniform(shape, {.device = Device::cpu()}) - 0.5; }

/// Like a photograph, it has detail at every scale, and only the coarser detail has colour.
Tensor photo() {
  Tensor levels = full({375, 500, 3}, 128, {.device = Device::cpu()});
  for (std::int64_t cells = 3; cells <= 384; cells *= 2)
    levels = levels + 70 * data::resize(noise({cells, cells, cells < 50 ? 3 : 1}), {375, 500});
  return clip(levels, 0, 255).to(uint8);
}

}  // namespace

void make_photos(const std::string& folder) {
  make_folder(folder, [](const std::string& stem) { data::write_image(stem + ".jpg", photo()); });
}

void make_clips(const std::string& folder, int rate) {
  data::Random random(0);
  make_folder(folder, [&](const std::string& stem) {
    data::write_wav(stem + ".wav", {noise({random.integer(rate * 9 / 10, rate + 1), 1}), rate});
  });
}
