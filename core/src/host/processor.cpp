// Runs before anything else in the library, and is the one file that is compiled for any x86-64. So it must
// use nothing inline, of which the linker might keep another file's copy.
#include <unistd.h>

namespace {

[[gnu::constructor(101)]] void require_avx2() {
  __builtin_cpu_init();
  if (__builtin_cpu_supports("x86-64-v3") != 0) return;
  constexpr char message[] =
      "Tare needs a processor with AVX2 and FMA (x86-64-v3, since about 2013), and this one lacks them. In a "
      "virtual "
      "machine, pass the host's processor type through.\n";
  [[maybe_unused]] const ssize_t written = write(STDERR_FILENO, message, sizeof(message) - 1);
  _exit(1);
}

}  // namespace
