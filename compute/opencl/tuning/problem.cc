#include "compute/opencl/tuning/problem.h"

#include <algorithm>
#include <array>
#include <limits>

#include "absl/strings/str_join.h"

namespace sennit::opencl {
namespace {

// The attributes that decide how much work there is, or its order in memory, and that the shapes do
// not imply. Each is left out where all its numbers are `usual`, however a model spells that.
struct ShapingAttribute {
  std::string_view name;
  int64_t usual;
};

constexpr int64_t kAlwaysStated = std::numeric_limits<int64_t>::min();
constexpr auto kShapingAttributes =
    std::to_array<ShapingAttribute>({{"axis", kAlwaysStated},
                                     {"dilations", 1},
                                     {"group", 1},
                                     {"is_causal", 0},
                                     {"kernel_shape", kAlwaysStated},
                                     {"pads", 0},
                                     {"perm", kAlwaysStated},
                                     {"strides", 1},
                                     {"transA", 0},
                                     {"transB", 0}});

// A fused, quantised or lowered operator counts as the plain one; its operands tell them apart.
std::string_view PlainName(std::string_view op_type) {
  op_type.remove_prefix(op_type.rfind('.') + 1);
  for (const std::string_view name : {"ConvTranspose", "Conv", "MatMul", "Pool", "Attention"}) {
    if (op_type.find(name) != std::string_view::npos) return name;
  }
  return op_type;
}

Ints NumbersOf(const Attributes& attributes, std::string_view name) {
  const auto found = attributes.find(name);
  if (found == attributes.end()) return {};
  if (const auto* number = std::get_if<int64_t>(&found->second)) return {*number};
  const auto* list = std::get_if<Ints>(&found->second);
  return list != nullptr ? *list : Ints();
}

std::string TypeAndShape(const TensorInfo& info) {
  return std::string(ToString(info.type)) + ToString(*info.shape());
}

}  // namespace

std::string ProblemOf(const KernelRequest& request) {
  std::vector<std::string> words = {std::string(PlainName(request.node.op_type()))};
  const bool has_filter = words[0].starts_with("Conv");
  for (const auto& [name, usual] : kShapingAttributes) {
    const Ints numbers = NumbersOf(request.node.attributes, name);
    if (std::ranges::count(numbers, usual) == std::ssize(numbers)) continue;
    if (has_filter && name == "kernel_shape") continue;
    words.push_back(absl::StrFormat("%s=%s", name, absl::StrJoin(numbers, ",")));
  }
  for (size_t i = 0; i < request.inputs.size(); ++i) {
    if (!request.has(i)) continue;
    words.push_back((request.weight(i) ? "const:" : "") + TypeAndShape(*request.inputs[i]));
  }
  words.emplace_back("->");
  for (const TensorInfo& output : request.outputs) words.push_back(TypeAndShape(output));
  words.emplace_back(ToString(request.options.precision));
  if (has_filter && !request.options.winograd) words.emplace_back("no-winograd");
  return absl::StrJoin(words, " ");
}

}  // namespace sennit::opencl
