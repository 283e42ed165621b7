// The bytes as a TFRecord file, as one Example, and as a record with right checksums, which a fuzzer would
// never find by itself.
#include <sys/mman.h>
#include <tare/core/error.h>
#include <tare/data/tfrecord.h>
#include <unistd.h>

#include "formats/tfrecord/frames.h"
#include "fuzz/fuzz.h"

namespace tare::test {
namespace {

void read_all(const data::Dataset& records) {
  for (const data::Sample& sample : records.skip_errors({.at_most = 20}).take(100)) to_string(sample.inputs);
}

void write_checked(const Descriptor& file, std::span<const std::byte> bytes) {
  const std::uint32_t checksum = data::record_checksum(bytes);
  for (const auto part : {bytes, std::span<const std::byte>(std::as_bytes(std::span(&checksum, 1)))}) {
    if (write(file.number, part.data(), part.size()) != std::ssize(part))
      throw std::runtime_error("cannot write");
  }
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
  attempt([&] { data::decode_example(bytes); });
  attempt([&] { read_all(data::tfrecords(path)); });

  const Descriptor framed(memfd_create("framed", MFD_CLOEXEC));
  const std::uint64_t length = bytes.size();
  write_checked(framed, std::as_bytes(std::span(&length, 1)));
  write_checked(framed, bytes);
  const std::vector<Shape> shapes = {{}, {-1}, {2}, {-1, 2}, {-1, -1}, {-1, 2, -1}};
  read_all(data::tfrecords("/proc/self/fd/" + std::to_string(framed.number),
                           {.targets = {"b"},
                            .shapes = {{"a", shapes[length % shapes.size()]}},
                            .defaults = {{"b", Tensor::from({1})}}}));
}

}  // namespace tare::test
