#include "graph/batching/step.h"

#include <algorithm>

namespace sennit::batching {

std::optional<size_t> BroadcastAxis(std::span<const Broadcastee> operands, size_t rank) {
  std::optional<size_t> from_end;
  for (const auto& [dims, axis] : operands) {
    if (axis) from_end = dims.size() - *axis;
  }
  if (!from_end || *from_end > rank) return std::nullopt;
  for (const auto& [dims, axis] : operands) {
    const bool fits = axis ? dims.size() - *axis == *from_end
                           : dims.size() < *from_end || dims[dims.size() - *from_end] == 1;
    if (!fits) return std::nullopt;
  }
  return rank - *from_end;
}

Dependence Step::input(size_t index) const {
  return has(index) ? values_[node_.inputs[index]] : Dependence{};
}

std::optional<Ints> Step::numbers(size_t index) const {
  if (!has(index)) return Ints{};
  const std::optional<Dims>& values = info(index).values;
  const std::optional<Shape> known = values ? ToShape(*values) : std::nullopt;
  if (!known) return std::nullopt;
  return Ints(known->begin(), known->end());
}

int64_t Step::IntAttribute(std::string_view name, int64_t fallback) const {
  return AttributeReader(node_.attributes).Get<int64_t>(name, fallback);
}

bool Step::OthersAreShared(std::initializer_list<size_t> except) const {
  for (size_t i = 0; i < node_.inputs.size(); ++i) {
    if (!input(i).shared() && std::ranges::count(except, i) == 0) return false;
  }
  return true;
}

bool Step::HaveRows(std::initializer_list<size_t> inputs, size_t axis) const {
  return std::ranges::all_of(inputs, [&](size_t i) { return !has(i) || input(i).axis == axis; });
}

std::optional<size_t> Step::SoleAxis() const {
  return OthersAreShared({0}) ? input(0).axis : std::nullopt;
}

bool Step::GiveRows(std::optional<size_t> axis, size_t first) {
  for (size_t i = first; i < node_.outputs.size(); ++i) values_[node_.outputs[i]] = {.axis = axis};
  return axis.has_value();
}

bool Step::GiveSizes(uint64_t sizes) {
  values_[node_.outputs[0]] = {.sizes = sizes};
  return true;
}

}  // namespace sennit::batching
