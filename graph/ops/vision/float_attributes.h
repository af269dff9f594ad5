// Float attributes that may be written as whole numbers, since Python's `sigma=2` makes an integer.
#pragma once

#include <optional>
#include <string_view>

#include "graph/core/attributes.h"
#include "graph/core/status.h"

namespace sennit::vision {

// It is required if it has no `fallback`.
inline float ReadFloat(AttributeReader& attributes, std::string_view name,
                       std::optional<float> fallback = {}) {
  // A copy, which takes the error if it is no integer.
  if (AttributeReader(attributes).Find<int64_t>(name)) {
    return static_cast<float>(attributes.Get<int64_t>(name));
  }
  return fallback ? attributes.Get<float>(name, *fallback) : attributes.Require<float>(name);
}

// Within bounds, and so not a NaN.
inline float ReadBoundedFloat(AttributeReader& attributes, std::string_view name, float least,
                              float most, float fallback) {
  const auto value = ReadFloat(attributes, name, fallback);
  if (value >= least && value <= most) return value;
  attributes.Fail(Invalid("expected '%s' from %g to %g, got %g", name, least, most, value));
  return fallback;
}

inline Floats ReadFloats(AttributeReader& attributes, std::string_view name, float fallback) {
  if (!AttributeReader(attributes).Find<Ints>(name))
    return attributes.Get<Floats>(name, {fallback});
  const auto whole = attributes.Get<Ints>(name);
  return {whole.begin(), whole.end()};
}

}  // namespace sennit::vision
