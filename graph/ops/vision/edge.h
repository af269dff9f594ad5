// Gradients and edges. docs/vision/filter.md defines them.
#pragma once

#include "graph/ops/vision/edge_grade.h"
#include "graph/ops/vision/filter.h"

namespace sennit::vision {

// The two halves of Canny, of which only the first suits a device.
inline constexpr std::string_view kGradeEdges = "ai.sennit.GradeEdges";
inline constexpr std::string_view kTraceEdges = "ai.sennit.TraceEdges";

// A gradient has `slope` along its own axis and `smooth` along the other.
struct GradientTaps {
  Taps slope;
  Taps smooth;
};

// Derivative, Sobel and Scharr.
struct Gradient final : ImageOperator {
  enum Output : uint8_t { kAlongX, kAlongY };
  enum class Kind : uint8_t { kDerivative, kSobel, kScharr };

  Gradient(Kind kind, AttributeReader& attributes);
  absl::Status InferShapes(ShapeContext& context) const override;
  DataType OutputType(size_t output, const ShapeContext& context) const override;
  double Flops(const ShapeContext& context) const override;

  Border border;
  GradientTaps taps;
};

// Canny, and GradeEdges, which stops before tracing.
struct Canny final : ImageOperator {
  enum class Result : uint8_t { kEdges, kGrades };

  Canny(Result result, AttributeReader& attributes);
  absl::Status InferShapes(ShapeContext& context) const override;
  double Flops(const ShapeContext& context) const override;

  Result result;
  Border border;
  // Their sums are rounded half to even, and are at most 12,240 in size.
  GradientTaps taps;
  // A pixel's strength is x*x + y*y of its gradient if this is set, and else |x| + |y|.
  bool squared;
  // The strengths that a weak and a strong edge exceed.
  int32_t low = 0;
  int32_t high = 0;
};

// Grades to 255 for the strong edges and the weak ones that lead to them, and 0 for the rest.
struct TraceEdges final : ImageOperator {
  absl::Status InferShapes(ShapeContext& context) const override;
};

}  // namespace sennit::vision
