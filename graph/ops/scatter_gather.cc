#include "graph/ops/scatter_gather.h"

#include "graph/ops/axes.h"
#include "graph/ops/families.h"

namespace sennit::ops {
namespace {

ScatterReduction ReadScatterReduction(AttributeReader& attributes) {
  using enum ScatterReduction;
  return attributes.Choice<ScatterReduction>(
      "reduction", {{"none", kNone}, {"add", kAdd}, {"mul", kMul}, {"max", kMax}, {"min", kMin}});
}

bool IsLonger(Dim a, Dim b) { return Conflict(a, b) && a.number() > b.number(); }

absl::Status CheckElementIndices(const Dims& data, const Dims& indices, int64_t axis) {
  SENNIT_ASSIGN_OR_RETURN(const size_t indexed, CheckAxis(axis, data.size()));
  SENNIT_RETURN_IF_ERROR(CheckRank("indices", indices, data.size()));
  for (size_t i = 0; i < data.size(); ++i) {
    if (i == indexed || !IsLonger(indices[i], data[i])) continue;
    return Invalid("expected indices no longer than the data %s along axis %d, got %s",
                   ToString(data), i, ToString(indices));
  }
  return absl::OkStatus();
}

// The shape of all the slices that `indices` name; none while the number of coordinates is unknown.
absl::StatusOr<std::optional<Dims>> IndexedSliceDims(const Dims& data, const Dims& indices,
                                                     int64_t batch_dims) {
  SENNIT_RETURN_IF_ERROR(CheckMinRank("data", data, 1));
  SENNIT_RETURN_IF_ERROR(CheckMinRank("indices", indices, 1));
  if (batch_dims < 0 || batch_dims >= std::ssize(data) || batch_dims >= std::ssize(indices)) {
    return Invalid("expected 'batch_dims' below the ranks of data %s and indices %s, got %d",
                   ToString(data), ToString(indices), batch_dims);
  }
  Dims dims(indices.begin(), indices.end() - 1);
  for (int64_t i = 0; i < batch_dims; ++i) {
    if (Conflict(data[i], indices[i])) {
      return Invalid("expected data and indices to agree on %d batch axes, got %s and %s",
                     batch_dims, ToString(data), ToString(indices));
    }
    dims[i] = Merge(data[i], indices[i]);
  }
  if (!indices.back().is_number()) return std::optional<Dims>();
  const int64_t depth = indices.back().number();
  if (depth > std::ssize(data) - batch_dims) {
    return Invalid("expected at most %d coordinates per index, got %d",
                   std::ssize(data) - batch_dims, depth);
  }
  dims.insert(dims.end(), data.begin() + batch_dims + depth, data.end());
  return std::optional(dims);
}

}  // namespace

GatherElements::GatherElements(AttributeReader& attributes)
    : axis(attributes.Get<int64_t>("axis")) {}

absl::Status GatherElements::InferShapes(ShapeContext& context) const {
  context.SetDims(0, context.dims(1));
  return CheckElementIndices(context.dims(0), context.dims(1), axis);
}

ScatterElements::ScatterElements(AttributeReader& attributes)
    : axis(attributes.Get<int64_t>("axis")), reduction(ReadScatterReduction(attributes)) {}

absl::Status ScatterElements::InferShapes(ShapeContext& context) const {
  context.SetDims(0, context.dims(0));
  SENNIT_RETURN_IF_ERROR(CheckElementIndices(context.dims(0), context.dims(1), axis));
  return CheckDims("updates", context, 2, context.dims(1));
}

GatherNd::GatherNd(AttributeReader& attributes)
    : batch_dims(attributes.Get<int64_t>("batch_dims")) {}

absl::Status GatherNd::InferShapes(ShapeContext& context) const {
  SENNIT_ASSIGN_OR_RETURN(std::optional<Dims> dims,
                          IndexedSliceDims(context.dims(0), context.dims(1), batch_dims));
  if (dims) context.SetDims(0, *std::move(dims));
  return absl::OkStatus();
}

ScatterNd::ScatterNd(AttributeReader& attributes) : reduction(ReadScatterReduction(attributes)) {}

absl::Status ScatterNd::InferShapes(ShapeContext& context) const {
  context.SetDims(0, context.dims(0));
  SENNIT_ASSIGN_OR_RETURN(const std::optional<Dims> dims,
                          IndexedSliceDims(context.dims(0), context.dims(1), 0));
  return dims ? CheckDims("updates", context, 2, *dims) : absl::OkStatus();
}

TensorScatter::TensorScatter(AttributeReader& attributes)
    : axis(attributes.Get<int64_t>("axis", -2)),
      circular(attributes.Choice<bool>("mode", {{"linear", false}, {"circular", true}})) {}

absl::Status TensorScatter::InferShapes(ShapeContext& context) const {
  const Dims& cache = context.dims(kCache);
  SENNIT_ASSIGN_OR_RETURN(const size_t along, CheckAxis(axis, cache.size()));
  if (along == 0) return Invalid("expected an axis other than the batch axis, got %d", axis);
  Dims update = cache;
  update[along] = Dim();
  SENNIT_RETURN_IF_ERROR(CheckDims("the update", context, kUpdate, update));
  if (IsLonger(context.dims(kUpdate)[along], cache[along])) {
    return Invalid("expected an update no longer than the cache %s, got %s", ToString(cache),
                   ToString(context.dims(kUpdate)));
  }
  context.SetDims(0, cache);
  return CheckDims("write_indices", context, kPositions, {cache[0]});
}

void AddScatterGatherSchemas(Schemas& schemas) {
  const auto add = [&](std::string_view name, std::vector<Operand> inputs,
                       decltype(OperatorSchema::create) create) {
    schemas.push_back(
        {.name = name, .types = kFixedSizeTypes, .inputs = std::move(inputs), .create = create});
  };
  add("GatherElements", {kData, Of(kIndexTypes)}, Create<GatherElements>);
  add("ScatterElements", {kData, Of(kIndexTypes), kData}, Create<ScatterElements>);
  add("GatherND", {kData, Of(kIndexTypes)}, Create<GatherNd>);
  add("ScatterND", {kData, Of(kIndexTypes), kData}, Create<ScatterNd>);
  add("TensorScatter", {kData, kData, Optional(Of(DataType::kInt64))}, Create<TensorScatter>);
}

}  // namespace sennit::ops
