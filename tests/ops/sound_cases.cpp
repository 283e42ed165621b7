#include <complex>

#include "ops/harness.h"
#include "support/expect.h"

namespace tare::test {
namespace {

/// Returns the real (`part` 0) or imaginary (`part` 1) part of one bin of the Fourier transform of `value(0)`
/// to `value(n - 1)`.
double fourier_sum(std::int64_t n, std::int64_t bin, std::int64_t part,
                   const std::function<std::complex<double>(std::int64_t)>& value) {
  std::complex<double> total = 0;
  for (std::int64_t t = 0; t < n; ++t) total += value(t) * std::polar(1.0, -2 * M_PI * (t * bin % n) / n);
  return part == 0 ? total.real() : total.imag();
}

/// Sums the probabilities of all alignments (one class for each time step) that spell the labels.
double by_every_path(const Array& logits, std::int64_t sequence, std::int64_t steps, const Index& labels) {
  double total = 0;
  for_each_index(Index(steps, logits.shape[2]), [&](const Index& path) {
    Index spelt;
    double probability = 1;
    for (std::int64_t t = 0; t < steps; ++t) {
      if (path[t] != 0 && (t == 0 || path[t] != path[t - 1])) spelt.push_back(path[t]);
      double all = 0;
      for (std::int64_t c = 0; c < logits.shape[2]; ++c) all += std::exp(logits[{sequence, t, c}]);
      probability *= std::exp(logits[{sequence, t, path[t]}]) / all;
    }
    total += spelt == labels ? probability : 0;
  });
  return -std::log(total);
}

const Family sound_cases("Sound", [](const Family::Add& add) {
  for (const Shape& shape : {Shape{3, 1, 2}, {2, 30, 2}, {3, 2, 13, 2}, {0, 4, 2}}) {
    add({"fft_" + label(shape),
         {real(shape)},
         [](const Tensors& x) { return fft(x[0]); },
         [=](const Arrays& x) {
           return Array::of(shape, [&](const Index& i) {
             const double* row = &x[0].values[x[0].offset(i) / (2 * shape[-2]) * 2 * shape[-2]];
             return fourier_sum(shape[-2], i.end()[-2], i.back(),
                                [&](std::int64_t t) { return std::complex(row[2 * t], row[2 * t + 1]); });
           });
         },
         shape[-2]});
  }
  add({"spectrogram",
       {real({2, 13})},
       [](const Tensors& x) { return spectrogram(x[0], {.n_fft = 6, .hop_length = 3, .center = false}); },
       [](const Arrays& x) {
         return Array::of({2, 3, 4}, [&](const Index& i) {
           const auto windowed = [&](std::int64_t t) {
             return x[0][Index{i[0], 3 * i[1] + t}] * (1 - std::cos(M_PI * t / 3)) / 2;
           };
           return std::pow(fourier_sum(6, i[2], 0, windowed), 2) +
                  std::pow(fourier_sum(6, i[2], 1, windowed), 2);
         });
       },
       12});
  for (const std::int64_t batch : {5, 0}) {
    add({"ctc_" + std::to_string(batch),
         {real({batch, 5, 3}, -2, 2), integers({batch, 2}, 1, 3), integers({batch}, 3, 6),
          integers({batch}, 0, 3)},
         [](const Tensors& x) { return ctc_loss(with_lengths(x[0], x[2]), with_lengths(x[1], x[3])); },
         [=](const Arrays& x) {
           return Array::of({batch}, [&](const Index& i) {
             const auto first = x[1].values.begin() + 2 * i[0];
             return by_every_path(x[0], i[0], static_cast<std::int64_t>(x[2][i]),
                                  Index(first, first + static_cast<int>(x[3][i])));
           });
         },
         25});
  }
});

TEST(Fourier, TakesALargePrimeLength) {
  constexpr std::int64_t n = 100003;
  const Tensor magnitudes = norm(rfft(cos(arange(n, {float64, Device::cpu()}) * (2 * M_PI * 7 / n))), -1);
  EXPECT_NEAR(magnitudes[7].item<double>(), n / 2.0, 1e-6);
  EXPECT_NEAR(sum(magnitudes).item<double>(), n / 2.0, 1e-5);
}

TEST(Ctc, CountsThePathsOfALongTranscript) {
  // With equal logits and no two labels alike in a row, there are (steps + labels) choose (2 labels) paths.
  constexpr double steps = 700, count = 150;
  const Tensor logits = zeros({1, 700, 3}, {.dtype = float64, .requires_grad = true}),
               labels = expand_dims(remainder(arange(150), 2) + 1, 0);
  const Tensor loss = ctc_loss(logits, labels);
  const double expected = steps * std::log(3) - std::lgamma(steps + count + 1) + std::lgamma(2 * count + 1) +
                          std::lgamma(steps - count + 1);
  EXPECT_NEAR(loss.item<double>(), expected, steps * expected * machine_epsilon(float64));
  loss.backward();
  EXPECT_LT(max(abs(sum(logits.grad(), 2))).item<double>(), 8 * machine_epsilon(float64));
}

TEST(Ctc, RefusesLabelsThatMakeNoSense) {
  const Tensor logits = zeros({1, 3, 4});
  EXPECT_ERROR(ctc_loss(logits, tensor({1, 0}, {1, 2}, int64)), IndexError, "a label is the blank",
               "with_lengths");
  EXPECT_ERROR(ctc_loss(logits, tensor({4}, {1, 1}, int64)), IndexError, "label 4");
  EXPECT_ERROR(ctc_loss(softmax(logits), tensor({1}, {1, 1}, int64)), ValueError, "expected logits");
  const Tensor too_long = tensor({1, 1, 2}, {1, 3}, int64);
  EXPECT_EQ(values(ctc_loss(logits, too_long)), Values{INFINITY});
  EXPECT_ERROR(nn::CTC()(logits, too_long), IndexError, "cannot fit", "zero_infinity");
  EXPECT_EQ(values(nn::CTC({.zero_infinity = true})(logits, too_long)), Values{0});
}

TEST(Ctc, DecodesWithoutRepeatsBlanksAndPadding) {
  const Tensor best = tensor({1, 1, 0, 1, 2, 2, 0, 3, 3, 2, 1, 1, 0, 0, 0, 0, 0, 0}, {3, 6}, int64);
  const Tensor heard = ctc_greedy_decode(with_lengths(one_hot(best, 4), Tensor::from({6, 3, 6})));
  EXPECT_EQ(values(heard.lengths()), (Values{3, 1, 0}));
  EXPECT_EQ(values(slice(heard, 1, {.stop = 3})), (Values{1, 1, 2, 3, 0, 0, 0, 0, 0}));
}

TEST(Stft, NamesTheLayoutThatItExpects) {
  EXPECT_ERROR(stft(zeros({16000, 1})), ShapeError, "[..., time]", "select");
  EXPECT_ERROR(stft(zeros({100}), {.center = false}), ShapeError, "shorter than the n_fft");
  EXPECT_ERROR(mel_filters(8000, 64, {.fmin = 5000}), ValueError, "fmin < fmax");
  EXPECT_EQ(stft(zeros({3, 0}), {.n_fft = 8}).shape(), (Shape{3, 0, 5, 2}));
}

}  // namespace
}  // namespace tare::test
