// A node's attributes as ONNX states them, and their parsing into an operator's typed members.
#pragma once

#include <cstdint>
#include <initializer_list>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <variant>
#include <vector>

#include "graph/core/status.h"
#include "graph/core/tensor.h"

namespace sennit {

struct Graph;

using Ints = std::vector<int64_t>;
using Floats = std::vector<float>;
using Strings = std::vector<std::string>;
using Subgraph = std::shared_ptr<const Graph>;
using Attribute =
    std::variant<int64_t, float, std::string, Ints, Floats, Strings, Tensor, Subgraph>;
using Attributes = std::map<std::string, Attribute, std::less<>>;

// Keeps the first error, so an operator's constructor reads its attributes with no checks between.
// An attribute that nothing reads is an error too: it might have changed the result.
// `T` is one of the alternatives of `Attribute`.
class AttributeReader {
 public:
  explicit AttributeReader(const Attributes& attributes) : attributes_(attributes) {}

  template <typename T>
  std::optional<T> Find(std::string_view name);

  template <typename T>
  T Get(std::string_view name, T fallback = {}) {
    return Find<T>(name).value_or(std::move(fallback));
  }

  template <typename T>
  T Require(std::string_view name) {
    if (!attributes_.contains(name)) Fail(Invalid("attribute '%s' is missing", name));
    return Get<T>(name);
  }

  bool Flag(std::string_view name, bool fallback = false) {
    return Get<int64_t>(name, fallback ? 1 : 0) != 0;
  }

  // A string attribute as an enumerator. The first choice is the default.
  template <typename Enum>
  Enum Choice(std::string_view name,
              std::initializer_list<std::pair<std::string_view, Enum>> choices) {
    std::vector<std::string_view> texts;
    for (const auto& choice : choices) texts.push_back(choice.first);
    return choices.begin()[ChoiceIndex(name, texts)].second;
  }

  // An integer attribute that names an element type.
  std::optional<DataType> FindType(std::string_view name);

  // Accepts an attribute that has no effect on inference.
  void Ignore(std::string_view name) { read_.emplace_back(name); }
  void Fail(const absl::Status& error) { status_.Update(error); }

  absl::Status Finish() const;

 private:
  size_t ChoiceIndex(std::string_view name, const std::vector<std::string_view>& texts);

  const Attributes& attributes_;
  Strings read_;
  absl::Status status_;
};

}  // namespace sennit
