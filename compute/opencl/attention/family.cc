#include <algorithm>

#include "compute/opencl/attention/packed_attention.h"
#include "compute/opencl/attention/problem.h"
#include "compute/opencl/families.h"
#include "compute/opencl/lanes.h"
#include "graph/ops/attention.h"

namespace sennit::opencl {
namespace {

using attention::Problem;
using enum ops::Attention::Input;

// What the smallest blocking can hold in the 32 KiB of local memory that OpenCL promises.
constexpr int64_t kLargestHead = 256;

// See attention.cl.
struct Blocking {
  static constexpr int64_t kTeam = 8;

  size_t group_size() const { return teams * kTeam; }
  int64_t block_queries() const { return teams * rows; }
  int64_t block_keys() const { return kTeam * keys; }
  size_t LocalBytes(int64_t size) const {
    return sizeof(float) * (((block_queries() + block_keys()) * (size + 4)) +
                            (block_queries() * (block_keys() + 4 + kTeam)));
  }

  int64_t teams;
  int64_t rows;
  int64_t keys;
};

int64_t PaddedSize(const Problem& problem) {
  return AlignUp(std::max({problem.key_size, problem.value_size, 1}), 32);
}

int64_t GroupCount(const KernelRequest& request, const Problem& problem, Blocking blocking) {
  return request.output_shape()[0] * problem.heads *
         DivideUp(problem.queries, blocking.block_queries());
}

void BuildAttention(KernelBuilder& builder, const KernelRequest& request, const Problem& problem,
                    Blocking blocking) {
  if (ElementCount(request.output_shape()) == 0) return;
  const DataType mask = request.type(request.has(kMask) ? kMask : kQuery);
  ProgramSpec program({"attention/attention.cl"});
  program.Define("X", request.type(kQuery)).Define("Y", request.outputs[0].type);
  program.Define("M", mask).Define("MASK_HAS_FLAGS", mask == DataType::kBool ? 1 : 0);
  program.Define("SIZE", PaddedSize(problem)).Define("ALIGNED", problem.IsAligned() ? 1 : 0);
  program.Define("CAPPED", problem.softcap > 0 ? 1 : 0);
  program.Define("TEAMS", blocking.teams).Define("ROWS", blocking.rows);
  program.Define("KEYS", blocking.keys);
  builder.Launch(program, "attention",
                 {static_cast<size_t>(GroupCount(request, problem, blocking))},
                 {blocking.group_size()},
                 {Argument::Bits(problem), Input{kQuery}, Input{kKey}, Input{kValue}, Input{kMask},
                  Input{kKeyCounts}, Output{}});
}

// In the order of their speed on an H100. Those that a device has no room for are left out.
std::vector<Blocking> BlockingsByPromise(const KernelRequest& request, const Problem& problem,
                                         const DeviceInfo& device) {
  std::vector<Blocking> blockings = {{16, 4, 8}, {8, 4, 4}, {16, 2, 8}, {16, 1, 8},
                                     {8, 2, 4},  {8, 1, 2}, {4, 1, 1}};
  std::erase_if(blockings, [&](Blocking blocking) {
    return blocking.group_size() > device.largest_group ||
           blocking.LocalBytes(PaddedSize(problem)) > device.local_bytes;
  });
  // Fewer queries each, for as long as some compute units would be idle.
  for (const int64_t rows : {2, 1}) {
    const auto finer = std::ranges::find(blockings, rows, &Blocking::rows);
    if (finer != blockings.end() &&
        GroupCount(request, problem, blockings[0]) < device.compute_units) {
      std::rotate(blockings.begin(), finer, finer + 1);
    }
  }
  return blockings;
}

void ProposeAttention(const KernelRequest& request, const DeviceInfo& device,
                      Candidates& candidates) {
  const Node& node = request.node;
  if (node.as<ops::Attention>() == nullptr && node.op_type() != attention::kPackedAttention) return;
  const Problem problem(request);
  for (const Blocking blocking : BlockingsByPromise(request, problem, device)) {
    candidates.push_back({absl::StrFormat("attention %dx%d by %d", blocking.block_queries(),
                                          blocking.block_keys(), blocking.group_size()),
                          [&request, problem, blocking](KernelBuilder& builder) {
                            BuildAttention(builder, request, problem, blocking);
                          }});
  }
}

bool HasSmallHeads(const TensorInfo& tensor, std::optional<int64_t> heads) {
  if (!tensor.dims || !tensor.dims->back().is_number()) return false;
  return tensor.dims->back().number() / (tensor.has_rank(3) ? heads.value_or(1) : 1) <=
         kLargestHead;
}

// Leaves out a past, and the outputs other than the first.
bool SupportsAttention(const Graph& graph, const Node& node) {
  const auto* op = node.as<ops::Attention>();
  if (op == nullptr || node.outputs.size() > 1 || node.input(kPastKey) != kNoValue) return false;
  const ValueId mask = node.input(kMask);
  const TensorInfo& query = graph.info(node.inputs[kQuery]);
  const TensorInfo& value = graph.info(node.inputs[kValue]);
  return LowersToFloat(graph, node.inputs[kQuery]) && value.type == query.type &&
         (mask == kNoValue || LowersToFloat(graph, mask) ||
          graph.info(mask).type == DataType::kBool) &&
         HasSmallHeads(query, op->query_heads) && HasSmallHeads(value, op->key_heads);
}

}  // namespace

const Family kAttentionFamily = {SupportsAttention, ProposeAttention};

}  // namespace sennit::opencl
