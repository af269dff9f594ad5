#include "graph/ops/vision/edge.h"

#include <cmath>

#include "compute/reference/families.h"
#include "compute/reference/vision/families.h"
#include "compute/reference/vision/window_sum.h"

namespace sennit::reference {
namespace {

void WriteGradients(const Tensor& input, const vision::GradientTaps& taps, vision::Border border,
                    const Tensor& along_x, const Tensor& along_y) {
  WindowSum(taps.smooth, taps.slope).Apply(input, border, along_x);
  WindowSum(taps.slope, taps.smooth).Apply(input, border, along_y);
}

absl::Status RunGradient(const vision::Gradient& op, const Call& call) {
  WriteGradients(call.inputs[0], op.taps, op.border, call.outputs[0], call.outputs[1]);
  return absl::OkStatus();
}

class EdgeGrader {
 public:
  EdgeGrader(const vision::Canny& op, const Tensor& along_x, const Tensor& along_y)
      : op_(op), along_x_(along_x), along_y_(along_y) {}

  vision::EdgeGrade Grade(int64_t image, int64_t y, int64_t x) const {
    const Slope slope = Steepest(image, y, x);
    const int64_t rise = std::abs(slope.y) * vision::kTangentUnit;
    const int64_t run = std::abs(slope.x);
    // The step to the later neighbour along the gradient, to the nearest 45 degrees.
    const int64_t down = rise < run * vision::kTangent ? 0 : 1;
    int64_t across = down == 1 && (slope.x < 0) != (slope.y < 0) ? -1 : 1;
    if (rise > run * (vision::kTangent + (2 * vision::kTangentUnit))) across = 0;

    const int64_t earlier = Steepest(image, y - down, x - across).strength;
    const int64_t later = Steepest(image, y + down, x + across).strength;
    const bool diagonal = down != 0 && across != 0;
    const bool peak =
        slope.strength > earlier && (diagonal ? slope.strength > later : slope.strength >= later);
    if (!peak || slope.strength <= op_.low) return vision::kNoEdge;
    return slope.strength > op_.high ? vision::kStrongEdge : vision::kWeakEdge;
  }

 private:
  struct Slope {
    int64_t x = 0;
    int64_t y = 0;
    int64_t strength = 0;
  };

  // Of the first of the strongest channels. All is flat outside the image.
  Slope Steepest(int64_t image, int64_t y, int64_t x) const {
    constexpr vision::Border kFlat{vision::Border::Mode::kConstant};
    Slope steepest;
    for (int64_t channel = 0; channel < along_x_.channels; ++channel) {
      const int64_t dx = along_x_.at(image, y, x, channel, kFlat);
      const int64_t dy = along_y_.at(image, y, x, channel, kFlat);
      const int64_t strength = op_.squared ? (dx * dx) + (dy * dy) : std::abs(dx) + std::abs(dy);
      if (strength > steepest.strength) steepest = {dx, dy, strength};
    }
    return steepest;
  }

  const vision::Canny& op_;
  ImageView<int16_t> along_x_;
  ImageView<int16_t> along_y_;
};

void FollowEdges(const ImageView<uint8_t>& grades, const ImageView<uint8_t>& edges) {
  std::vector<std::array<int64_t, 3>> pending;
  edges.Fill([&](int64_t image, int64_t y, int64_t x, int64_t /*channel*/) {
    if (grades.at(image, y, x, 0) != vision::kStrongEdge) return 0;
    pending.push_back({image, y, x});
    return UINT8_MAX;
  });
  constexpr vision::Border kNone{vision::Border::Mode::kConstant, vision::kNoEdge};
  while (!pending.empty()) {
    const auto [image, row, column] = pending.back();
    pending.pop_back();
    for (int64_t y = row - 1; y <= row + 1; ++y) {
      for (int64_t x = column - 1; x <= column + 1; ++x) {
        if (grades.at(image, y, x, 0, kNone) != vision::kWeakEdge) continue;
        if (std::exchange(edges.at(image, y, x, 0), UINT8_MAX) == 0) {
          pending.push_back({image, y, x});
        }
      }
    }
  }
}

absl::Status RunCanny(const vision::Canny& op, const Call& call) {
  const Tensor& input = call.inputs[0];
  const Tensor& output = call.outputs[0];
  SENNIT_ASSIGN_OR_RETURN(const Tensor along_x, Tensor::Allocate(DataType::kInt16, input.shape()));
  SENNIT_ASSIGN_OR_RETURN(const Tensor along_y, Tensor::Allocate(DataType::kInt16, input.shape()));
  WriteGradients(input, op.taps, op.border, along_x, along_y);

  const bool traces = op.result == vision::Canny::Result::kEdges;
  SENNIT_ASSIGN_OR_RETURN(const Tensor grades,
                          traces ? Tensor::Allocate(output.type(), output.shape()) : output);
  const EdgeGrader grader(op, along_x, along_y);
  ImageView<uint8_t>(grades).Fill([&](int64_t image, int64_t y, int64_t x, int64_t /*channel*/) {
    return grader.Grade(image, y, x);
  });
  if (traces) FollowEdges(ImageView<uint8_t>(grades), ImageView<uint8_t>(output));
  return absl::OkStatus();
}

absl::Status RunTraceEdges(const vision::TraceEdges& /*op*/, const Call& call) {
  FollowEdges(ImageView<uint8_t>(call.inputs[0]), ImageView<uint8_t>(call.outputs[0]));
  return absl::OkStatus();
}

}  // namespace

void AddVisionEdge(Implementations& implementations) {
  AddEach(implementations,
          {"ai.sennit.vision.Derivative", "ai.sennit.vision.Sobel", "ai.sennit.vision.Scharr"},
          RunGradient);
  implementations.Add("ai.sennit.vision.Canny", RunCanny);
  implementations.Add(vision::kGradeEdges, RunCanny);
  implementations.Add(vision::kTraceEdges, RunTraceEdges);
}

}  // namespace sennit::reference
