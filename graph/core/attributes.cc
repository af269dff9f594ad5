#include "graph/core/attributes.h"

#include <algorithm>
#include <array>

namespace sennit {
namespace {

// In the order of `Attribute`'s alternatives.
constexpr auto kAttributeKinds = std::to_array<std::string_view>(
    {"an integer", "a float", "a string", "a list of integers", "a list of floats",
     "a list of strings", "a tensor", "a graph"});

}  // namespace

template <typename T>
std::optional<T> AttributeReader::Find(std::string_view name) {
  const auto found = attributes_.find(name);
  if (found == attributes_.end()) return std::nullopt;
  read_.emplace_back(name);
  if (const T* value = std::get_if<T>(&found->second)) return *value;
  Fail(Invalid("attribute '%s' must be %s, got %s", name, kAttributeKinds[Attribute(T{}).index()],
               kAttributeKinds[found->second.index()]));
  return std::nullopt;
}

template std::optional<int64_t> AttributeReader::Find(std::string_view);
template std::optional<float> AttributeReader::Find(std::string_view);
template std::optional<std::string> AttributeReader::Find(std::string_view);
template std::optional<Ints> AttributeReader::Find(std::string_view);
template std::optional<Floats> AttributeReader::Find(std::string_view);
template std::optional<Strings> AttributeReader::Find(std::string_view);
template std::optional<Tensor> AttributeReader::Find(std::string_view);
template std::optional<Subgraph> AttributeReader::Find(std::string_view);

std::optional<DataType> AttributeReader::FindType(std::string_view name) {
  const std::optional<int64_t> number = Find<int64_t>(name);
  // 0 is ONNX's UNDEFINED, the default of several such attributes.
  if (!number || *number == 0) return std::nullopt;
  const std::optional<DataType> type = DataTypeFromOnnx(*number);
  if (!type) {
    Fail(Unsupported("attribute '%s' names ONNX element type %d, which is not supported", name,
                     *number));
  }
  return type;
}

size_t AttributeReader::ChoiceIndex(std::string_view name,
                                    const std::vector<std::string_view>& texts) {
  const std::optional<std::string> text = Find<std::string>(name);
  if (!text) return 0;
  std::string choices;
  for (size_t i = 0; i < texts.size(); ++i) {
    if (texts[i] == *text) return i;
    absl::StrAppendFormat(&choices, "%s'%s'", i == 0 ? "" : ", ", texts[i]);
  }
  Fail(Invalid("attribute '%s' must be one of %s, got '%s'", name, choices, *text));
  return 0;
}

absl::Status AttributeReader::Finish() const {
  SENNIT_RETURN_IF_ERROR(status_);
  for (const auto& [name, value] : attributes_) {
    if (std::ranges::find(read_, name) == read_.end()) {
      return Unsupported("attribute '%s' is not supported", name);
    }
  }
  return absl::OkStatus();
}

}  // namespace sennit
