#include "pipeline/assembly.h"

#include <tare/ops/index.h>

#include "autograd/subview.h"
#include "base/fail.h"
#include "device/pinned.h"
#include "files/host_tensor.h"
#include "tensor/axes.h"

namespace tare::data {
namespace {

void copy_device_rows(const Tensor& source, std::span<const Pick> picks, const Tensor& target) {
  if (std::ssize(picks) == target.shape()[0]) {
    std::vector<std::int64_t> positions(picks.size());
    for (const Pick& pick : picks) positions[pick.row] = pick.position;
    target.copy_from(take(source, Tensor::from(positions).to(source.device())));
  } else {
    for (const Pick& pick : picks) target[pick.row].copy_from(source[pick.position]);
  }
}

}  // namespace

Tensor batch_tensor(const Shape& shape, const TensorOptions& options,
                    const std::shared_ptr<PinnedPool>& pinned) {
  if (!options.device.value().is_cpu()) return empty(shape, options);
  const TensorSpec spec = TensorSpec::dense(shape, options.dtype);
  if (auto block = pinned != nullptr ? pinned->take(spec.bytes()) : nullptr)
    return borrow(std::move(block), spec.bytes(), spec);
  return host_tensor(shape, options.dtype);
}

void write_row(const Tensor& batch, std::int64_t row, const Tensor& value) {
  if (value.elements() == 0) return;
  if (!batch.device().is_cpu() || !value.device().is_cpu()) {
    (value.rank() == 0 ? batch[row] : subview("batch", batch[row], {0, 0, value.shape()[0]}))
        .copy_from(value);
    return;
  }
  const std::span<std::byte> rows = memory_of(batch);
  std::ranges::copy(memory_of(value), &rows[row * (rows.size() / batch.shape()[0])]);
}

Sample sample_at(const Batch& all, std::int64_t position) {
  return map(all, [&](const Tensor& x) {
    if (x.lengths().defined())
      return subview("data", x[position], {0, 0, x.lengths()[position].item<std::int64_t>()}).clone();
    if (!x.device().is_cpu()) return x[position].clone();
    Tensor entry = host_tensor(x.shape().slice(1, x.rank()), x.dtype());
    copy_row(x, position, entry);
    return entry;
  });
}

Tensor field_near(const Fields& fields, std::size_t place, const std::string& name) {
  if (place < fields.size() && fields.begin()[static_cast<std::ptrdiff_t>(place)].name == name)
    return fields.begin()[static_cast<std::ptrdiff_t>(place)].tensor;
  return fields.contains(name) ? fields[name] : Tensor();
}

bool is_alike(const Batch& a, const Batch& b, const std::function<bool(const Tensor&, const Tensor&)>& fits) {
  for (const auto part : parts) {
    if ((a.*part).size() != (b.*part).size()) return false;
    for (std::size_t place = 0; const auto& [name, x] : a.*part) {
      const Tensor other = field_near(b.*part, place++, name);
      if (!other.defined() || other.dtype() != x.dtype() || !fits(x, other)) return false;
    }
  }
  return true;
}

void Assembly::admit(const Element& given, int leading) {
  const auto has_lengths = [&](const Tensor& x) { return leading == 1 && x.lengths().defined(); };
  if (!first_) {
    batch_ = map(given.batch, [&](const Tensor& x) {
      const Tensor rows = batch_tensor(join({rows_}, x.shape().slice(leading, x.rank())), like(x), pinned_);
      return has_lengths(x) ? attach_lengths(rows, batch_tensor({rows_}, like(x.lengths()), nullptr)) : rows;
    });
    first_ = given.origin;
  }
  const auto fits = [&](const Tensor& rows, const Tensor& x) {
    return std::equal(rows.shape().begin() + 1, rows.shape().end(), x.shape().begin() + leading,
                      x.shape().end()) &&
           rows.lengths().defined() == has_lengths(x);
  };
  if (is_alike(batch_, given.batch, fits)) return;
  const auto first_entries = [](const Batch& all) { return map(all, [](const Tensor& x) { return x[0]; }); };
  fail<ShapeError>(
      "batch: {} has {}, but {} has {}; give them the same shape with map(), or use padded_batch() for "
      "sequences",
      given.origin, leading == 1 ? first_entries(given.batch) : given.batch, *first_, first_entries(batch_));
}

void Assembly::put(std::int64_t row, const Element& sample) {
  admit(sample, 0);
  for (const auto part : parts) {
    for (std::size_t place = 0; const auto& [name, x] : sample.batch.*part)
      write_row(field_near(batch_.*part, place++, name), row, x.contiguous());
  }
}

void Assembly::put(std::span<const Pick> picks, const Element& all) {
  admit(all, 1);
  const auto copy_rows = [&](const Tensor& source, const Tensor& target) {
    if (source.device().is_cpu() && target.device().is_cpu()) {
      copies_.add(source, picks, target);
    } else {
      copy_device_rows(source, picks, target);
    }
  };
  for (const auto part : parts) {
    for (std::size_t place = 0; const auto& [name, x] : all.batch.*part) {
      const Tensor rows = field_near(batch_.*part, place++, name);
      copy_rows(x, rows);
      if (x.lengths().defined()) copy_rows(x.lengths(), rows.lengths());
    }
  }
}

void Assembly::put(std::span<const Pick> picks, std::span<const Reader> readers,
                   const std::function<Element(std::span<const Element>)>& combine, bool keeps_tensors) {
  const bool is_final = std::ssize(picks) == rows_ && (keeps_tensors || pinned_ == nullptr);
  std::vector<Pick> own(picks.size());
  std::vector<Element> batches;
  for (const Reader& reader : readers) {
    for (std::int64_t i = 0; i < std::ssize(picks); ++i)
      own[i] = {picks[i].position, is_final ? picks[i].row : i};
    Assembly part(std::ssize(picks), is_final ? pinned_ : nullptr);
    reader.fill(own, part);
    batches.push_back({part.finish().batch, part.first_.value()});
  }
  const Element combined = combine(batches);
  if (is_final) {
    batch_ = map(combined.batch, &Tensor::contiguous);
    first_ = combined.origin;
    return;
  }
  for (std::int64_t i = 0; i < std::ssize(picks); ++i) own[i] = {i, picks[i].row};
  put(own, combined);
}

Element Assembly::finish() {
  copies_.run();
  return {std::move(batch_)};
}

}  // namespace tare::data
