#include "graph/onnx/import.h"

#include <gmock/gmock.h>

#include <fstream>

#include "graph/core/graph_writer.h"
#include "graph/onnx/export.h"
#include "graph/onnx/tensor_file.h"
#include "proto/onnx.pb.h"
#include "tests/support/graph_checks.h"
#include "tests/support/scratch_folder.h"

namespace sennit::onnx {
namespace {

namespace fs = std::filesystem;
using testing::AllOf;
using testing::HasSubstr;

void SaveBytes(const fs::path& path, const std::string& bytes) {
  fs::create_directories(path.parent_path());
  std::ofstream(path, std::ios::binary) << bytes;
}

// y = Add(x, w), where x is FP32 [2] and w is {1, 2}.
class OnnxImport : public testing::Test {
 protected:
  OnnxImport() {
    model_.add_opset_import()->set_version(17);
    graph_.add_input()->set_name("x");
    input_type().set_elem_type(1);
    input_type().mutable_shape()->add_dim()->set_dim_value(2);
    graph_.add_output()->set_name("y");
    AddNode("Add", {"x", "w"}, "y");
    weights_.set_name("w");
    weights_.set_data_type(1);
    weights_.add_dims(2);
    weights_.set_raw_data(kOneAndTwo);
  }

  TypeProto::Tensor& input_type() {
    return *graph_.mutable_input(0)->mutable_type()->mutable_tensor_type();
  }
  NodeProto& AddNode(const std::string& op_type, const Strings& inputs, const std::string& output) {
    NodeProto& node = *graph_.add_node();
    node.set_op_type(op_type);
    for (const std::string& input : inputs) node.add_input(input);
    node.add_output(output);
    return node;
  }
  // Saves the model as model/model.onnx, with its weights elsewhere.
  fs::path SaveWithExternalWeights(const std::string& location, const std::string& offset = "0") {
    weights_.clear_raw_data();
    weights_.clear_external_data();
    weights_.set_data_location(TensorProto::EXTERNAL);
    for (const auto& [key, value] : {std::pair("location", location), {"offset", offset}}) {
      StringStringEntryProto& entry = *weights_.add_external_data();
      entry.set_key(key);
      entry.set_value(value);
    }
    SaveBytes(root_ / "model/model.onnx", model_.SerializeAsString());
    return root_ / "model/model.onnx";
  }
  absl::StatusOr<Graph> Import() const { return ImportOnnx(model_.SerializeAsString()); }
  std::string Refusal() const { return Import().status().ToString(); }
  static std::string Refusal(const fs::path& path) {
    return ImportOnnxFile(path).status().ToString();
  }
  static Floats WeightsOf(const absl::StatusOr<Graph>& graph) {
    return ToVector<float>(graph.value().info(graph->nodes.back().inputs[1]).constant);
  }
  absl::StatusOr<NamedTensor> ReadBack(const TensorProto& tensor) const {
    SaveBytes(root_ / "tensor.pb", tensor.SerializeAsString());
    return ReadOnnxTensorFile(root_ / "tensor.pb");
  }

  const std::string kOneAndTwo{"\0\0\x80\x3f\0\0\0\x40", 8};
  ScratchFolder scratch_;
  fs::path root_ = scratch_.path();
  ModelProto model_;
  GraphProto& graph_ = *model_.mutable_graph();
  TensorProto& weights_ = *graph_.add_initializer();
};

TEST_F(OnnxImport, SortsNodesAndAbsorbsThoseThatDoNothing) {
  graph_.add_input()->set_name("w");
  graph_.mutable_node(0)->set_input(0, "c");
  AddNode("Mul", {"b", "three"}, "c");
  AddNode("Dropout", {"a"}, "b").add_output("");
  AddNode("Identity", {"x"}, "a");
  AttributeProto& value = *AddNode("Constant", {}, "three").add_attribute();
  value.set_name("value_float");
  value.set_type(AttributeProto::FLOAT);
  value.set_f(3);
  for (const char* name : {"x", "w"}) graph_.add_output()->set_name(name);

  const Graph graph = Import().value();
  EXPECT_EQ(OpTypesOf(graph), (Strings{"Mul", "Add"}));
  EXPECT_EQ(NodeName(graph.nodes[0]), "Mul_1");
  const Tensor x = Tensor::Vector<float>({10, 20});
  EXPECT_EQ(RunOnBackend(graph, {x}).value(),
            (std::vector{Tensor::Vector<float>({31, 62}), x, Tensor::Vector<float>({1, 2})}));
}

TEST_F(OnnxImport, GivesEachUnnamedFreeDimensionItsOwnSymbol) {
  TensorShapeProto& shape = *input_type().mutable_shape();
  shape.mutable_dim(0)->set_dim_value(-1);
  shape.add_dim();
  for (const char* name : {"n", "n", "?", "?"}) shape.add_dim()->set_dim_param(name);
  const Graph graph = Import().value();
  EXPECT_EQ(ToString(*graph.info(graph.inputs[0].value).dims, graph.symbols),
            "[x:0,x:1,n,x:3,x:4,x:5]");
}

TEST_F(OnnxImport, RefusesBrokenWiring) {
  graph_.mutable_node(0)->set_input(0, "a");
  EXPECT_THAT(Refusal(), HasSubstr("node 'Add_0' (Add): tensor 'a' is not an input"));
  NodeProto& second = AddNode("Relu", {"y"}, "a");
  EXPECT_THAT(Refusal(), HasSubstr("cycle"));
  second.set_input(0, "x");
  AddNode("Relu", {"x"}, "w");
  EXPECT_THAT(Refusal(), HasSubstr("tensor 'w' is defined twice"));
}

TEST_F(OnnxImport, ListsEveryMissingOperator) {
  AddNode("Frob", {"x"}, "a").set_domain("com.example");
  AddNode("RandomNormalLike", {"x"}, "b");
  EXPECT_THAT(Refusal(), AllOf(HasSubstr("com.example.Frob (node 'Frob_1')"),
                               HasSubstr("RandomNormalLike"), HasSubstr("retries")));
}

TEST_F(OnnxImport, RefusesUnknownTypesAndOpsetsByName) {
  input_type().set_elem_type(17);
  EXPECT_THAT(Refusal(), HasSubstr("input 'x': element type FLOAT8E4M3FN"));
  graph_.mutable_input(0)->mutable_type()->set_sequence_type("");
  EXPECT_THAT(Refusal(), HasSubstr("input 'x': sequence"));
  weights_.set_data_type(22);
  EXPECT_THAT(Refusal(), HasSubstr("initializer 'w': element type INT4"));
  model_.mutable_opset_import(0)->set_version(99);
  EXPECT_THAT(Refusal(), HasSubstr("opset 99"));
}

TEST_F(OnnxImport, RefusesFilesThatAreNotWholeModels) {
  const std::string bytes = model_.SerializeAsString();
  for (size_t size = 0; size < bytes.size(); ++size) {
    SaveBytes(root_ / "cut.onnx", bytes.substr(0, size));
    EXPECT_THAT(Refusal(root_ / "cut.onnx"), HasSubstr(size == 0 ? "empty" : "truncated")) << size;
  }
  SaveBytes(root_ / "pointer.onnx", "version https://git-lfs.github.com/spec/v1\n");
  EXPECT_THAT(Refusal(root_ / "pointer.onnx"), HasSubstr("Git LFS"));
  weights_.set_dims(0, 3);
  EXPECT_THAT(Refusal(), AllOf(HasSubstr("'w'"), HasSubstr("12"), HasSubstr("8")));
}

TEST_F(OnnxImport, SurvivesAnyChangedByte) {
  const std::string bytes = model_.SerializeAsString();
  for (size_t i = 0; i < bytes.size(); ++i) {
    for (const char byte : {'\0', '\1', '\x08', '\x7f', '\xff'}) {
      std::string changed = bytes;
      changed[i] = byte;
      const auto graph = ImportOnnx(changed);
      EXPECT_TRUE(graph.ok() ? ExportOnnx(*graph).ok() : !graph.status().message().empty()) << i;
    }
  }
}

TEST_F(OnnxImport, ReadsTypedFields) {
  TensorProto tensor = weights_;
  tensor.clear_raw_data();
  tensor.add_float_data(1);
  EXPECT_THAT(ReadBack(tensor).status().ToString(), HasSubstr("needs 2 elements, got 1"));
  tensor.add_float_data(2);
  for (const int number : {1, 2}) {
    tensor.add_int32_data(number);
    tensor.add_int64_data(number);
    tensor.add_uint64_data(number);
    tensor.add_double_data(number);
  }
  for (const int type : {1, 2, 3, 4, 5, 6, 7, 11, 12, 13}) {
    tensor.set_data_type(type);
    const NamedTensor read = ReadBack(tensor).value();
    EXPECT_EQ(read.name, "w");
    EXPECT_EQ(read.tensor.type(), DataTypeFromOnnx(type));
    EXPECT_EQ(ToVector<float>(read.tensor), (Floats{1, 2}));
  }
  tensor.set_data_type(10);
  tensor.set_int32_data(0, 0x3C00);
  tensor.set_int32_data(1, 0xC000);
  EXPECT_EQ(ToVector<float>(ReadBack(tensor).value().tensor), (Floats{1, -2}));
  tensor.set_data_type(8);
  for (const char* text : {"ab", ""}) tensor.add_string_data(text);
  EXPECT_EQ(ReadBack(tensor).value().tensor.bytes().size(), 10);
}

TEST_F(OnnxImport, MakesSparseInitializersDense) {
  SparseTensorProto& sparse = *graph_.add_sparse_initializer();
  *sparse.mutable_values() = weights_;
  graph_.clear_initializer();
  for (const int extent : {2, 2}) sparse.add_dims(extent);
  TensorProto& indices = *sparse.mutable_indices();
  indices.set_data_type(7);
  indices.add_dims(2);
  for (const int index : {0, 1}) indices.add_int64_data(index);
  EXPECT_EQ(WeightsOf(Import()), (Floats{1, 2, 0, 0}));
  indices.add_dims(2);
  for (const int index : {1, 1}) indices.add_int64_data(index);
  EXPECT_EQ(WeightsOf(Import()), (Floats{0, 1, 0, 2}));
  indices.set_int64_data(3, 2);
  EXPECT_THAT(Refusal(), HasSubstr("sparse index 2 is outside"));
}

TEST_F(OnnxImport, ReadsExternalData) {
  SaveBytes(root_ / "model/data/w.bin", "abc" + kOneAndTwo);
  const fs::path path = SaveWithExternalWeights("./data/w.bin", "3");
  EXPECT_EQ(WeightsOf(ImportOnnxFile(path)), (Floats{1, 2}));
  EXPECT_EQ(ExternalDataFiles(path).value(), std::vector{root_ / "model/data/w.bin"});
  EXPECT_THAT(Refusal(), HasSubstr("read from a folder"));
  EXPECT_THAT(Refusal(SaveWithExternalWeights("data/w.bin", "4")), HasSubstr("truncated"));
  EXPECT_THAT(Refusal(SaveWithExternalWeights("data/w.bin", "-1")), HasSubstr("offset"));
  EXPECT_THAT(Refusal(SaveWithExternalWeights("gone.bin")), HasSubstr("'gone.bin' is not in"));
}

TEST_F(OnnxImport, ConfinesExternalDataToTheModelsFolder) {
  SaveBytes(root_ / "model2/w.bin", kOneAndTwo);
  fs::create_directory(root_ / "model");
  fs::create_symlink("../model2/w.bin", root_ / "model/link");
  fs::create_symlink("../model2", root_ / "model/folder");
  for (const std::string& location :
       Strings{"../model2/w.bin", root_ / "model2/w.bin", "link", "folder/w.bin"}) {
    const fs::path path = SaveWithExternalWeights(location);
    EXPECT_THAT(Refusal(path), HasSubstr("outside the model's folder")) << location;
    EXPECT_FALSE(ExternalDataFiles(path).ok());
  }
}

TEST_F(OnnxImport, FollowsLinksIntoOneBlobStore) {
  const fs::path path = SaveWithExternalWeights("w.bin");
  SaveBytes(root_ / "blobs/2", kOneAndTwo);
  fs::rename(path, root_ / "blobs/1");
  fs::create_symlink("../blobs/1", path);
  fs::create_symlink("../blobs/2", root_ / "model/w.bin");
  EXPECT_EQ(WeightsOf(ImportOnnxFile(path)), (Floats{1, 2}));
}

TEST(OnnxExport, KeepsNodesOriginsPortsAndWeights) {
  Graph graph;
  GraphWriter writer(graph);
  const ValueId x = writer.Input("x", DataType::kFloat32, Dims{writer.Symbol("n"), 20});
  const ValueId weights = writer.Constant(SeededTensor({20, 20}, 1), "x");
  writer.set_origin({{"a+b", "c"}, Target::kOpenCl});
  const ValueId product = writer.Add("ai.sennit.FusedMatMul", {x, weights, kNoValue, x});
  const ValueId y = writer.Add("LeakyRelu", {product}, {{"alpha", 0.5F}});
  for (const Port& port : {Port{"y", y}, {"again", y}, {"x", x}, {"copy", x}, {"w", weights}}) {
    writer.Output(port.name, port.value);
  }

  const ScratchFolder folder;
  const fs::path path = folder.path() / "graph.onnx";
  ASSERT_EQ(ExportOnnxFiles(graph, path), absl::OkStatus());
  EXPECT_EQ(fs::file_size(path.string() + ".weights"), 1600);
  const Graph read = ImportOnnxFile(path).value();
  // Saving over the files must not disturb a graph that has them mapped.
  ASSERT_EQ(ExportOnnxFiles(read, path), absl::OkStatus());
  EXPECT_EQ(ExportOnnx(read).value(), ExportOnnx(graph).value());
  EXPECT_EQ(read.nodes[1].origin.names, (Strings{"a+b", "c"}));
  EXPECT_EQ(read.nodes[1].origin.target, Target::kOpenCl);
  EXPECT_EQ(read.symbols, Strings{"n"});
  const Tensor input = SeededTensor({2, 20}, 2);
  EXPECT_EQ(RunOnBackend(read, {input}).value(), RunOnBackend(graph, {input}).value());

  writer.Output("x", y);
  EXPECT_THAT(ExportOnnx(graph).status().ToString(), HasSubstr("named 'x'"));
}

}  // namespace
}  // namespace sennit::onnx
