// Checks for AVX2 before anything else in the library runs. This is the only file that is compiled for
// baseline x86-64. It must not call inline functions, because the linker might keep another file's AVX2 copy
// of them.
#include <unistd.h>

namespace {

[[gnu::constructor(101)]] void require_avx2() {
  __builtin_cpu_init();
  if (__builtin_cpu_supports("x86-64-v3") != 0) return;
  constexpr char message[] =
      "Tare needs a processor with AVX2 and FMA (x86-64-v3, since about 2013), and this one lacks them. In a "
      "virtual machine, pass the host's processor type through.\n";
  [[maybe_unused]] const ssize_t written = write(STDERR_FILENO, message, sizeof(message) - 1);
  _exit(1);
}

}  // namespace
