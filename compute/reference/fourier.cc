#include "compute/reference/fourier.h"

#include <bit>
#include <numbers>
#include <utility>

namespace sennit::reference {
namespace {

// exp(-2 pi i step / steps).
std::complex<double> RootOfUnity(size_t step, size_t steps) {
  return std::polar(1.0,
                    -2 * std::numbers::pi * static_cast<double>(step) / static_cast<double>(steps));
}

}  // namespace

FourierTransform::FourierTransform(size_t length) {
  const size_t size = std::has_single_bit(length) ? length : std::bit_ceil(2 * length);
  twiddles_.resize(size / 2);
  for (size_t k = 0; k < size / 2; ++k) twiddles_[k] = RootOfUnity(k, size);
  if (size == length) return;
  chirp_.resize(length);
  filter_spectrum_.resize(size);
  // k * k modulo the chirp's period, which keeps the angle exact.
  size_t square = 0;
  for (size_t k = 0; k < length; ++k) {
    chirp_[k] = RootOfUnity(square, 2 * length);
    filter_spectrum_[k] = filter_spectrum_[(size - k) % size] =
        std::conj(chirp_[k]) / static_cast<double>(size);
    square = (square + (2 * k) + 1) % (2 * length);
  }
  Radix2(filter_spectrum_);
}

void FourierTransform::Forward(ComplexSignal& signal) const {
  if (chirp_.empty()) {
    Radix2(signal);
    return;
  }
  for (size_t k = 0; k < chirp_.size(); ++k) signal[k] *= chirp_[k];
  signal.resize(filter_spectrum_.size());
  Radix2(signal);
  // Conjugating before and after makes the second transform an inverse.
  for (size_t k = 0; k < signal.size(); ++k) signal[k] = std::conj(signal[k] * filter_spectrum_[k]);
  Radix2(signal);
  signal.resize(chirp_.size());
  for (size_t k = 0; k < chirp_.size(); ++k) signal[k] = std::conj(signal[k]) * chirp_[k];
}

void FourierTransform::Inverse(ComplexSignal& signal) const {
  for (std::complex<double>& value : signal) value = std::conj(value);
  Forward(signal);
  const auto length = static_cast<double>(signal.size());
  for (std::complex<double>& value : signal) value = std::conj(value) / length;
}

void FourierTransform::Radix2(ComplexSignal& signal) const {
  const size_t size = signal.size();
  for (size_t i = 1, reversed = 0; i < size; ++i) {
    size_t bit = size / 2;
    for (; (reversed & bit) != 0; bit /= 2) reversed ^= bit;
    reversed |= bit;
    if (i < reversed) std::swap(signal[i], signal[reversed]);
  }
  for (size_t half = 1; half < size; half *= 2) {
    const size_t stride = size / (2 * half);
    for (size_t start = 0; start < size; start += 2 * half) {
      for (size_t k = 0; k < half; ++k) {
        const std::complex<double> odd = signal[start + half + k] * twiddles_[k * stride];
        signal[start + half + k] = signal[start + k] - odd;
        signal[start + k] += odd;
      }
    }
  }
}

}  // namespace sennit::reference
