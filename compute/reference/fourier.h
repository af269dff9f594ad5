// The discrete Fourier transform of any length, in O(n log n).
#pragma once

#include <complex>
#include <cstddef>
#include <vector>

namespace sennit::reference {

using ComplexSignal = std::vector<std::complex<double>>;

// Radix 2 for a power of two. Any other length becomes a convolution with a chirp (Bluestein's
// algorithm), which transforms of a larger power of two compute.
class FourierTransform {
 public:
  explicit FourierTransform(size_t length);

  // In place, on a signal of the transform's length.
  void Forward(ComplexSignal& signal) const;
  // Includes the division by the length.
  void Inverse(ComplexSignal& signal) const;

 private:
  void Radix2(ComplexSignal& signal) const;

  ComplexSignal twiddles_;
  // Both are empty for a power of two.
  ComplexSignal chirp_;
  ComplexSignal filter_spectrum_;
};

}  // namespace sennit::reference
