// A kernel cannot throw. On a bad index it skips the access and leaves a note in a status word on its device,
// which the host turns into an IndexError: at once on the CPU, at its next read on a GPU.
//
//   // In a CPU kernel whose Traits::checks is "label":
//   if (label >= classes && launch.status.word->site == 0) *launch.status.word = {launch.status.site, label,
//   classes};
#pragma once

namespace tare {

struct StatusWord {
  unsigned long long site;  ///< 0 while all is well. The first kernel to set it also writes the rest.
  long long value;
  long long limit;
};

/// As the limit: what was found is no bad index but a NaN or an infinity, for a NonFiniteError.
inline constexpr long long status_not_finite = -0x7FFFFFFFFFFFFFFF;

/// The calling thread's status word, and what identifies the running op and layer in it.
struct StatusRef {
  StatusWord* word = nullptr;
  unsigned long long site = 0;
};

}  // namespace tare
