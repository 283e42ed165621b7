// Data sets whose samples are the rows of tensors.

#include <tare/ops/view.h>

#include "base/fail.h"
#include "files/checksum.h"
#include "files/host_tensor.h"
#include "pipeline/assembly.h"
#include "pipeline/records.h"

namespace tare::data {
namespace {

/// Identifies tensors by a checksum, because they have no path or modification time.
std::string description_of(const Batch& all, std::int64_t samples) {
  std::uint32_t checksum = 0;
  const auto add = [&](const Tensor& x) {
    const std::int64_t at_once = std::max<std::int64_t>(
        (1 << 18) / std::max<std::int64_t>(x.elements() / std::max<std::int64_t>(samples, 1), 1), 1);
    for (std::int64_t first = 0; first < samples; first += at_once) {
      const Tensor rows = slice(x, 0, {first, first + at_once}).to(Device::cpu()).contiguous();
      checksum = crc32_of(memory_of(rows), checksum);
    }
  };
  map(all, [&](const Tensor& x) {
    add(x);
    if (x.lengths().defined()) add(x.lengths());
    return x;
  });
  return text("{} with the checksum {:08x}", all, checksum);
}

Stage rows_of(std::string description, const Batch& given, const std::shared_ptr<const std::string>& file) {
  const std::int64_t samples = samples_in(file != nullptr ? *file : "from_tensors", given);
  const OwnerScope owner(memory::Kind::data);
  const Element all{
      map(given, [](const Tensor& x) { return x.device().is_cpu() ? x.detach() : x.detach().contiguous(); }),
      {file}};
  Stage stage{std::move(description), {}, Extent::of(samples)};
  stage.index = [all](const Context&) {
    return Reader{[all](std::int64_t position) {
                    return Element{sample_at(all.batch, position), {all.origin.file, "sample", position}};
                  },
                  [all](std::span<Pick> picks, Assembly& batch) { batch.put(picks, all); }};
  };
  if (file == nullptr) stage.rows = all.batch;
  stage.sign = [all, samples](Provenance& provenance) {
    if (all.origin.file != nullptr) {
      provenance.files.push_back(*all.origin.file);
    } else {
      provenance.stages.push_back(description_of(all.batch, samples));
    }
  };
  return stage;
}

}  // namespace

Dataset from_tensors(const Fields& inputs, const Fields& targets, const Fields& weights) {
  return Stage::make(rows_of("tensors", {inputs, targets, weights}, nullptr));
}

Dataset file_source(const std::string& path, const std::string& description, const Batch& all) {
  return Stage::make(rows_of(description, all, std::make_shared<const std::string>(path)));
}

Dataset converted(const Dataset& raw, std::function<Batch(const Batch&)> convert) {
  Stage stage{"convert", {raw}, Stage::of(raw).extent};
  stage.index = [raw, convert = std::move(convert)](const Context& context) {
    const Reader reader = Stage::of(raw).index(context);
    const auto get = [=](std::int64_t position) {
      const Element sample = reader.get(position);
      Assembly one(1, nullptr);
      one.put(0, sample);
      return Element{sample_at(convert(one.finish().batch), 0), sample.origin};
    };
    const auto copy = [=](std::span<Pick> picks, Assembly& batch) {
      const auto combine = [&](std::span<const Element> rows) {
        return Element{convert(rows[0].batch), rows[0].origin};
      };
      batch.put(picks, {&reader, 1}, combine, false);
    };
    return Reader{get, copy};
  };
  return Stage::make(std::move(stage));
}

}  // namespace tare::data
