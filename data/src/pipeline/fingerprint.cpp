// A fingerprint is a list of triples: a subject, a sum of its values with pseudo-random weights, and the
// values' Euclidean norm, which scales the tolerance. The subject is -1 for the sources. For probed samples,
// it is the number of user functions that they have passed through.
#include "pipeline/fingerprint.h"

#include <tare/core/autograd.h>
#include <tare/ops/view.h>

#include <cmath>
#include <filesystem>

#include "base/owner.h"
#include "files/checksum.h"
#include "files/files.h"
#include "pipeline/stage.h"

namespace tare::data {
namespace {

constexpr double sources = -1;
constexpr std::int64_t most_bytes = 256 << 20, most_files = 1024, samples_to_probe = 16;

/// A summary of a sequence of numbers that changes only slightly when the numbers do.
struct Sketch {
  void add(const Tensor& x) {
    for (const double value : x.to_vector<double>()) {
      std::uint64_t bits = ++count * 0x9E3779B97F4A7C15;
      bits = (bits ^ bits >> 29U) * 0xBF58476D1CE4E5B9;
      const double term = std::abs(value) < 1e100 ? value : 1;  // NaN becomes 1 too.
      sum += term * static_cast<double>(static_cast<std::int64_t>(bits)) * 0x1p-63;
      squares += term * term;
    }
  }
  void append_to(std::vector<double>& triples, double subject) const {
    triples.insert(triples.end(), {subject, sum, std::sqrt(squares)});
  }
  friend bool operator==(const Sketch&, const Sketch&) = default;

  std::uint64_t count = 0;
  double sum = 0, squares = 0;
};

/// Adds one triple per field, so that large inputs do not hide a change in the labels.
void add_rows(const Batch& all, std::vector<double>& triples) {
  map(all, [&](const Tensor& x) {
    const std::int64_t rows = x.shape()[0],
                       bytes = x.elements() * static_cast<std::int64_t>(size_of(x.dtype()));
    const std::int64_t at_once = std::max<std::int64_t>(
        (1 << 16) / std::max<std::int64_t>(x.elements() / std::max<std::int64_t>(rows, 1), 1), 1);
    Sketch sketch;
    for (std::int64_t first = 0; first < rows; first += at_once * (1 + bytes / most_bytes))
      sketch.add(slice(x, 0, {first, first + at_once}));
    sketch.append_to(triples, sources);
    return x;
  });
}

/// Continues `checksum` over a file. If the file is larger than `budget`, only evenly spaced pieces are read.
std::uint32_t checksum_of(const SourceFile& file, std::uint64_t budget, std::uint32_t checksum) {
  constexpr std::uint64_t piece = 64 << 10;
  for (std::uint64_t offset = 0; offset < file.size(); offset += piece * (1 + file.size() / budget))
    checksum = crc32_of(file, offset, std::min(piece, file.size() - offset), checksum);
  return checksum;
}

/// Returns false if any file is not a regular file, such as a pipe, which can be read only once.
bool add_files(const std::vector<std::string>& paths, std::vector<double>& triples) {
  const std::int64_t count = std::ssize(paths);
  std::uint32_t checksum = 0;
  bool are_regular = true;
  for (std::int64_t i = 0; i < count; i += 1 + count / most_files) {
    std::error_code ignored;
    are_regular &= std::filesystem::is_regular_file(paths[i], ignored);
    if (are_regular)
      checksum = checksum_of(SourceFile(paths[i]), most_bytes / std::min(count, most_files), checksum);
  }
  triples.insert(triples.end(),
                 {sources, static_cast<double>(checksum), 0, sources, static_cast<double>(count), 0});
  return are_regular;
}

/// Returns one sketch each for the inputs, the targets and the weights of a few samples.
std::array<Sketch, 3> probe(const Stage& stage, std::uint64_t epoch) {
  const Context context{
      .epoch = epoch, .threads = Context::Threads::none, .needs_order = true, .is_unshuffled = true};
  const std::int64_t size = stage.index ? stage.extent.elements.value() : samples_to_probe;
  const Reader reader = stage.index ? stage.index(context) : Reader();
  const Cursor next = stage.index ? Cursor() : stage.open(context);
  std::array<Sketch, 3> sketches;
  for (std::int64_t position = 0; position < size; position += (size - 1) / samples_to_probe + 1) {
    const std::optional<Element> sample = next ? next() : reader.get(position);
    for (std::size_t part = 0; sample && part < parts.size(); ++part) {
      for (const auto& [name, x] : sample->batch.*parts[part]) sketches[part].add(x);
    }
  }
  return sketches;
}

/// Returns false if probing could consume samples, as it might with a generator or a pipe.
bool can_be_read_again(const Stage& last, bool are_files_regular) {
  bool can = true;
  last.visit([&](const Stage& stage) {
    if (stage.sources.empty() && !stage.index) can &= are_files_regular && !stage.calls_user_code;
  });
  return can;
}

void add_probes(const Stage& stage, bool are_files_regular, std::vector<double>& triples) {
  if (!stage.extent.is_batched() && can_be_read_again(stage, are_files_regular)) {
    try {
      const std::array<Sketch, 3> sketches = probe(stage, 0);
      if (random_stage(stage) == nullptr && sketches == probe(stage, 1)) {
        double number = 0;
        stage.visit([&](const Stage& earlier) { number += earlier.calls_user_code ? 1 : 0; });
        for (const Sketch& sketch : sketches) sketch.append_to(triples, number);
        return;
      }
    } catch (const Error&) {  // NOLINT(bugprone-empty-catch): the training loop will report the error.
    }
  }
  for (const Dataset& source : stage.sources) add_probes(Stage::of(source), are_files_regular, triples);
}

std::map<double, std::vector<std::pair<double, double>>> by_subject(const std::vector<double>& triples) {
  std::map<double, std::vector<std::pair<double, double>>> all;
  for (std::size_t i = 0; i + 2 < triples.size(); i += 3) {
    if (!std::isnan(triples[i])) all[triples[i]].emplace_back(triples[i + 1], triples[i + 2]);
  }
  return all;
}

}  // namespace

std::vector<double> fingerprint(const Dataset& data) {
  const NoGrad no_grad;
  const OwnerScope owner(nullptr, memory::Kind::data);
  const Stage& last = Stage::of(data);
  std::vector<double> triples;
  Provenance provenance;
  double samples = 0;
  last.visit([&](const Stage& stage) {
    if (stage.sources.empty()) samples += static_cast<double>(stage.extent.samples.value_or(0));
    if (stage.rows) add_rows(*stage.rows, triples);
    if (stage.sign && stage.sources.empty() && !stage.rows) stage.sign(provenance);
  });
  triples.insert(triples.end(), {sources, samples, 0});
  const bool are_files_regular = add_files(provenance.files, triples);
  add_probes(last, are_files_regular, triples);
  return triples;
}

bool are_of_same_data(const std::vector<double>& first, const std::vector<double>& second) {
  const auto agree = [](const auto& a, const auto& b) {
    return std::abs(a.first - b.first) <= 1e-5 * a.second;
  };
  const auto others = by_subject(second);
  return std::ranges::all_of(by_subject(first), [&](const auto& subject) {
    const auto found = others.find(subject.first);
    return found == others.end() || std::ranges::equal(subject.second, found->second, agree);
  });
}

}  // namespace tare::data
