// Operators that change a tensor's shape and not its elements, or that report its shape.
#include <algorithm>

#include "graph/ops/axes.h"
#include "graph/ops/families.h"

namespace sennit::ops {
namespace {

absl::Status SetViewDims(ShapeContext& context, Dims dims) {
  context.SetDims(0, std::move(dims));
  if (auto values = CarriedValues(context, 0)) context.SetValues(*std::move(values));
  return absl::OkStatus();
}

struct IdentityView final : Operator {
  absl::Status InferShapes(ShapeContext& context) const override {
    return SetViewDims(context, context.dims(0));
  }
};

struct ReshapeView final : Operator {
  explicit ReshapeView(AttributeReader& attributes) : allow_zero(attributes.Flag("allowzero")) {}

  absl::Status InferShapes(ShapeContext& context) const override {
    SENNIT_ASSIGN_OR_RETURN(const std::optional<Dims> target, ShapeInput(context, 1, -1));
    if (!target) return absl::OkStatus();
    std::optional<Dims> output = Resolve(context.dims(0), *target);
    if (!output) {
      return Invalid("expected a shape that holds the elements of %s, got %s",
                     ToString(context.dims(0)), ToString(*target));
    }
    return SetViewDims(context, *std::move(output));
  }

  // Empty if `target` cannot hold `input`.
  std::optional<Dims> Resolve(const Dims& input, const Dims& target) const {
    if (std::count(target.begin(), target.end(), Dim(-1)) > 1) return std::nullopt;
    // Copied axes stay out of both products, so that an unknown or empty one hides nothing.
    Dims output = target;
    Dims uncopied = input;
    Dims stated;
    std::vector<size_t> open;
    for (size_t i = 0; i < target.size(); ++i) {
      if (target[i] == 0 && !allow_zero) {
        if (i >= input.size()) return std::nullopt;
        output[i] = std::exchange(uncopied[i], Dim(1));
      } else if (target[i] == -1 || target[i].is_unknown()) {
        open.push_back(i);
        output[i] = Dim();
      } else {
        stated.push_back(target[i]);
      }
    }
    if (const auto numbers = ToShape(stated); numbers && !CheckShape(*numbers).ok())
      return std::nullopt;
    if (open.size() == 1) {
      const Dim divisor = Product(stated);
      if (divisor == 0 && target[open[0]] == -1) return std::nullopt;
      output[open[0]] = Product(uncopied) / divisor;
    }
    if (Conflict(Product(output), Product(input))) return std::nullopt;
    return output;
  }

  bool allow_zero;
};

struct FlattenView final : Operator {
  explicit FlattenView(AttributeReader& attributes) : axis(attributes.Get<int64_t>("axis", 1)) {}

  absl::Status InferShapes(ShapeContext& context) const override {
    const std::span<const Dim> input = context.dims(0);
    const auto rank = static_cast<int64_t>(input.size());
    if (axis < -rank || axis > rank) {
      return Invalid("expected an axis in [%d, %d], got %d", -rank, rank, axis);
    }
    const size_t cut = AxisIndex(axis, input.size());
    return SetViewDims(context, {Product(input.first(cut)), Product(input.subspan(cut))});
  }

  int64_t axis;
};

struct SqueezeView final : Operator {
  absl::Status InferShapes(ShapeContext& context) const override {
    Dims dims = context.dims(0);
    if (!context.has(1)) {
      // A symbol might be 1, which leaves the rank open.
      if (!ToShape(dims)) return absl::OkStatus();
      dims.erase(std::remove(dims.begin(), dims.end(), Dim(1)), dims.end());
      return SetViewDims(context, std::move(dims));
    }
    SENNIT_ASSIGN_OR_RETURN(const std::optional<Ints> axes, ListInput("axes", context, 1));
    if (!axes) return absl::OkStatus();
    SENNIT_ASSIGN_OR_RETURN(const std::vector<size_t> dropped, CheckAxes(*axes, dims.size()));
    Dims output;
    for (size_t i = 0; i < dims.size(); ++i) {
      if (std::find(dropped.begin(), dropped.end(), i) == dropped.end()) {
        output.push_back(dims[i]);
      } else if (Conflict(dims[i], 1)) {
        return Invalid("expected axis %d to have extent 1, got shape %s", i, ToString(dims));
      }
    }
    return SetViewDims(context, std::move(output));
  }
};

struct UnsqueezeView final : Operator {
  absl::Status InferShapes(ShapeContext& context) const override {
    SENNIT_ASSIGN_OR_RETURN(const std::optional<Ints> axes, ListInput("axes", context, 1));
    if (!axes) return absl::OkStatus();
    const size_t rank = context.rank(0) + axes->size();
    if (rank > kMaxRank) return Invalid("expected a rank of %d at most, got %d", kMaxRank, rank);
    SENNIT_ASSIGN_OR_RETURN(std::vector<size_t> added, CheckAxes(*axes, rank));
    std::sort(added.begin(), added.end());
    Dims output = context.dims(0);
    for (const size_t axis : added) output.insert(output.begin() + axis, Dim(1));
    return SetViewDims(context, std::move(output));
  }
};

struct ShapeQuery final : Operator {
  explicit ShapeQuery(AttributeReader& attributes)
      : start(attributes.Get<int64_t>("start")), end(attributes.Get<int64_t>("end", kMaxRank)) {}

  absl::Status InferShapes(ShapeContext& context) const override {
    const Dims& input = context.dims(0);
    const auto rank = static_cast<int64_t>(input.size());
    const auto clamp = [&](int64_t axis) {
      return std::clamp<int64_t>(axis < 0 ? axis + rank : axis, 0, rank);
    };
    const int64_t first = clamp(start);
    const int64_t last = std::max(first, clamp(end));
    context.SetDims(0, {Dim(last - first)});
    context.SetValues(Dims(input.begin() + first, input.begin() + last));
    return absl::OkStatus();
  }

  int64_t start;
  int64_t end;
};

struct SizeQuery final : Operator {
  absl::Status InferShapes(ShapeContext& context) const override {
    context.SetDims(0, {});
    context.SetValues({Product(context.dims(0))});
    return absl::OkStatus();
  }
};

}  // namespace

void AddShapeSchemas(Schemas& schemas) {
  constexpr Operand kList = DecidesShape(Of(DataType::kInt64));
  const auto add_view = [&](std::string_view name, std::vector<Operand> inputs,
                            decltype(OperatorSchema::create) create) {
    schemas.push_back({.name = name,
                       .types = kFixedSizeTypes,
                       .inputs = std::move(inputs),
                       .kind = OperatorKind::kView,
                       .create = create});
  };
  add_view("Identity", {kData}, Create<IdentityView>);
  add_view("Reshape", {kData, kList}, Create<ReshapeView>);
  add_view("Flatten", {kData}, Create<FlattenView>);
  add_view("Squeeze", {kData, Optional(kList)}, Create<SqueezeView>);
  add_view("Unsqueeze", {kData, kList}, Create<UnsqueezeView>);

  const auto add_query = [&](std::string_view name, auto create) {
    schemas.push_back({.name = name,
                       .types = kFixedSizeTypes,
                       .outputs = {Of(DataType::kInt64)},
                       .kind = OperatorKind::kShapeQuery,
                       .create = create});
  };
  add_query("Shape", Create<ShapeQuery>);
  add_query("Size", Create<SizeQuery>);
}

}  // namespace sennit::ops
