// Prints docs/operators.md from the registry, given the folder of ONNX's node tests.
#include <map>

#include "absl/strings/str_join.h"
#include "compute/backend.h"
#include "graph/onnx/import.h"
#include "graph/onnx/upgrade.h"
#include "graph/ops/registry.h"

namespace sennit {
namespace {

constexpr std::string_view kIntroduction = R"(# Operators

Generated from the registry: `build/bin/list_operators NODE_TESTS > docs/operators.md`, where
`NODE_TESTS` is `backend/test/data/node` in the `onnx` Python package.

The types are those of an operator's data inputs. "Floats" are FP32, FP64, FP16 and BF16, and
"integers" are the signed and unsigned ones of 8 to 64 bits. `sennit run --profile` shows which nodes
the `cpu` backend has kernels of its own for; it runs the rest on `reference`'s code. The `ai.sennit`
operators are what [passes](models.md#passes) produce. Those of `ai.sennit.vision` have
[pages of their own](vision.md), and run on a device but for their serial steps.

The last column says whether [an OpenCL device](opencl.md#what-runs-where) takes the operator in all of
ONNX's node tests, in some or in none. "Some" usually leaves out FP64, 3-D windows or a rare option.
It is empty where there is no such test. What passes fuse runs on a device where its parts would.

| Operator | Types | Host backends | OpenCL |
|---|---|---|---|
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

// For each operator that the tests use: "all", "some" or "none".
std::map<std::string_view, std::string_view> SurveyDevice(const std::filesystem::path& node_tests) {
  const std::shared_ptr<Backend> device = CreateBackend("opencl").value();
  std::map<std::string_view, std::string_view> verdicts;
  for (const auto& test : std::filesystem::directory_iterator(node_tests)) {
    const absl::StatusOr<Graph> graph = ImportOnnxFile(test.path() / "model.onnx");
    if (!graph.ok()) continue;
    for (const Node& node : graph->nodes) {
      const std::string_view verdict = device->Supports(*graph, node).ok() ? "all" : "none";
      std::string_view& so_far = verdicts.try_emplace(node.schema->name, verdict).first->second;
      if (so_far != verdict) so_far = "some";
    }
  }
  return verdicts;
}

void PrintPage(const std::filesystem::path& node_tests) {
  std::map<std::string_view, std::string_view> on_device = SurveyDevice(node_tests);
  absl::PrintF("%s", kIntroduction);
  for (const OperatorSchema& schema : ops::AllSchemas()) {
    absl::PrintF("| %s | %s | %s | %s |\n", schema.name, DescribeTypes(schema),
                 DescribeBackends(schema), on_device[schema.name]);
  }
  absl::PrintF("\n## Rewritten at import\n\nThese become constants or the operators above.\n\n");
  for (const std::string_view name : onnx::OperatorsReplacedOnImport())
    absl::PrintF("- %s\n", name);
}

}  // namespace
}  // namespace sennit

int main(int argc, char** argv) {
  if (argc != 2) {
    absl::FPrintF(stderr, "usage: list_operators NODE_TESTS\n");
    return 2;
  }
  sennit::PrintPage(argv[1]);
}
