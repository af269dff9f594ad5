#include "client/client.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <filesystem>
#include <set>
#include <thread>

#include "graph/builder/network.h"
#include "graph/onnx/export.h"
#include "server/server.h"
#include "tests/support/scratch_folder.h"

namespace sennit {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

// One real server, with a model "relu" from the builder.
class ClientTest : public testing::Test {
 protected:
  struct Fixture {
    ScratchFolder repository;
    ScratchFolder cache;
    std::unique_ptr<server::Server> server;
    std::optional<Client> client;
  };

  static void SetUpTestSuite() {
    fixture = std::make_unique<Fixture>();
    server::ServerOptions options{.repository = {.folders = {fixture->repository.path()}},
                                  .grpc = {.port = 0},
                                  .http = {.enabled = false},
                                  .metrics = {.enabled = false}};
    options.scheduler.worker_command.program = SENNIT_PROGRAM;
    options.scheduler.prepare.command.program = SENNIT_PROGRAM;
    options.scheduler.prepare.cache_dir = fixture->cache.path();
    fixture->server = server::Server::Start(options).value();
    fixture->client =
        Client::Connect("127.0.0.1:" + std::to_string(fixture->server->grpc_port())).value();

    builder::Network net;
    net << builder::Input("x", {2}) << builder::Relu();
    ASSERT_EQ(client().Deploy("relu", net, {.labels = {"a", "b"}}).value(), 1);
  }
  static void TearDownTestSuite() { fixture.reset(); }

  static const Client& client() { return *fixture->client; }

  static Client::Request Request(float value, const std::string& input = "x") {
    return {.model = "relu",
            .inputs = {{input, Tensor::Of<float>({1, 2}, {value, -value})}},
            .id = std::to_string(value)};
  }

  static inline std::unique_ptr<Fixture> fixture;
};

TEST_F(ClientTest, Infers) {
  const Client::Response response = client().Infer(Request(3)).value();
  EXPECT_THAT(ToVector<float>(response.output("output")), ElementsAre(3, 0));
  EXPECT_EQ(response.id, Request(3).id);
  EXPECT_FALSE(response.output("other"));
  EXPECT_TRUE(absl::IsNotFound(client().Infer({.model = "other"}).status()));
}

TEST_F(ClientTest, ChoosesAVersion) {
  Client::Request request = Request(1);
  EXPECT_EQ(client().Infer(request).value().version, 1);
  request.version = 1;
  request.priority = 2;
  EXPECT_TRUE(client().Infer(request).ok());
  request.version = 2;
  EXPECT_TRUE(absl::IsNotFound(client().Infer(request).status()));
}

TEST_F(ClientTest, AnswersManyAsynchronousRequestsOnOneThread) {
  constexpr int kRequests = 300;
  std::set<std::thread::id> threads;
  std::vector<float> answers(kRequests);
  std::promise<void> all_done;
  int left = kRequests;
  for (int i = 0; i < kRequests; ++i) {
    client().InferAsync(Request(static_cast<float>(i)), [&, i](const auto& response) {
      threads.insert(std::this_thread::get_id());
      answers[i] = ToVector<float>(response.value().output("output")).front();
      if (--left == 0) all_done.set_value();
    });
  }
  all_done.get_future().wait();
  EXPECT_EQ(threads.size(), 1);
  for (int i = 0; i < kRequests; ++i) EXPECT_EQ(answers[i], i);
}

TEST_F(ClientTest, DeploysAFileWithItsExternalDataAndReportsProgress) {
  constexpr int64_t kWidth = 600;
  builder::Network net;
  const Tensor ones = Tensor::Of({kWidth, kWidth}, std::vector<float>(kWidth * kWidth, 1));
  net << builder::Input("x", {kWidth})
      << builder::FullyConnected({.channels = kWidth, .weights = ones});
  const ScratchFolder folder;
  const std::filesystem::path file = folder.path() / "sum.onnx";
  const std::filesystem::path weights = folder.path() / "sum.onnx.weights";
  ASSERT_TRUE(ExportOnnxFiles(net.ToGraph().value(), file).ok());
  const uint64_t bytes = file_size(file) + file_size(weights);

  std::vector<uint64_t> steps;
  const auto progress = [&](uint64_t sent, uint64_t total) {
    steps.push_back(sent);
    EXPECT_EQ(total, bytes);
  };
  ASSERT_EQ(client().DeployFile("sum", file, {.progress = progress}).value(), 1);
  EXPECT_THAT(steps, ElementsAre(0, file_size(file), testing::Lt(bytes), bytes));
  const Tensor x = Tensor::Of({1, kWidth}, std::vector<float>(kWidth, 2));
  const auto response = client().Infer({.model = "sum", .inputs = {{"x", x}}});
  EXPECT_THAT(ToVector<float>(response.value().output("output")), testing::Each(2 * kWidth));

  std::filesystem::remove(weights);
  EXPECT_THAT(client().DeployFile("sum", file).status().ToString(), HasSubstr("sum.onnx.weights"));
}

TEST_F(ClientTest, DescribesModels) {
  const Client::ModelDescription model = client().DescribeModel("relu").value();
  EXPECT_THAT(model.labels, ElementsAre("a", "b"));
  ASSERT_EQ(model.inputs.size(), 1);
  EXPECT_EQ(ToString(*model.inputs[0].dims), "[?,2]");
}

TEST_F(ClientTest, RefusesABrokenModel) {
  EXPECT_TRUE(absl::IsInvalidArgument(client().DeployBytes("broken", "not ONNX").status()));
  const auto models = client().ListModels().value();
  for (const Client::ModelStatus& model : models) {
    EXPECT_NE(model.name, "broken");
  }
}

TEST_F(ClientTest, StreamsInOrder) {
  constexpr int kRequests = 500;
  Client::Stream stream = client().OpenStream();
  const std::jthread sender([&] {
    for (int i = 0; i < kRequests; ++i)
      EXPECT_TRUE(stream.Send(Request(static_cast<float>(i))).ok());
    stream.Close();
  });
  int received = 0;
  while (const auto response = stream.Receive()) {
    EXPECT_THAT(ToVector<float>(response->value().output("output")), ElementsAre(received++, 0));
  }
  EXPECT_EQ(received, kRequests);
}

TEST_F(ClientTest, StreamOutlivesAFailedRequest) {
  Client::Stream stream = client().OpenStream();
  ASSERT_TRUE(stream.Send(Request(1, "wrong")).ok());
  ASSERT_TRUE(stream.Send(Request(2)).ok());
  const absl::Status error = stream.Receive().value().status();
  EXPECT_TRUE(absl::IsInvalidArgument(error));
  EXPECT_THAT(error.ToString(), HasSubstr("'wrong'"));
  EXPECT_TRUE(stream.Receive().value().ok());
}

TEST_F(ClientTest, StreamOutlivesItsClient) {
  const std::string address = "127.0.0.1:" + std::to_string(fixture->server->grpc_port());
  Client::Stream stream = Client::Connect(address, {.token = "unasked"}).value().OpenStream();
  ASSERT_TRUE(stream.Send(Request(2)).ok());
  stream.Close();
  EXPECT_TRUE(stream.Receive().value().ok());
  EXPECT_FALSE(stream.Receive());
}

TEST_F(ClientTest, EndsAStreamByCancellationOrItsDeadline) {
  Client::Stream stream = client().OpenStream();
  const std::jthread canceller([&] { stream.Cancel(); });
  EXPECT_TRUE(absl::IsCancelled(stream.Receive().value().status()));
  EXPECT_FALSE(stream.Receive());
  EXPECT_TRUE(absl::IsFailedPrecondition(stream.Send(Request(1))));

  Client::Stream brief = client().OpenStream(std::chrono::milliseconds(10));
  EXPECT_TRUE(absl::IsDeadlineExceeded(brief.Receive().value().status()));
}

TEST_F(ClientTest, AbandonsAStreamWithUnreadResponses) {
  {
    Client::Stream stream = client().OpenStream();
    for (int i = 0; i < 20; ++i) ASSERT_TRUE(stream.Send(Request(1)).ok());
  }
  EXPECT_TRUE(client().Infer(Request(1)).ok());
}

}  // namespace
}  // namespace sennit
