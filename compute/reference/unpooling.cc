#include "graph/ops/unpooling.h"

#include "compute/reference/arithmetic.h"
#include "compute/reference/families.h"
#include "compute/reference/indexing.h"

namespace sennit::reference {
namespace {

using ops::Col2Im;
using ops::MaxUnpool;

// Whether the window of input element `from` holds output element `to`.
bool InPoolingWindow(const ops::Window& window, const Shape& input, int64_t from,
                     const Shape& output, int64_t to) {
  for (size_t i = input.size(); i-- > 2;) {
    const ops::WindowAxis axis = window.StatedAxis(i - 2, window.kernel_shape[i - 2]);
    const int64_t tap = (to % output[i]) - axis.Position(from % input[i], 0);
    if (tap < 0 || tap >= axis.kernel) return false;
    from /= input[i];
    to /= output[i];
  }
  return from == to;
}

absl::Status RunMaxUnpool(const MaxUnpool& op, const Call& call) {
  const Shape& input = call.inputs[MaxUnpool::kInput].shape();
  const Shape& output = call.outputs[0].shape();
  // ONNX's own implementation numbers the indices in the smallest shape, and ONNX Runtime in the
  // stated one. Where those differ, only indices that pooling the stated shape can give are safe.
  const bool ambiguous = op.SmallestOutput(ToDims(input)) != ToDims(output);
  const std::vector<double> x = ToVector<double>(call.inputs[MaxUnpool::kInput]);
  const Ints indices = ToVector<int64_t>(call.inputs[MaxUnpool::kIndices]);
  std::vector<double> y(call.outputs[0].element_count());
  for (int64_t i = 0; i < std::ssize(x); ++i) {
    if (indices[i] < 0 || indices[i] >= std::ssize(y)) {
      return Invalid("expected an index in [0, %d), got %d", y.size(), indices[i]);
    }
    if (ambiguous && !InPoolingWindow(op.window, input, i, output, indices[i])) {
      return Invalid("expected indices from pooling shape %s, got %d, outside window %d",
                     ToString(output), indices[i], i);
    }
    y[indices[i]] = x[i];
  }
  Store(y, call.outputs[0]);
  return absl::OkStatus();
}

absl::Status RunCol2Im(const Col2Im& op, const Call& call) {
  const Shape& output = call.outputs[0].shape();
  const ops::WindowGeometry geometry =
      op.window.Resolve(output, IntsOrEmpty(call, Col2Im::kBlockShape));
  const int64_t taps = WindowVolume(geometry, &ops::WindowAxis::kernel);
  const int64_t image = WindowVolume(geometry, &ops::WindowAxis::input);
  VisitWideType(call.outputs[0].type(), [&]<typename T>(T /*zero*/) {
    const std::vector<T> x = ToVector<T>(call.inputs[Col2Im::kInput]);
    std::vector<T> y(call.outputs[0].element_count());
    for (int64_t tap = 0; tap < taps; ++tap) {
      const Offsets offsets = TapOffsets(geometry, tap);
      for (int64_t plane = 0; plane < output[0] * output[1]; ++plane) {
        for (size_t i = 0; i < offsets.size(); ++i) {
          if (offsets[i] == kOutside) continue;
          T& sum = y[(plane * image) + offsets[i]];
          sum = Plus(sum, x[(((plane * taps) + tap) * offsets.size()) + i]);
        }
      }
    }
    Store(y, call.outputs[0]);
  });
  return absl::OkStatus();
}

}  // namespace

void AddUnpooling(Implementations& implementations) {
  implementations.Add("MaxUnpool", RunMaxUnpool);
  implementations.Add("Col2Im", RunCol2Im);
}

}  // namespace sennit::reference
