#include <map>
#include <random>
#include <set>

#include "scheduler/partition/balance.h"
#include "scheduler/partition/islands.h"
#include "scheduler/partition/model_plan.h"
#include "scheduler/partition/partitioner.h"
#include "scheduler/partition/placement.h"
#include "tests/scheduler/fixtures.h"

namespace sennit::test {
namespace {

using testing::ElementsAre;

BackendSupport SupportOf(std::string backend, const Graph& graph, std::string_view lacking = "") {
  BackendSupport support{.backend = std::move(backend)};
  for (const Node& node : graph.nodes) {
    support.refusals.emplace_back(node.op_type() == lacking ? "it is lacking" : "");
  }
  return support;
}

absl::StatusOr<std::vector<PlannedPartition>> Plan(const Graph& graph,
                                                   const std::vector<BackendSupport>& backends,
                                                   int limit) {
  return PartitionGraph(graph, NominalCost(graph), backends, limit);
}

// "cpu:Neg,Tanh" for each partition.
Strings Outline(const Graph& graph, const std::vector<PlannedPartition>& plan) {
  Strings outline;
  for (const PlannedPartition& planned : plan) {
    std::string& text = outline.emplace_back(planned.backend + ":");
    for (const int32_t node : planned.partition.nodes) {
      text += (text.back() == ':' ? "" : ",") + std::string(graph.nodes[node].op_type());
    }
  }
  return outline;
}

struct RandomDag {
  Graph graph;
  // The nodes that compute on the inputs' elements.
  std::set<int32_t> data_nodes;
};

// Tensors are [n,4], though some have lost the name of their first axis on the way.
RandomDag MakeRandomDag(std::mt19937& random) {
  RandomDag dag;
  GraphWriter writer(dag.graph);
  std::vector<ValueId> values;
  for (size_t i = 0, count = 1 + (random() % 3); i < count; ++i) {
    values.push_back(writer.Input("x" + std::to_string(i), DataType::kFloat32,
                                  Dims{i == 2 ? Dim() : writer.Symbol("n"), 4}));
  }
  const auto any = [&] { return values[values.size() - 1 - (random() % 6 % values.size())]; };
  const auto data = [&](std::string_view op_type, std::vector<ValueId> inputs) {
    dag.data_nodes.insert(static_cast<int32_t>(dag.graph.nodes.size()));
    return writer.Add(op_type, std::move(inputs));
  };
  const ValueId weights = writer.Constant(Rows(4, 0.25F));
  const ValueId derived = writer.Add("Neg", {weights});
  const ValueId doubled = writer.Add(
      "Add", {writer.Add("Shape", {values[0]}), writer.Constant(Tensor::Vector<int64_t>({0, 0}))});
  for (size_t i = 0, count = random() % 30; i < count; ++i) {
    writer.set_origin({.target = static_cast<Target>(random() % 8 == 0 ? 1 + (random() % 2) : 0)});
    const size_t kind = random() % 6;
    const ValueId a = any();
    if (kind == 0) values.push_back(data("Tanh", {a}));
    if (kind == 1) values.push_back(data("Add", {a, any()}));
    if (kind == 2) values.push_back(data("Sub", {a, values[random() % values.size()]}));
    if (kind == 3) values.push_back(data("MatMul", {a, random() % 2 == 0 ? weights : derived}));
    if (kind == 4) values.push_back(data("Reshape", {a, doubled}));
    if (kind == 5) values.push_back(data("Reshape", {a, writer.Add("Shape", {any()})}));
  }
  writer.Output("last", values.back());
  values.insert(values.end(), {weights, derived, doubled, values.back()});
  for (size_t i = 0, count = random() % 4; i < count; ++i) {
    writer.Output("y" + std::to_string(i), values[random() % values.size()]);
  }
  EXPECT_EQ(writer.status(), absl::OkStatus());
  return dag;
}

std::vector<Tensor> RunWhole(Graph graph, const std::vector<Tensor>& inputs) {
  const auto executable = Executable::Create(std::move(graph), CreateBackend("reference").value());
  return executable.value()->Run(inputs).value();
}

TEST(Partitioner, RandomDagsGiveTheSameNumbers) {
  size_t cuts = 0;
  for (int seed = 0; seed < 300; ++seed) {
    SCOPED_TRACE(seed);
    std::mt19937 random(seed);
    const auto [graph, data_nodes] = MakeRandomDag(random);
    std::vector<BackendSupport> backends = {SupportOf("cpu", graph)};
    if (seed % 2 == 1) backends.insert(backends.begin(), SupportOf("opencl", graph, "Tanh"));
    const int limit = seed % 5;
    const auto plan = Plan(graph, backends, limit).value();
    ASSERT_GE(plan.size(), 1);
    ASSERT_TRUE(limit == 0 || std::ssize(plan) <= limit);
    cuts += plan.size() - 1;

    std::vector<Tensor> inputs;
    std::map<ValueId, Tensor> known;
    for (const Port& input : graph.inputs) {
      std::vector<float> elements(12);
      for (float& element : elements) element = static_cast<float>(random() % 200) / 100;
      known[input.value] = inputs.emplace_back(Tensor::Of({3, 4}, elements));
    }
    std::set<int32_t> placed;
    for (const auto& [backend, partition, memory, cut_reason, host_reasons] : plan) {
      for (const int32_t node : partition.nodes) {
        EXPECT_TRUE(placed.insert(node).second || !data_nodes.contains(node)) << "placed twice";
        EXPECT_FALSE(backend == "opencl" && graph.nodes[node].op_type() == "Tanh");
      }
      std::vector<Tensor> arguments;
      for (const ValueId value : partition.inputs) {
        ASSERT_TRUE(known.contains(value)) << "read before it is written";
        arguments.push_back(known[value]);
      }
      const std::vector<Tensor> results = RunWhole(ExtractPartition(graph, partition), arguments);
      ASSERT_FALSE(results.empty());
      for (size_t i = 0; i < results.size(); ++i) known[partition.outputs[i]] = results[i];
    }
    const std::vector<Tensor> expected = RunWhole(graph, inputs);
    for (size_t i = 0; i < expected.size(); ++i) {
      EXPECT_TRUE(known[graph.outputs[i].value] == expected[i]) << graph.outputs[i].name;
    }
  }
  EXPECT_GT(cuts, 300);
}

TEST(Partitioner, CutsOnlyForAReason) {
  Graph graph = Chain({"Neg", "Tanh", "Neg"});
  const BackendSupport cpu = SupportOf("cpu", graph);
  const BackendSupport device = SupportOf("opencl", graph, "Tanh");
  EXPECT_THAT(Outline(graph, *Plan(graph, {cpu, device}, 0)), ElementsAre("cpu:Neg,Tanh,Neg"));
  EXPECT_THAT(Outline(graph, *Plan(graph, {device, cpu}, 0)),
              ElementsAre("opencl:Neg", "cpu:Tanh", "opencl:Neg"));
  EXPECT_THAT(Outline(graph, *Plan(graph, {device, cpu}, 1)), ElementsAre("cpu:Neg,Tanh,Neg"));
  EXPECT_THAT(Outline(graph, *Plan(graph, {cpu}, 9)),
              ElementsAre("cpu:Neg", "cpu:Tanh", "cpu:Neg"));
  EXPECT_THAT(Plan(graph, {device}, 0),
              FailsWith(absl::StatusCode::kUnimplemented, "'Tanh1' (Tanh); opencl: it is lacking"));
  EXPECT_THAT(Plan(graph, {device, SupportOf("cpu", graph, "Neg")}, 2),
              FailsWith(absl::StatusCode::kInvalidArgument, "needs 3 partitions; the limit is 2"));

  graph.nodes[2].origin.target = Target::kOpenCl;
  EXPECT_THAT(Outline(graph, *Plan(graph, {cpu, device}, 0)),
              ElementsAre("cpu:Neg,Tanh", "opencl:Neg"));
  EXPECT_THAT(Outline(graph, *Plan(graph, {cpu}, 0)), ElementsAre("cpu:Neg,Tanh,Neg"));
}

TEST(Partitioner, SaysWhyItCut) {
  Graph graph = Chain({"Neg", "Tanh", "Neg"});
  const BackendSupport cpu = SupportOf("cpu", graph);
  const BackendSupport device = SupportOf("opencl", graph, "Tanh");
  const auto plan = Plan(graph, {device, cpu}, 0).value();
  EXPECT_EQ(plan[0].cut_reason, "");
  EXPECT_EQ(plan[1].cut_reason, "opencl cannot run node 'Tanh1' (Tanh): it is lacking");
  EXPECT_EQ(plan[2].cut_reason, "opencl is preferred for node 'Neg2' (Neg)");
  graph.nodes[2].origin.target = Target::kOpenCl;
  EXPECT_EQ(Plan(graph, {cpu, device}, 0)->back().cut_reason,
            "node 'Neg2' (Neg) has a hint to run on opencl");
}

TEST(Partitioner, LeavesSmallIslandsOnTheHostUnlessTheyAreHinted) {
  Graph graph;
  GraphWriter writer(graph);
  ValueId value = writer.Input("x", DataType::kFloat32, Dims{1, 256});
  value = writer.Add("MatMul", {value, writer.Constant(Rows(16384, 1).Reshaped({256, 256}))});
  for (const char* op_type : {"Tanh", "Neg", "Tanh"}) value = writer.Add(op_type, {value});
  writer.Output("y", value);
  const std::vector backends = {SupportOf("opencl", graph, "Tanh"), SupportOf("cpu", graph)};
  const auto plan = Plan(graph, backends, 0).value();
  ASSERT_THAT(Outline(graph, plan), ElementsAre("opencl:MatMul", "cpu:Tanh,Neg,Tanh"));
  EXPECT_THAT(plan[1].host_reasons,
              ElementsAre(testing::FieldsAre("it is lacking", ElementsAre(1, 3)),
                          testing::FieldsAre(testing::HasSubstr("too little"), ElementsAre(2))));
  graph.nodes[2].origin.target = Target::kOpenCl;
  EXPECT_EQ(Plan(graph, backends, 0)->size(), 4);
}

TEST(Islands, GoWhileTheDeviceKeepsItsShareOrHasTooMany) {
  EXPECT_THAT(IslandsToGiveUp({{{3}, {94}, {2}}}, 1), ElementsAre(2));
  EXPECT_THAT(IslandsToGiveUp({{{3}, {96}, {1}}}, 900), ElementsAre(2, 0));
  EXPECT_THAT(IslandsToGiveUp({{{1e7}, {1e10}}}, 0), ElementsAre());
  EXPECT_THAT(IslandsToGiveUp(std::vector<Island>(30, {100}), 0), testing::SizeIs(26));
  EXPECT_THAT(IslandsToGiveUp(std::vector<Island>(30, {1e8}), 0), ElementsAre());
}

TEST(ModelPlan, CutsAcrossDevicesButNeverLeavesThem) {
  Graph graph;
  GraphWriter writer(graph);
  ValueId value = writer.Input("x", DataType::kFloat32, Dims{1, 64});
  for (int layer = 0; layer < 4; ++layer) {
    value = writer.Add("MatMul", {value, writer.Constant(Rows(1024, 1).Reshaped({64, 64}))});
  }
  writer.Output("y", value);
  const GraphCost cost = NominalCost(graph);
  const std::vector backends = {SupportOf("opencl", graph), SupportOf("cpu", graph)};
  const Strings workers = {"cpu", "opencl", "opencl"};
  const auto plan_within = [&](size_t bytes) {
    return PlanModel({graph, cost, backends, workers},
                     {{MemoryBudget::kUnlimited, bytes, bytes}, {{}, {}, {}}});
  };
  EXPECT_THAT(plan_within(60'000).value().placement, ElementsAre(ElementsAre(1), ElementsAre(2)));
  EXPECT_THAT(plan_within(40'000),
              FailsWith(absl::StatusCode::kResourceExhausted, "device memory"));
}

TEST(ModelPlan, RandomDagsKeepEveryWorkerWithinItsBudget) {
  int cut = 0;
  int refused = 0;
  for (int seed = 0; seed < 1000; ++seed) {
    SCOPED_TRACE(seed);
    std::mt19937 random(seed);
    Graph graph = MakeRandomDag(random).graph;
    // Each product gets weights of its own, so that cutting helps.
    for (Node& node : graph.nodes) {
      if (node.op_type() == "MatMul") node.inputs[1] = GraphWriter(graph).Constant(Rows(4, 1));
    }
    const GraphCost cost = NominalCost(graph);
    const std::vector<BackendSupport> backends = {SupportOf("cpu", graph)};
    const Strings workers(1 + (random() % 4), "cpu");
    MemoryBudget budget;
    for (size_t i = 0; i < workers.size(); ++i) {
      budget.limits.push_back(200 + (random() % 200));
      budget.held.push_back({random() % 64});
    }
    const int most = seed % 2 == 0 ? 0 : seed % 7;

    const auto plan = PlanModel({graph, cost, backends, workers, most}, budget);
    if (!plan.ok()) {
      ASSERT_THAT(plan, FailsWith(absl::StatusCode::kResourceExhausted, "needs"));
      ++refused;
      continue;
    }
    ASSERT_TRUE(most == 0 || std::ssize(plan->partitions) <= most);
    cut += most == 0 && plan->partitions.size() > 1 ? 1 : 0;
    for (size_t i = 0; i < plan->partitions.size(); ++i) {
      const MemoryNeed need = EstimateMemory(graph, cost, plan->partitions[i].partition.nodes);
      ASSERT_FALSE(plan->placement[i].empty());
      for (const int worker : plan->placement[i]) {
        budget.held[worker] = budget.held[worker] + need;
        EXPECT_LE(budget.held[worker].total(), budget.limits[worker]);
      }
    }
  }
  EXPECT_GT(cut, 10);
  EXPECT_GT(refused, 10);
}

TEST(Partitioner, SendsShapesAndCopiesTheArithmeticOnThem) {
  Graph graph;
  GraphWriter writer(graph);
  const ValueId x = writer.Input("x", DataType::kFloat32, Dims{writer.Symbol("n"), 64});
  const ValueId weights = writer.Constant(Rows(1024, 1).Reshaped({64, 64}));
  const ValueId first = writer.Add("MatMul", {x, weights});
  const ValueId second = writer.Add("MatMul", {writer.Add("Tanh", {first}), weights});
  const ValueId shape = writer.Add("Abs", {writer.Add("Shape", {x})});
  writer.Output("y", writer.Add("Reshape", {second, shape}));
  const auto plan = Plan(graph, {SupportOf("cpu", graph)}, 2).value();
  EXPECT_THAT(Outline(graph, plan),
              ElementsAre(testing::EndsWith("Shape"), testing::EndsWith("MatMul,Abs,Reshape")));
  EXPECT_THAT(plan[1].partition.inputs, testing::Not(testing::Contains(x)));
  EXPECT_EQ(WeightBytes(graph, plan[1].partition), 64 * 64 * sizeof(float));
}

TEST(Balance, MinimisesTheCostliestRunWithItsCuts) {
  EXPECT_THAT(BalancedStarts({{9}, {1}, {4}, {4}, {8}}, 3), ElementsAre(0, 1, 4));
  EXPECT_THAT(BalancedStarts({{5}, {5}, {1, 10}, {9}}, 2), ElementsAre(0, 3));
  EXPECT_THAT(BalancedStarts({{1}, {1, 0, true}, {5}, {5}}, 2), ElementsAre(0, 1));
}

TEST(Balance, GivesUpBalanceToFitInMemory) {
  const BalanceItem heavy{.cost = 1, .memory = {.packed_bytes = 10, .working_bytes = 1}};
  const std::vector<BalanceItem> items = {{3}, heavy, heavy, heavy};
  EXPECT_THAT(BalancedStarts(items, 2, std::vector<size_t>{31, 31}), ElementsAre(0, 1));
  EXPECT_THAT(BalancedStarts(items, 2, std::vector<size_t>{21, 11}), ElementsAre(0, 3));
  EXPECT_THAT(BalancedStarts(items, 2, std::vector<size_t>{20, 20}), ElementsAre());
}

TEST(Placement, ReplicatesOnlyWhereThereIsRoom) {
  const std::vector<PlannedPartition> plan = {{.backend = "cpu", .memory = {3}},
                                              {.backend = "cpu", .memory = {8}}};
  const Strings workers(4, "cpu");
  EXPECT_EQ(PlaceWithinBudget(plan, workers, {{10, 10, 10, 10}, {{5}, {9}, {0}, {6}}}),
            (std::vector<std::vector<int>>{{0, 3}, {2}}));
  EXPECT_FALSE(PlaceWithinBudget(plan, workers, {{10, 10, 10, 10}, {{5}, {9}, {3}, {6}}}));
}

TEST(Placement, DealsOutEachBackendsWorkers) {
  const std::vector<PlannedPartition> plan = {{"cpu"}, {"opencl"}, {"cpu"}, {"opencl"}};
  const Strings workers = {"cpu", "cpu", "opencl", "cpu", "reference"};
  EXPECT_EQ(PlacePartitions(plan, workers, 0),
            (std::vector<std::vector<int>>{{0, 3}, {2}, {1}, {2}}));
  EXPECT_EQ(PlacePartitions(plan, workers, 1),
            (std::vector<std::vector<int>>{{0, 1}, {2}, {3}, {2}}));
}

}  // namespace
}  // namespace sennit::test
