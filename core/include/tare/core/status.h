// How a kernel reports a bad index. A kernel cannot throw, so it skips the access and records the error in a
// status word on its device. The host turns that record into an IndexError: at once on the CPU, and at the
// next read of a value on a GPU.
//
//   // In a CPU kernel whose Traits::checks is "label":
//   if (label >= classes && launch.status.word->site == 0)
//     *launch.status.word = {launch.status.site, label, classes};
#pragma once

namespace tare {

/// The record of the first error that a kernel found. A kernel writes to it only if `site` is still 0.
struct StatusWord {
  unsigned long long site;  ///< 0 if there is no error, and otherwise the failing op's StatusRef::site.
  long long value;          ///< The index or label that was out of range.
  long long limit;          ///< The exclusive upper bound that `value` should have respected.
};

/// A special StatusWord::limit that reports a NaN or an infinity instead of a bad index. The host then throws
/// a NonFiniteError.
inline constexpr long long status_not_finite = -0x7FFFFFFFFFFFFFFF;

/// Tells a running kernel where and how to report an error. See Launch::status.
struct StatusRef {
  StatusWord* word = nullptr;   ///< The calling thread's status word, on the kernel's device.
  unsigned long long site = 0;  ///< Identifies the running op and layer. Copy it to StatusWord::site.
};

}  // namespace tare
