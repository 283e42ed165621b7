// NPY and NPZ files: mapped, from memory, and as data sets.
#include <tare/core/error.h>
#include <tare/data/npy.h>

#include "fuzz/fuzz.h"

namespace tare::test {
namespace {

/// Touches every element, which mapping alone does not.
void look_at(const Fields& arrays) {
  for (const auto& [name, x] : arrays) x.clone();
}

void look_at(const data::Dataset& rows) {
  for (const data::Batch& batch : rows.take(8).batch(3)) look_at(batch.inputs);
}

/// One reader's refusal must not keep the bytes from the others.
void attempt(const std::function<void()>& read) {
  try {
    read();
  } catch (const FileError&) {
    return;
  }
}

}  // namespace

void fuzz(const std::string& path, std::span<const std::byte> bytes) {
  const data::NpzLimits limits{.inflated = 16_MiB};
  if (!bytes.empty() && bytes[0] == std::byte{'P'}) {
    attempt([&] { look_at(data::decode_npz(bytes, limits)); });
    attempt([&] { look_at(data::read_npz(path, limits)); });
    look_at(data::from_npz(path, {.limits = limits}));
  } else {
    attempt([&] { look_at(data::decode_npy(bytes)); });
    attempt([&] { look_at(data::read_npy(path)); });
    look_at(data::from_npy(path));
  }
}

}  // namespace tare::test
