#include "graph/ops/signal.h"

#include <cmath>
#include <numbers>

#include "compute/reference/families.h"
#include "compute/reference/fourier.h"
#include "compute/reference/indexing.h"
#include "graph/ops/axes.h"

namespace sennit::reference {
namespace {

using ops::CosineWindow;
using ops::Dft;
using ops::MelWeightMatrix;
using ops::Stft;

int64_t SignalOperand(const Call& call, size_t input, int64_t fallback) {
  return call.has(input) ? ToVector<int64_t>(call.inputs[input])[0] : fallback;
}

// Each element of `tensor` has `parts` numbers.
ComplexSignal ToComplex(const Tensor& tensor, int64_t parts) {
  const std::vector<double> numbers = ToVector<double>(tensor);
  ComplexSignal signal(numbers.size() / parts);
  for (size_t i = 0; i < signal.size(); ++i) {
    signal[i] = {numbers[i * parts], parts == 2 ? numbers[(2 * i) + 1] : 0};
  }
  return signal;
}

void StoreComplex(const ComplexSignal& signal, const Tensor& output) {
  std::vector<double> numbers;
  numbers.reserve(output.element_count());
  for (const std::complex<double> value : signal) {
    numbers.push_back(value.real());
    if (output.shape().back() == 2) numbers.push_back(value.imag());
  }
  Store(numbers, output);
}

absl::Status RunDft(const Dft& op, const Call& call) {
  const Shape& input = call.inputs[Dft::kInput].shape();
  const Shape& output = call.outputs[0].shape();
  const auto axis = static_cast<int64_t>(
      ops::AxisIndex(SignalOperand(call, Dft::kAxis, Dft::kDefaultAxis), input.size()));
  const int64_t length = SignalOperand(call, Dft::kLength, op.DefaultLength(input[axis]).number());
  const Lanes from(Shape(input.begin(), input.end() - 1), axis);
  const Lanes to(Shape(output.begin(), output.end() - 1), axis);
  const FourierTransform transform(length);
  const ComplexSignal x = ToComplex(call.inputs[Dft::kInput], input.back());
  ComplexSignal y(to.starts.size() * to.members.size());
  for (size_t lane = 0; lane < to.starts.size(); ++lane) {
    ComplexSignal signal = Take(x, from.members, from.starts[lane]);
    signal.resize(length);
    if (op.inverse && op.onesided) {
      for (int64_t k = (length / 2) + 1; k < length; ++k) signal[k] = std::conj(signal[length - k]);
    }
    if (op.inverse) {
      transform.Inverse(signal);
    } else {
      transform.Forward(signal);
    }
    for (size_t k = 0; k < to.members.size(); ++k) y[to.starts[lane] + to.members[k]] = signal[k];
  }
  StoreComplex(y, call.outputs[0]);
  return absl::OkStatus();
}

absl::Status RunStft(const Stft& /*op*/, const Call& call) {
  const Shape& input = call.inputs[Stft::kSignal].shape();
  const Shape& output = call.outputs[0].shape();
  const std::vector<double> window =
      call.has(Stft::kWindow)
          ? ToVector<double>(call.inputs[Stft::kWindow])
          : std::vector<double>(SignalOperand(call, Stft::kFrameLength, input[1]), 1);
  const int64_t step = SignalOperand(call, Stft::kStep, 1);
  const FourierTransform transform(window.size());
  const ComplexSignal x = ToComplex(call.inputs[Stft::kSignal], input.size() == 3 ? input[2] : 1);
  ComplexSignal frame(window.size());
  ComplexSignal y;
  for (int64_t i = 0; i < output[0] * output[1]; ++i) {
    const int64_t start = (i / output[1] * input[1]) + (i % output[1] * step);
    for (size_t k = 0; k < frame.size(); ++k) frame[k] = x[start + k] * window[k];
    transform.Forward(frame);
    y.insert(y.end(), frame.begin(), frame.begin() + output[2]);
  }
  StoreComplex(y, call.outputs[0]);
  return absl::OkStatus();
}

double WindowHeight(CosineWindow::Kind kind, double angle) {
  if (kind == CosineWindow::Kind::kHann) return (1 - std::cos(angle)) / 2;
  if (kind == CosineWindow::Kind::kHamming) return (25 - (21 * std::cos(angle))) / 46;
  return 0.42 - (0.5 * std::cos(angle)) + (0.08 * std::cos(2 * angle));
}

absl::Status RunCosineWindow(const CosineWindow& op, const Call& call) {
  std::vector<double> y(call.outputs[0].element_count());
  const auto period = static_cast<double>(y.size() - (op.periodic ? 0 : 1));
  for (size_t i = 0; i < y.size(); ++i) {
    y[i] = WindowHeight(op.kind, 2 * std::numbers::pi * static_cast<double>(i) / period);
  }
  Store(y, call.outputs[0]);
  return absl::OkStatus();
}

// The spectrogram bins at which the triangles start, peak and end: two more than there are
// triangles.
absl::StatusOr<Ints> MelCorners(const Call& call) {
  const auto read = [&](size_t input) { return ToVector<double>(call.inputs[input])[0]; };
  const double lower = read(MelWeightMatrix::kLowerEdge);
  const double upper = read(MelWeightMatrix::kUpperEdge);
  const auto bin = [&](double hertz) {
    return std::floor((read(MelWeightMatrix::kDftLength) + 1) * hertz /
                      read(MelWeightMatrix::kSampleRate));
  };
  const Shape& output = call.outputs[0].shape();
  Ints corners(output[1] + 2);
  const double first = std::log1p(lower / 700);
  const double step = (std::log1p(upper / 700) - first) / static_cast<double>(corners.size());
  for (size_t i = 0; i < corners.size(); ++i) {
    const double at =
        bin(i == 0 ? lower : 700 * std::expm1(first + (static_cast<double>(i) * step)));
    if (const bool inside = at >= 0 && at < static_cast<double>(output[0]) && lower <= upper;
        !inside) {
      return Invalid("expected rising edges from 0 to half the sample rate, got %g and %g", lower,
                     upper);
    }
    corners[i] = static_cast<int64_t>(at);
  }
  return corners;
}

absl::Status RunMelWeightMatrix(const MelWeightMatrix& /*op*/, const Call& call) {
  SENNIT_ASSIGN_OR_RETURN(const Ints corners, MelCorners(call));
  const int64_t bands = call.outputs[0].shape()[1];
  std::vector<double> y(call.outputs[0].element_count());
  for (int64_t band = 0; band < bands; ++band) {
    const int64_t peak = corners[band + 1];
    for (int64_t bin = corners[band]; bin < corners[band + 2]; ++bin) {
      const int64_t foot = corners[bin < peak ? band : band + 2];
      y[(bin * bands) + band] = static_cast<double>(bin - foot) / static_cast<double>(peak - foot);
    }
    y[(peak * bands) + band] = 1;
  }
  Store(y, call.outputs[0]);
  return absl::OkStatus();
}

}  // namespace

void AddSignal(Implementations& implementations) {
  implementations.Add("DFT", RunDft);
  implementations.Add("STFT", RunStft);
  AddEach(implementations, {"HannWindow", "HammingWindow", "BlackmanWindow"}, RunCosineWindow);
  implementations.Add("MelWeightMatrix", RunMelWeightMatrix);
}

}  // namespace sennit::reference
