#include <tare/nn/layers.h>
#include <tare/nn/trainer.h>

#include <fstream>

#include "files/checksum.h"
#include "fuzz/fuzz.h"
#include "weights/checksums.h"

namespace tare::test {
namespace {

/// Otherwise no change would get past them.
void mend_checksums(const std::string& path, std::span<const std::byte> bytes) {
  std::vector<std::uint64_t> offsets;
  for (const nn::Extent& extent : nn::read_header(SourceFile(path)).extents) offsets.push_back(extent.offset);
  std::string content(reinterpret_cast<const char*>(bytes.data()), offsets.empty() ? 0 : offsets.back());
  for (std::uint64_t start = 0; const std::uint64_t end : offsets) {
    const std::uint32_t checksum = crc32_of(bytes.first(end).subspan(std::exchange(start, end)));
    content.append(reinterpret_cast<const char*>(&checksum), sizeof(checksum));
  }
  std::ofstream(path, std::ios::binary) << content;
}

}  // namespace

/// The trainer is that of tests/nn/runs/checkpoint-v1.safetensors.
void fuzz(const std::string& path, std::span<const std::byte> bytes) {
  mend_checksums(path, bytes);
  nn::Trainer(nn::Dense(1, {.use_bias = false}), nn::SGD({.momentum = 0.5}), nn::mse).load_checkpoint(path);
}

}  // namespace tare::test
