// The CPU kernel for Fourier transforms. It runs KISS FFT in float64, which that library's scalar code
// computes as fast as float32.
#include <bit>
#include <kissfft/kissfft.hh>
#include <numbers>

#include "common/checks.h"
#include "host/tasks.h"
#include "signal/op.h"

namespace tare {
namespace {

using Complex = std::complex<double>;

/// Returns whether `n` is a product of 2, 3 and 5. For other factors, KISS FFT takes quadratic time, and
/// writes to a buffer that threads would share.
bool has_small_factors(std::int64_t n) {
  if (n == 1) return false;
  for (const int factor : {2, 3, 5}) {
    while (n % factor == 0) n /= factor;
  }
  return n == 1;
}

/// Lengths with large factors use Bluestein's algorithm. It writes the transform as a convolution between two
/// multiplications by a chirp, and that convolution can be padded to a power of two.
class FftOnCpu final : public Kernel {
 public:
  FftOnCpu(const Fft& op, const Signature& signature)
      : dtype_(signature.inputs[0].dtype),
        length_(signature.inputs[0].shape[-2]),
        padded_(has_small_factors(length_)
                    ? length_
                    : static_cast<std::int64_t>(std::bit_ceil<std::uint64_t>(2 * length_))),
        plan_(padded_, op.is_inverse),
        tasks_(signature.inputs[0].shape.elements() / (2 * length_), 32 * padded_) {
    workspace_bytes = tasks_.workers() * 2 * padded_ * sizeof(Complex);
    if (padded_ == length_) return;
    std::vector<Complex> filter(padded_);
    const double turn = (op.is_inverse ? 1 : -1) * std::numbers::pi / static_cast<double>(length_);
    for (std::int64_t i = 0; i < length_; ++i) {
      chirp_.push_back(std::polar(1.0, turn * static_cast<double>(i * i % (2 * length_))));
      filter[i] = filter[(padded_ - i) % padded_] = std::conj(chirp_[i]) / static_cast<double>(padded_);
    }
    response_.resize(padded_);
    plan_.transform(filter.data(), response_.data());
  }

  void run(const Launch& launch) const override {
    with_real_type(dtype_, [&]<class T>(T) {
      tasks_.run([&](std::int64_t worker, std::int64_t row) {
        Complex* given = static_cast<Complex*>(launch.workspace) + worker * 2 * padded_;
        std::copy_n(launch.in<std::complex<T>>(0) + row * length_, length_, given);
        transform(given, given + padded_);
        std::copy_n(given + padded_, length_, launch.out<std::complex<T>>() + row * length_);
      });
    });
  }

 private:
  /// Writes the transform of `x` to `y`, and may overwrite `x`.
  void transform(Complex* x, Complex* y) const {
    if (chirp_.empty()) return plan_.transform(x, y);
    for (std::int64_t i = 0; i < padded_; ++i) x[i] = i < length_ ? x[i] * chirp_[i] : 0;
    plan_.transform(x, y);
    // Conjugating before and after a transform reverses its direction.
    for (std::int64_t i = 0; i < padded_; ++i) x[i] = std::conj(y[i] * response_[i]);
    plan_.transform(x, y);
    for (std::int64_t i = 0; i < length_; ++i) y[i] = std::conj(y[i]) * chirp_[i];
  }

  DType dtype_;
  std::int64_t length_, padded_;
  kissfft<double> plan_;
  Tasks tasks_;
  std::vector<Complex> chirp_, response_;
};

const KernelFor<Fft, FftOnCpu> fft_registration(DeviceType::cpu, {.cached = true});

}  // namespace
}  // namespace tare
