// Prints docs/operators.md from the registry.
#include "absl/strings/str_join.h"
#include "compute/backend.h"
#include "graph/onnx/upgrade.h"
#include "graph/ops/registry.h"

namespace sennit {
namespace {

constexpr std::string_view kIntroduction = R"(# Operators

Generated from the registry: `build/bin/list_operators > docs/operators.md`.

The types are those of an operator's data inputs. "Floats" are FP32, FP64, FP16 and BF16, and
"integers" are the signed and unsigned ones of 8 to 64 bits. `sennit run --profile` shows which nodes
the `cpu` backend has kernels of its own for; it runs the rest on `reference`'s code. The `ai.sennit`
operators are what [passes](models.md#passes) produce.

| Operator | Types | Backends |
|---|---|---|
)";

std::string DescribeTypes(const OperatorSchema& schema) {
  const TypeSet types = schema.types.empty() ? schema.input(0).types : schema.types;
  const std::string listed = ToString(types);
  if (listed == ToString(kFixedSizeTypes)) return "floats, integers, BOOL";
  if (listed == ToString(kNumberTypes)) return "floats, integers";
  if (listed == ToString(kFloatTypes)) return "floats";
  return listed == ToString(kIntegerTypes) ? "integers" : listed;
}

std::string DescribeBackends(const OperatorSchema& schema) {
  std::vector<std::string> names;
  for (const char* name : {"cpu", "reference"}) {
    if (CreateBackend(name).value()->Supports({}, {.schema = &schema}).ok())
      names.emplace_back(name);
  }
  return absl::StrJoin(names, ", ");
}

void PrintPage() {
  absl::PrintF("%s", kIntroduction);
  for (const OperatorSchema& schema : ops::AllSchemas()) {
    absl::PrintF("| %s | %s | %s |\n", schema.name, DescribeTypes(schema),
                 DescribeBackends(schema));
  }
  absl::PrintF("\n## Rewritten at import\n\nThese become constants or the operators above.\n\n");
  for (const std::string_view name : onnx::OperatorsReplacedOnImport())
    absl::PrintF("- %s\n", name);
}

}  // namespace
}  // namespace sennit

int main() { sennit::PrintPage(); }
