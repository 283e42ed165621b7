#include <fmt/format.h>

#include <charconv>
#include <cmath>
#include <filesystem>
#include <fstream>
#include <map>
#include <set>

#include "scenes.h"

namespace {

using namespace tare;
namespace fs = std::filesystem;

constexpr int most_classes = 10000;

struct Entry {
  std::string image;
  std::vector<double> boxes = {};  ///< The corners of each box, as fractions of the image's size.
  std::vector<std::int64_t> labels = {};
};

std::string lower(std::string name) {
  for (char& letter : name) letter = static_cast<char>(std::tolower(static_cast<unsigned char>(letter)));
  return name;
}

/// Returns whether `file` is a YAML config that declares key points. A label line with a box and key points
/// looks just like an outline, so only the config can tell them apart.
bool declares_key_points(const fs::path& file) {
  if (lower(file.extension()) != ".yaml" && lower(file.extension()) != ".yml") return false;
  for (const data::Sample& line : data::text_lines(file.string())) {
    if (data::to_text(line.inputs).starts_with("kpt_shape")) return true;
  }
  return false;
}

/// Parses one label line and adds its box to `entry`. An outline is replaced by its bounding box.
void add_object(const std::vector<std::string>& words, const std::string& place, Entry& entry) {
  std::vector<double> n;
  for (const std::string& word : words) {
    const char* end = word.data() + word.size();
    if (std::from_chars(word.data(), end, n.emplace_back()).ptr != end || !std::isfinite(n.back()))
      throw FileError(fmt::format("{}: got '{}', expected numbers with spaces between them", place, word));
  }
  if (n.size() < 5 || n.size() % 2 == 0)
    throw FileError(
        fmt::format("{}: got {} numbers, expected a class, x, y, width and height", place, n.size()));
  if (n[0] != std::floor(n[0]) || n[0] < 0 || n[0] >= most_classes)
    throw FileError(fmt::format("{}: got the class {}, expected a whole number from 0 to {}", place, n[0],
                                most_classes - 1));
  if (!std::all_of(n.begin() + 1, n.end(), [](double share) { return std::abs(share - 0.5) <= 0.55; }))
    throw FileError(fmt::format(
        "{}: coordinates must be fractions of the image's size, from 0 to 1, not pixels or key points",
        place));
  if (n.size() == 5) n = {n[0], n[1] - n[3] / 2, n[2] - n[4] / 2, n[1] + n[3] / 2, n[2] + n[4] / 2};
  std::array<double, 4> box{1, 1, 0, 0};
  for (std::size_t i = 1; i < n.size(); ++i) {
    const std::size_t axis = (i - 1) % 2;
    box[axis] = std::clamp(n[i], 0.0, box[axis]);
    box[axis + 2] = std::clamp(n[i], box[axis + 2], 1.0);
  }
  entry.boxes.insert(entry.boxes.end(), box.begin(), box.end());
  entry.labels.push_back(static_cast<std::int64_t>(n[0]));
}

/// Returns the key that pairs an image with its label file: the path without its extension, and without any
/// folder named `images` or `labels`.
std::string key_of(const fs::path& file) {
  fs::path key;
  for (const fs::path& part : file.parent_path()) {
    if (lower(part) != "images" && lower(part) != "labels") key /= lower(part);
  }
  return key / file.stem();
}

/// Returns 2 for a file under a validation folder, 1 under a test folder, and 0 (training) otherwise.
int role_of(const fs::path& key) {
  const auto is_within = [&](std::string_view start) {
    return std::ranges::any_of(key.parent_path(), [&](const fs::path& part) {
      const std::string name = part;
      return name.substr(0, name.find_first_of("0123456789_-")) == start;
    });
  };
  return is_within("val") || is_within("valid") || is_within("validation") ? 2 : is_within("test") ? 1 : 0;
}

/// Warns about images without labels (backgrounds) and labels without images (deleted images). If both occur,
/// the file names were probably meant to match, so it throws instead.
void check_pairs(const std::map<std::string, std::string>& images,
                 std::map<std::string, std::string> labels) {
  std::vector<std::string> unlabelled;
  for (const auto& [image, key] : images) {
    if (!labels.contains(key)) unlabelled.push_back(image);
  }
  for (const auto& [image, key] : images) labels.erase(key);
  // Lists of classes and of images are .txt files too, but do not start with a number.
  std::erase_if(labels, [](const auto& each) {
    return std::isdigit(static_cast<unsigned char>(std::ifstream(each.second).get())) == 0;
  });
  if (!unlabelled.empty() && !labels.empty()) {
    throw FileError(fmt::format(
        "{} has no labels, and {} has no image, so their names may not match; if the image shows no "
        "object, give it an empty .txt file",
        unlabelled[0], labels.begin()->second));
  }
  if (!unlabelled.empty())
    write_log(LogLevel::warning,
              fmt::format("{} images have no labels, and so count as backgrounds, such as {}",
                          unlabelled.size(), unlabelled[0]));
  if (!labels.empty())
    write_log(LogLevel::warning,
              fmt::format("{} label files have no JPEG, PNG, BMP, GIF or WebP image, such as {}",
                          labels.size(), labels.begin()->second));
}

/// Returns the training, test and validation entries. An image without a label file has no objects.
std::array<std::vector<Entry>, 3> read_entries(const fs::path& folder) {
  static const std::set<std::string> image_types{".jpg", ".jpeg", ".png", ".bmp", ".gif", ".webp"};
  if (!fs::is_directory(folder))
    throw FileError(folder.string() + ": expected a folder with images and labels");
  std::map<std::string, std::string> images, labels;
  bool has_key_points = false;
  for (const fs::directory_entry& file :
       fs::recursive_directory_iterator(folder, fs::directory_options::follow_directory_symlink)) {
    const fs::path relative = file.path().lexically_relative(folder);
    if (std::ranges::any_of(relative, [](const fs::path& part) { return part.string().starts_with('.'); }))
      continue;
    if (image_types.contains(lower(relative.extension()))) images[file.path()] = key_of(relative);
    if (lower(relative.extension()) == ".txt") labels[key_of(relative)] = file.path();
    has_key_points |= declares_key_points(file.path());
  }
  check_pairs(images, labels);
  std::array<std::vector<Entry>, 3> entries;
  for (const auto& [image, key] : images) {
    Entry& entry = entries.at(role_of(key)).emplace_back(Entry{image});
    if (!labels.contains(key)) continue;
    for (int line = 1; const data::Sample& text : data::text_lines(labels[key])) {
      std::vector<std::string> words = data::split_words(data::to_text(text.inputs));
      if (has_key_points && words.size() > 5) words.resize(5);
      if (!words.empty()) add_object(words, fmt::format("{}, line {}", labels[key], line), entry);
      ++line;
    }
  }
  return entries;
}

Scenes scenes_from(std::vector<Entry> entries, std::int64_t size) {
  const auto all = std::make_shared<const std::vector<Entry>>(std::move(entries));
  return {std::ssize(*all), [all, size](std::int64_t index, data::Random& /*random*/) {
            const auto& [image, boxes, labels] = (*all)[index];
            return data::LabelledImage{data::read_image(image, {.size = size, .full_depth = false}),
                                       (Tensor::from(boxes, {std::ssize(labels), 4}) * size).to(float32),
                                       Tensor::from(labels)};
          }};
}

}  // namespace

SceneSplits yolo_folder(const std::string& folder, std::int64_t size) {
  auto [train, test, validation] = read_entries(folder);
  if (!validation.empty()) test = std::move(validation);
  if (test.empty()) {  // Count backgrounds separately, so that both splits get images with objects.
    std::array<std::size_t, 2> seen{};
    for (Entry& entry : std::exchange(train, {}))
      (seen.at(entry.labels.empty() ? 0 : 1)++ % 5 == 1 ? test : train).push_back(std::move(entry));
  }
  std::int64_t classes = 0;
  for (const auto& [part, use] : {std::pair(&train, "train"), {&test, "test"}}) {
    if (std::ranges::all_of(*part, [](const Entry& entry) { return entry.labels.empty(); })) {
      throw FileError(
          fmt::format("{}: there is no object to {} on, in {} images; expected a folder that holds both "
                      "images/NAME.jpg and labels/NAME.txt, for at least two images",
                      folder, use, part->size()));
    }
    for (const Entry& entry : *part) {
      for (const std::int64_t label : entry.labels) classes = std::max(classes, label + 1);
    }
  }
  return {scenes_from(std::move(train), size), scenes_from(std::move(test), size), classes};
}
