#include "graph/ops/axes.h"

#include <algorithm>

namespace sennit::ops {

absl::StatusOr<size_t> CheckAxis(int64_t axis, size_t rank) {
  const auto count = static_cast<int64_t>(rank);
  if (axis < -count || axis >= count) {
    return Invalid("expected an axis in [%d, %d) for rank %d, got %d", -count, count, count, axis);
  }
  return AxisIndex(axis, rank);
}

absl::StatusOr<std::vector<size_t>> CheckAxes(const Ints& axes, size_t rank) {
  std::vector<size_t> indices;
  for (const int64_t axis : axes) {
    SENNIT_ASSIGN_OR_RETURN(const size_t index, CheckAxis(axis, rank));
    if (std::find(indices.begin(), indices.end(), index) != indices.end()) {
      return Invalid("expected distinct axes, got axis %d twice", index);
    }
    indices.push_back(index);
  }
  return indices;
}

absl::StatusOr<int64_t> CheckIndex(int64_t index, int64_t extent) {
  if (index < -extent || index >= extent) {
    return Invalid("expected an index in [%d, %d), got %d", -extent, extent, index);
  }
  return index < 0 ? index + extent : index;
}

uint64_t StepCount(int64_t start, int64_t end, int64_t step) {
  if (step > 0 ? end <= start : end >= start) return 0;
  // Unsigned, since neither the distance nor the step's magnitude need fit an int64_t.
  const uint64_t distance =
      static_cast<uint64_t>(std::max(start, end)) - static_cast<uint64_t>(std::min(start, end));
  const uint64_t stride = step > 0 ? step : 0 - static_cast<uint64_t>(step);
  return ((distance - 1) / stride) + 1;
}

absl::StatusOr<Dims> Broadcast(const Dims& a, const Dims& b) {
  Dims result = a.size() >= b.size() ? a : b;
  for (size_t back = 1; back <= std::min(a.size(), b.size()); ++back) {
    const Dim x = a[a.size() - back];
    const Dim y = b[b.size() - back];
    Dim& dim = result[result.size() - back];
    if (x == 1 || y == 1) {
      dim = x == 1 ? y : x;
    } else if (Conflict(x, y)) {
      return Invalid("expected shapes that broadcast, got %s and %s", ToString(a), ToString(b));
    } else if (x.is_number() || x == y) {
      dim = x;
    } else {
      // Either of two different symbols might be 1.
      dim = y.is_number() ? y : Dim();
    }
  }
  return result;
}

absl::Status CheckBroadcastsTo(std::string_view what, const Dims& dims, const Dims& target) {
  const auto fits = [](Dim from, Dim to) { return from == 1 || !Conflict(from, to); };
  if (dims.size() <= target.size() &&
      std::equal(dims.rbegin(), dims.rend(), target.rbegin(), fits)) {
    return absl::OkStatus();
  }
  return Invalid("expected %s to broadcast to %s, got %s", what, ToString(target), ToString(dims));
}

absl::Status CheckRank(std::string_view what, const Dims& dims, size_t rank) {
  if (dims.size() == rank) return absl::OkStatus();
  return Invalid("expected %s of rank %d, got shape %s", what, rank, ToString(dims));
}

absl::Status CheckMinRank(std::string_view what, const Dims& dims, size_t rank) {
  if (dims.size() >= rank) return absl::OkStatus();
  return Invalid("expected %s of rank %d or more, got shape %s", what, rank, ToString(dims));
}

absl::Status CheckDims(std::string_view what, const ShapeContext& context, size_t input,
                       const Dims& expected) {
  if (!context.has(input)) return absl::OkStatus();
  const Dims& dims = context.dims(input);
  const auto fits = [](Dim a, Dim b) { return !Conflict(a, b); };
  if (std::equal(dims.begin(), dims.end(), expected.begin(), expected.end(), fits)) {
    return absl::OkStatus();
  }
  return Invalid("expected %s of shape %s, got %s", what, ToString(expected), ToString(dims));
}

absl::Status CheckOneElement(std::string_view what, const ShapeContext& context, size_t input) {
  if (!context.has(input) || !Conflict(Product(context.dims(input)), 1)) return absl::OkStatus();
  return Invalid("expected %s to be a scalar, got shape %s", what, ToString(context.dims(input)));
}

absl::StatusOr<std::optional<Ints>> ListInput(std::string_view what, const ShapeContext& context,
                                              size_t input) {
  if (!context.has(input)) return std::optional(Ints());
  if (context.rank(input) > 1) return CheckRank(what, context.dims(input), 1);
  return context.numbers(input);
}

absl::StatusOr<std::optional<Dims>> ShapeInput(const ShapeContext& context, size_t input,
                                               int64_t least) {
  SENNIT_RETURN_IF_ERROR(CheckRank("a shape operand", context.dims(input), 1));
  const Dim rank = context.dims(input)[0];
  if (rank.is_number() && rank.number() > static_cast<int64_t>(kMaxRank)) {
    return Invalid("expected a shape of rank %d at most, got rank %d", kMaxRank, rank.number());
  }
  std::optional<Dims> dims = context.values(input);
  if (!dims) return dims;
  for (const Dim dim : *dims) {
    if (dim.is_number() && (dim.number() < least || dim.number() > kMaxElements)) {
      return Invalid("expected extents in [%d, %d], got %s", least, kMaxElements, ToString(*dims));
    }
  }
  return dims;
}

std::optional<Dims> CarriedValues(const ShapeContext& context, size_t input) {
  constexpr TypeSet kCarriedTypes = kIndexTypes | TypeSet{DataType::kBool};
  if (!kCarriedTypes.contains(context.type(input)) || context.rank(input) > 1) return std::nullopt;
  const Dim count = Product(context.dims(input));
  if (!count.is_number() || count.number() > kMaxCarriedValues) return std::nullopt;
  return context.values(input);
}

}  // namespace sennit::ops
