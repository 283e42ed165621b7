// Files that others made, against what Pillow and SciPy read in them. tools/formats/media.py writes the
// table.
#include <filesystem>
#include <fstream>

#include "data/media_support.h"

namespace tare::test {
namespace {

const std::string folder = TARE_SOURCE_DIR "/../shared/data/formats/";

/// `view` is a number of channels or "full" for an image, and the rate for a sound.
Tensor read_media(const std::string& name, const std::string& view) {
  if (name.starts_with("wav/")) {
    const data::Audio audio = data::read_audio(folder + name);
    EXPECT_EQ(std::to_string(audio.rate), view) << name;
    return audio.samples;
  }
  if (view == "full")
    return data::read_image(folder + name, {.channels = data::as_stored, .full_depth = true});
  return data::read_image(folder + name, {.channels = std::stoi(view), .full_depth = false});
}

TEST(RealMedia, ReadAsPillowAndSciPyDo) {
  if (!std::filesystem::exists(folder)) GTEST_SKIP() << folder << " is absent";
  std::ifstream table(TARE_SOURCE_DIR "/tests/data/expected/media.tsv");
  int rows = 0;
  for (std::string name, view, shape, checksum; table >> name >> view >> shape >> checksum; ++rows) {
    const Tensor x = read_media(name, view);
    std::string extents;
    for (const std::int64_t extent : x.shape())
      extents += (extents.empty() ? "" : "x") + std::to_string(extent);
    std::vector<std::byte> bytes(x.elements() * size_of(x.dtype()));
    x.copy_to_memory(bytes.data(), bytes.size());
    EXPECT_EQ(extents, shape) << name;
    EXPECT_EQ(crc_of(bytes), std::stoul(checksum, nullptr, 16)) << name << " as " << view;
  }
  EXPECT_GT(rows, 100);
}

}  // namespace
}  // namespace tare::test
