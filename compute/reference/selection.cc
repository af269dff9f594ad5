#include "graph/ops/selection.h"

#include <algorithm>
#include <bit>
#include <cmath>

#include "compute/reference/families.h"
#include "compute/reference/indexing.h"
#include "graph/ops/axes.h"

namespace sennit::reference {
namespace {

// Integers that are ordered as the elements are, with both zeros equal and every NaN last.
std::vector<uint64_t> SortKeys(const Tensor& tensor) {
  constexpr uint64_t kSign = uint64_t{1} << 63;
  if (!kFloatTypes.contains(tensor.type())) {
    std::vector<uint64_t> keys = ToVector<uint64_t>(tensor);
    if (kSignedTypes.contains(tensor.type())) {
      for (uint64_t& key : keys) key ^= kSign;
    }
    return keys;
  }
  std::vector<uint64_t> keys;
  keys.reserve(tensor.element_count());
  for (const double number : ToVector<double>(tensor)) {
    const auto bits = std::bit_cast<uint64_t>(number);
    const uint64_t key = number < 0 ? ~bits : bits | kSign;
    keys.push_back(std::isnan(number) ? ~uint64_t{0} : key);
  }
  return keys;
}

absl::Status RunTopK(const ops::TopK& op, const Call& call) {
  const Tensor& input = call.inputs[0];
  std::vector<uint64_t> keys = SortKeys(input);
  if (op.largest) {
    for (uint64_t& key : keys) key = ~key;
  }
  const Lanes from(input.shape(), op.axis);
  const Lanes to(call.outputs[0].shape(), op.axis);
  Offsets sources(call.outputs[0].element_count());
  std::vector<std::pair<uint64_t, int64_t>> order(from.members.size());
  for (size_t lane = 0; lane < from.starts.size(); ++lane) {
    for (size_t i = 0; i < order.size(); ++i) {
      order[i] = {keys[from.starts[lane] + from.members[i]], i};
    }
    std::partial_sort(order.begin(), order.begin() + std::ssize(to.members), order.end());
    for (size_t i = 0; i < to.members.size(); ++i) {
      const int64_t at = to.starts[lane] + to.members[i];
      sources[at] = from.starts[lane] + from.members[order[i].second];
      call.outputs[1].elements<int64_t>()[at] = order[i].second;
    }
  }
  CopyElements(input, sources, call.outputs[0]);
  return absl::OkStatus();
}

Offsets NonZeroOffsets(const Tensor& tensor) {
  const std::vector<double> elements = ToVector<double>(tensor);
  Offsets offsets;
  for (int64_t i = 0; i < std::ssize(elements); ++i) {
    if (elements[i] != 0) offsets.push_back(i);
  }
  return offsets;
}

absl::Status RunNonZero(const ops::NonZero& /*op*/, const Call& call) {
  const Shape& shape = call.inputs[0].shape();
  const Shape strides = Strides(shape);
  const Offsets offsets = NonZeroOffsets(call.inputs[0]);
  SENNIT_ASSIGN_OR_RETURN(
      call.outputs[0], call.allocate(DataType::kInt64, {std::ssize(shape), std::ssize(offsets)}));
  int64_t* coordinate = call.outputs[0].elements<int64_t>().data();
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    for (const int64_t offset : offsets) *coordinate++ = offset / strides[axis] % shape[axis];
  }
  return absl::OkStatus();
}

// A tensor as slices along an axis, or as its elements if there is no axis.
struct Slices {
  Slices(const Tensor& input, std::optional<int64_t> stated_axis)
      : tensor(stated_axis ? input : input.Reshaped({input.element_count()})),
        axis(ops::AxisIndex(stated_axis.value_or(0), tensor.rank())) {}

  int64_t count() const { return tensor.shape()[axis]; }

  absl::StatusOr<Tensor> Pick(const Ints& indices, const TensorAllocator& allocate) const {
    Shape shape = tensor.shape();
    shape[axis] = std::ssize(indices);
    SENNIT_ASSIGN_OR_RETURN(Tensor picked, allocate(tensor.type(), shape));
    if (picked.bytes().empty()) return picked;
    std::vector<Ints> coordinates;
    for (const int64_t extent : shape) coordinates.push_back(Sequence(extent));
    coordinates[axis] = indices;
    CopyElements(tensor, GridOffsets(tensor.shape(), coordinates), picked);
    return picked;
  }

  Tensor tensor;
  size_t axis;
};

absl::Status RunCompress(const ops::Compress& op, const Call& call) {
  const Slices slices(call.inputs[0], op.axis);
  const Ints kept = NonZeroOffsets(call.inputs[1]);
  if (!kept.empty() && kept.back() >= slices.count()) {
    return Invalid("the condition selects index %d, but there are only %d", kept.back(),
                   slices.count());
  }
  SENNIT_ASSIGN_OR_RETURN(call.outputs[0], slices.Pick(kept, call.allocate));
  return absl::OkStatus();
}

// The indices of the slices, in ascending groups of equal ones.
std::vector<Ints> GroupEqualSlices(const Slices& slices) {
  if (slices.count() == 0) return {};
  if (slices.tensor.bytes().empty()) return {Sequence(slices.count())};
  const std::vector<uint64_t> keys = SortKeys(slices.tensor);
  const Lanes lanes(slices.tensor.shape(), static_cast<int64_t>(slices.axis));
  std::map<std::vector<uint64_t>, Ints> by_keys;
  for (int64_t i = 0; i < slices.count(); ++i) {
    by_keys[Take(keys, lanes.starts, lanes.members[i])].push_back(i);
  }
  std::vector<Ints> groups;
  for (auto& entry : by_keys) groups.push_back(std::move(entry.second));
  return groups;
}

absl::Status RunUnique(const ops::Unique& op, const Call& call) {
  const Slices slices(call.inputs[0], op.axis);
  SENNIT_ASSIGN_OR_RETURN(const Tensor inverse, call.allocate(DataType::kInt64, {slices.count()}));
  std::vector<Ints> groups = GroupEqualSlices(slices);
  if (!op.sorted) std::sort(groups.begin(), groups.end());
  Ints firsts;
  Ints counts;
  for (const Ints& group : groups) {
    for (const int64_t index : group) inverse.elements<int64_t>()[index] = std::ssize(firsts);
    firsts.push_back(group.front());
    counts.push_back(std::ssize(group));
  }
  SENNIT_ASSIGN_OR_RETURN(const Tensor values, slices.Pick(firsts, call.allocate));
  SENNIT_ASSIGN_OR_RETURN(const Tensor indices,
                          call.allocate(DataType::kInt64, {std::ssize(groups)}));
  SENNIT_ASSIGN_OR_RETURN(const Tensor sizes,
                          call.allocate(DataType::kInt64, {std::ssize(groups)}));
  Store(firsts, indices);
  Store(counts, sizes);
  const std::vector<Tensor> all = {values, indices, inverse, sizes};
  std::copy_n(all.begin(), call.outputs.size(), call.outputs.begin());
  return absl::OkStatus();
}

}  // namespace

void AddSelection(Implementations& implementations) {
  implementations.Add("TopK", RunTopK);
  implementations.Add("NonZero", RunNonZero);
  implementations.Add("Compress", RunCompress);
  implementations.Add("Unique", RunUnique);
}

}  // namespace sennit::reference
