#include <filesystem>

#include "scenes.h"

namespace {

using namespace tare;

/// Returns the item with its black margin cropped off.
Tensor trimmed(const Tensor& item) {
  const Tensor places = nonzero(item > 16);
  const std::vector<std::int64_t> first = min(places, 0).to_vector<std::int64_t>(),
                                  last = max(places, 0).to_vector<std::int64_t>();
  return data::crop(item, first[0], first[1], {last[0] - first[0] + 1, last[1] - first[1] + 1});
}

/// Each scene has up to four items, placed so that they do not overlap.
Scenes scenes_of(const std::string& prefix, std::int64_t count, std::int64_t size) {
  const Tensor items = data::read_idx(prefix + "-images-idx3-ubyte.gz"),
               classes = data::read_idx(prefix + "-labels-idx1-ubyte.gz");
  return {count, [=](std::int64_t /*index*/, data::Random& random) {
            const Tensor canvas = zeros({size, size}, like(items));
            std::vector<std::int64_t> boxes, labels;
            for (int attempt = 0; attempt < 12 && labels.size() < 4; ++attempt) {
              const std::int64_t which = random.integer(0, items.shape()[0]),
                                 side = random.integer(size * 5 / 16, size * 9 / 16);
              const std::int64_t left = random.integer(0, size - side + 1),
                                 top = random.integer(0, size - side + 1);
              bool is_free = true;
              for (std::size_t i = 0; i < boxes.size(); i += 4)
                is_free &= left >= boxes[i + 2] || left + side <= boxes[i] || top >= boxes[i + 3] ||
                           top + side <= boxes[i + 1];
              if (!is_free) continue;
              const Tensor item = trimmed(data::resize(items[which], side));
              const std::int64_t right = left + item.shape()[1], bottom = top + item.shape()[0];
              slice(slice(canvas, 0, {top, bottom}), 1, {left, right}).copy_from(item);
              boxes.insert(boxes.end(), {left, top, right, bottom});
              labels.push_back(classes[which].item<std::int64_t>());
            }
            return data::LabelledImage{tile(expand_dims(canvas, 2), {3}),
                                       Tensor::from(boxes, {std::ssize(labels), 4}).to(float32),
                                       Tensor::from(labels)};
          }};
}

}  // namespace

SceneSplits fashion_scenes(std::int64_t size) {
  const std::string folder = "/usr/share/datasets/fashion-mnist";
  if (!std::filesystem::is_directory(folder))
    throw FileError("found no data: pass --data DIR, or install Debian's dataset-fashion-mnist");
  return {scenes_of(folder + "/train", 20000, size), scenes_of(folder + "/t10k", 2000, size), 10};
}
