#include <sys/mman.h>
#include <tare/core/error.h>
#include <tare/core/runtime.h>
#include <unistd.h>

#include <cstdint>

#include "fuzz/fuzz.h"

// NOLINTNEXTLINE(readability-identifier-naming)
extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  static const int file = memfd_create("input", MFD_CLOEXEC);
  if (ftruncate(file, 0) != 0 || pwrite(file, data, size, 0) != static_cast<ssize_t>(size))
    throw std::runtime_error("cannot write the input");
  tare::set_verbosity(tare::LogLevel::silent);
  try {
    tare::test::fuzz("/proc/self/fd/" + std::to_string(file), std::as_bytes(std::span(data, size)));
  } catch (const tare::Error&) {  // NOLINT(bugprone-empty-catch)
    // A refusal is the right answer to most inputs.
  }
  return 0;
}
