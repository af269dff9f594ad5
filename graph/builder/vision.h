// The builder's layers for the operators of `ai.sennit.vision`. Their images are UINT8
// [batch, height, width, channels].
#pragma once

#include <cstdint>
#include <initializer_list>
#include <map>
#include <string>
#include <utility>
#include <variant>
#include <vector>

#include "graph/builder/layer.h"

namespace sennit::builder {

// For a height or width that may differ from request to request.
inline constexpr int64_t kAnySize = -1;

// Starts the stream from images of `shape`, which is {height, width, channels}.
Layer ImageInput(std::string name, Shape shape);
// Starts it from a JPEG or PNG file for each row, which "DecodeImage" takes.
Layer EncodedImageInput(std::string name);

// An attribute's value: `5`, `0.5`, `"reflect"` or `{0.485, 0.456, 0.406}`.
struct Setting {
  // NOLINTBEGIN(*-explicit-*)
  Setting(int number) : value(int64_t{number}) {}
  Setting(int64_t number) : value(number) {}
  Setting(double number) : value(static_cast<float>(number)) {}
  Setting(const char* text) : value(text) {}
  Setting(std::string text) : value(std::move(text)) {}
  Setting(std::initializer_list<int> numbers) : value(Ints(numbers.begin(), numbers.end())) {}
  Setting(std::initializer_list<double> numbers) : value(Floats(numbers.begin(), numbers.end())) {}
  Setting(std::vector<float> numbers) : value(std::move(numbers)) {}
  // NOLINTEND(*-explicit-*)
  Attribute value;
};

// A constant, or a branch that starts from the current tensor.
using VisionOperand = std::variant<Tensor, Layer>;

// The operator's inputs are the current tensors and then `operands`. All its outputs become
// current, for another `Vision`, an `Outputs`, a `Select`, or the branches of a `Concat`.
Layer Vision(std::string operator_name, const std::map<std::string, Setting>& settings = {},
             std::vector<VisionOperand> operands = {});

// Goes on with one of several current tensors.
Layer Select(size_t index);
// Makes each of the current tensors a model output.
Layer Outputs(std::vector<std::string> names);

}  // namespace sennit::builder
