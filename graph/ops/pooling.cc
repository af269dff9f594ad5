#include "graph/ops/pooling.h"

#include "graph/ops/axes.h"
#include "graph/ops/families.h"

namespace sennit::ops {

Pool::Pool(Kind kind, bool global, AttributeReader& attributes) : kind(kind), global(global) {
  if (kind == Kind::kLp) {
    p = attributes.Get<int64_t>("p", 2);
    if (p < 1) attributes.Fail(Invalid("expected 'p' of 1 or more, got %d", p));
  }
  if (global) return;
  window = Window(attributes);
  // Some exporters write both. As in ONNX Runtime, `auto_pad` then decides.
  if (window.auto_pad != Window::AutoPad::kNotSet) window.pads.clear();
  window.ceil_mode = attributes.Flag("ceil_mode");
  if (window.kernel_shape.empty()) attributes.Fail(Invalid("attribute 'kernel_shape' is missing"));
  attributes.Fail(WithContext(CheckShape(window.kernel_shape), "attribute 'kernel_shape'"));
  if (kind == Kind::kAverage) count_include_pad = attributes.Flag("count_include_pad");
  // No divisor is defined for what hangs over the padding.
  window.may_overhang = !count_include_pad;
  if (kind == Kind::kMax) column_major_indices = attributes.Flag("storage_order");
}

absl::Status Pool::InferShapes(ShapeContext& context) const {
  const Dims& input = context.dims(0);
  SENNIT_RETURN_IF_ERROR(window.CheckRank(input));
  Dims output(input.size() - 2, Dim(1));
  if (!global) {
    SENNIT_ASSIGN_OR_RETURN(output, window.OutputDims(input, ToDims(window.kernel_shape)));
  }
  output.insert(output.begin(), {input[0], input[1]});
  context.SetDims(1, output);
  context.SetDims(0, std::move(output));
  return absl::OkStatus();
}

double Pool::Flops(const ShapeContext& context) const {
  if (global) return Volume(context.dims(0));
  return Volume(*context.output(0).dims) * static_cast<double>(ElementCount(window.kernel_shape));
}

WindowGeometry Pool::Geometry(const Shape& input) const {
  if (!global) return window.Resolve(input, window.kernel_shape);
  WindowGeometry geometry;
  for (size_t i = 2; i < input.size(); ++i)
    geometry.push_back({.input = input[i], .kernel = input[i]});
  return geometry;
}

void AddPoolingSchemas(Schemas& schemas) {
  using enum Pool::Kind;
  schemas.push_back({.name = "MaxPool",
                     .types = kFloatTypes | TypeSet{DataType::kInt8, DataType::kUint8},
                     .outputs = {kData, Optional(Of(DataType::kInt64))},
                     .create = Create<Pool, kMax, false>});
  const auto add = [&](std::string_view name, auto create) {
    schemas.push_back({.name = name, .types = kFloatTypes, .create = create});
  };
  add("AveragePool", Create<Pool, kAverage, false>);
  add("LpPool", Create<Pool, kLp, false>);
  add("GlobalMaxPool", Create<Pool, kMax, true>);
  add("GlobalAveragePool", Create<Pool, kAverage, true>);
  add("GlobalLpPool", Create<Pool, kLp, true>);
}

}  // namespace sennit::ops
