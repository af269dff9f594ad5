#include "client/client.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <thread>

#include "graph/builder/network.h"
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
    ASSERT_EQ(client().Deploy("relu", net.ToOnnx().value(), {.labels = {"a", "b"}}).value(), 1);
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

TEST_F(ClientTest, DescribesModels) {
  const Client::ModelDescription model = client().DescribeModel("relu").value();
  EXPECT_THAT(model.labels, ElementsAre("a", "b"));
  ASSERT_EQ(model.inputs.size(), 1);
  EXPECT_EQ(ToString(*model.inputs[0].dims), "[?,2]");
}

TEST_F(ClientTest, RefusesABrokenModel) {
  EXPECT_TRUE(absl::IsInvalidArgument(client().Deploy("broken", "not ONNX").status()));
  EXPECT_EQ(client().ListModels().value().size(), 1);
}

TEST_F(ClientTest, StreamsInOrder) {
  constexpr int kRequests = 500;
  Client::Stream stream = client().OpenStream();
  const std::jthread sender([&] {
    for (int i = 0; i < kRequests; ++i) EXPECT_TRUE(stream.Send(Request(static_cast<float>(i))));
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
  ASSERT_TRUE(stream.Send(Request(1, "wrong")));
  ASSERT_TRUE(stream.Send(Request(2)));
  const absl::Status error = stream.Receive().value().status();
  EXPECT_TRUE(absl::IsInvalidArgument(error));
  EXPECT_THAT(error.ToString(), HasSubstr("'wrong'"));
  EXPECT_TRUE(stream.Receive().value().ok());
}

TEST_F(ClientTest, AbandonsAStreamWithUnreadResponses) {
  {
    Client::Stream stream = client().OpenStream();
    for (int i = 0; i < 20; ++i) ASSERT_TRUE(stream.Send(Request(1)));
  }
  EXPECT_TRUE(client().Infer(Request(1)).ok());
}

}  // namespace
}  // namespace sennit
