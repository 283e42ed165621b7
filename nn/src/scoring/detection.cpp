// Mean average precision, for object detection.
#include <tare/nn/detection.h>

#include <cmath>
#include <numeric>

#include "common/checks.h"
#include "select/select.h"

namespace tare::nn {
namespace {

struct Object {
  std::array<double, 4> box;
  double score;
};

/// An image's objects, grouped by label and sorted by descending score.
using ImageObjects = std::map<std::int64_t, std::vector<Object>>;

std::vector<ImageObjects> read_objects(std::string_view what, const Objects& given, bool has_scores) {
  const auto required = [&](Tensor x, std::string_view part) {
    if (!x.defined()) fail<ValueError>("MeanAveragePrecision: the {} have no {}", what, part);
    return x;
  };
  const Tensor boxes = required(given.boxes, "boxes"), labels = required(given.labels, "labels");
  const Tensor scores = has_scores ? required(given.scores, "scores") : labels;
  if (labels.rank() < 1 || labels.rank() > 2 || boxes.shape() != join(labels.shape(), {4}) ||
      scores.shape() != labels.shape()) {
    fail<ShapeError>(
        "MeanAveragePrecision: the {} have boxes of {} and labels of {}, expected [n, 4] and [n], or a batch "
        "of "
        "those, and scores like the labels",
        what, boxes.shape(), labels.shape());
  }
  require_integers("MeanAveragePrecision", "labels", labels.dtype());
  const std::int64_t width = labels.shape()[-1];
  std::vector<std::int64_t> counts(labels.rank() == 2 ? labels.shape()[0] : 1, width);
  for (const Tensor& x : {boxes, labels, scores}) {
    if (const Tensor used = used_rows(x); used.defined()) {
      const std::int64_t rows = std::ranges::count(used.to_vector<std::uint8_t>(), 1);
      labels.rank() == 1 ? void(counts[0] = rows) : counts.resize(rows);
    }
    if (labels.rank() == 2 && x.lengths().defined())
      std::ranges::transform(counts, x.lengths().to_vector<std::int64_t>(), counts.begin(), std::ranges::min);
  }
  const std::vector<double> sides = boxes.to_vector<double>(), all_scores = scores.to_vector<double>();
  const std::vector<std::int64_t> all_labels = labels.to_vector<std::int64_t>();
  std::vector<ImageObjects> images(counts.size());
  for (std::int64_t image = 0; image < std::ssize(images); ++image) {
    for (std::int64_t i = image * width; i < image * width + counts[image]; ++i) {
      if (std::isnan(all_scores[i]))
        fail<ValueError>("MeanAveragePrecision: a score is NaN, so the detections cannot be ranked");
      images[image][all_labels[i]].push_back(
          {{sides[4 * i], sides[4 * i + 1], sides[4 * i + 2], sides[4 * i + 3]}, all_scores[i]});
    }
    for (auto& [label, objects] : images[image])
      std::ranges::stable_sort(objects, std::greater(), &Object::score);
  }
  return images;
}

double iou_of(const Object& a, const Object& b) {
  const auto common = [&](int i) {
    return std::max(std::min(a.box[i + 2], b.box[i + 2]) - std::max(a.box[i], b.box[i]), 0.0);
  };
  const auto area = [](const Object& of) { return (of.box[2] - of.box[0]) * (of.box[3] - of.box[1]); };
  const double both = common(0) * common(1);
  return both > 0 ? both / (area(a) + area(b) - both) : 0;
}

/// At each IoU threshold, matches the detection to the true box that it overlaps most, among those not yet
/// `taken`. The result and each entry of `taken` have one bit for each threshold.
std::uint64_t match(const Object& detection, const std::vector<Object>& truth,
                    const std::vector<double>& thresholds, std::vector<std::uint64_t>& taken) {
  std::vector<double> overlaps;
  overlaps.reserve(truth.size());
  for (const Object& object : truth) overlaps.push_back(iou_of(detection, object));
  std::uint64_t hits = 0;
  for (std::size_t level = 0; level < thresholds.size(); ++level) {
    const std::uint64_t bit = std::uint64_t{1} << level;
    std::optional<std::size_t> best;
    for (std::size_t i = 0; i < truth.size(); ++i) {
      if ((taken[i] & bit) == 0 && overlaps[i] >= (best ? overlaps[*best] : thresholds[level])) best = i;
    }
    if (!best) continue;
    taken[*best] |= bit;
    hits |= bit;
  }
  return hits;
}

/// `precisions` holds the precision at the rank of each true positive.
double average_precision(std::vector<double> precisions, std::int64_t objects) {
  constexpr int levels = 101;
  std::inclusive_scan(precisions.rbegin(), precisions.rend(), precisions.rbegin(), std::ranges::max);
  double total = 0;
  for (std::size_t level = 0, found = 0; level < levels; ++level) {
    const auto recall = [&] { return static_cast<double>(found + 1) / static_cast<double>(objects); };
    while (found < precisions.size() && recall() < static_cast<double>(level) * 0.01) ++found;
    total += found < precisions.size() ? precisions[found] : 0;
  }
  return total / levels;
}

}  // namespace

MeanAveragePrecision::MeanAveragePrecision(MeanAveragePrecisionOptions options)
    : options_(std::move(options)) {
  const std::vector<double>& thresholds = options_.iou_thresholds;
  if (thresholds.empty() || thresholds.size() > 64 ||
      !std::ranges::all_of(thresholds, [](double x) { return x > 0 && x <= 1; }))
    fail<ValueError>(
        "MeanAveragePrecision: there must be 1 to 64 iou_thresholds, each above 0 and at most 1");
  if (options_.max_detections < 1)
    fail<ValueError>("MeanAveragePrecision: got a max_detections of {}, expected at least 1",
                     options_.max_detections);
}

void MeanAveragePrecision::add(const Objects& detected, const Objects& truth) {
  std::vector<ImageObjects> found = read_objects("detections", detected, true),
                            wanted = read_objects("true objects", truth, false);
  if (found.size() != wanted.size())
    fail<ShapeError>("MeanAveragePrecision: got detections for {} images, and true objects for {}",
                     found.size(), wanted.size());
  for (std::size_t image = 0; image < found.size(); ++image) {
    for (const auto& [label, objects] : wanted[image]) classes_[label].objects += std::ssize(objects);
    for (auto& [label, detections] : found[image]) {
      detections.resize(std::min(std::ssize(detections), options_.max_detections));
      const std::vector<Object>& objects = wanted[image][label];
      std::vector<std::uint64_t> taken(objects.size());
      for (const Object& each : detections)
        classes_[label].detections.push_back(
            {each.score, match(each, objects, options_.iou_thresholds, taken)});
    }
  }
}

std::map<std::int64_t, double> MeanAveragePrecision::by_class(std::optional<double> iou_threshold) const {
  std::vector<std::size_t> levels;
  for (std::size_t level = 0; level < options_.iou_thresholds.size(); ++level) {
    if (!iou_threshold || std::abs(*iou_threshold - options_.iou_thresholds[level]) < 1e-6)
      levels.push_back(level);
  }
  if (levels.empty())
    fail<ValueError>("MeanAveragePrecision: {} is not among its iou_thresholds", iou_threshold.value_or(0));
  std::map<std::int64_t, double> results;
  for (const auto& [label, each] : classes_) {
    if (each.objects == 0) continue;
    std::vector<Detection> ranked = each.detections;
    std::ranges::stable_sort(ranked, std::greater(), &Detection::score);
    for (const std::size_t level : levels) {
      std::vector<double> precisions;
      for (std::size_t rank = 0; rank < ranked.size(); ++rank) {
        if ((ranked[rank].hits >> level & 1U) != 0)
          precisions.push_back(static_cast<double>(precisions.size() + 1) / static_cast<double>(rank + 1));
      }
      results[label] +=
          average_precision(std::move(precisions), each.objects) / static_cast<double>(levels.size());
    }
  }
  return results;
}

double MeanAveragePrecision::result(std::optional<double> iou_threshold) const {
  const std::map<std::int64_t, double> each = by_class(iou_threshold);
  double mean = 0;
  for (const auto& [label, value] : each) mean += value / static_cast<double>(each.size());
  return mean;
}

}  // namespace tare::nn
