// Retries, deadlines and cancellation, against a gRPC server that fails as each test tells it to.
#include <gmock/gmock.h>
#include <grpcpp/server_builder.h>
#include <gtest/gtest.h>

#include <atomic>
#include <deque>
#include <mutex>
#include <thread>

#include "client/address.h"
#include "client/client.h"
#include "proto/inference.grpc.pb.h"
#include "proto/management.grpc.pb.h"

namespace sennit {
namespace {

using namespace std::chrono_literals;
using grpc::StatusCode;
using testing::HasSubstr;

class ScriptedServer : inference::GRPCInferenceService::Service {
 public:
  // Not an answer: the call stays open until the client ends it.
  static constexpr StatusCode kHang = StatusCode::DATA_LOSS;

  explicit ScriptedServer(int port = 0) : port_(port) {
    server_ = grpc::ServerBuilder()
                  .AddListeningPort(address(), grpc::InsecureServerCredentials(), &port_)
                  .RegisterService(this)
                  .RegisterService(&management_)
                  .BuildAndStart();
  }
  ~ScriptedServer() override { server_->Shutdown(std::chrono::system_clock::now()); }

  int port() const { return port_; }
  std::string address() const { return "127.0.0.1:" + std::to_string(port_); }
  // For the next calls but `ServerLive`. Later ones succeed.
  void Script(std::deque<StatusCode> codes) {
    const std::lock_guard lock(mutex_);
    codes_ = std::move(codes);
    calls = 0;
  }
  void AwaitCalls(int count) const {
    for (int i = 0; i < 60'000 && calls < count; ++i) std::this_thread::sleep_for(1ms);
  }

  std::atomic<int> calls = 0;
  std::atomic<uint64_t> last_priority = 0;

 private:
  struct Management : v1::Management::Service {
    explicit Management(ScriptedServer& server) : owner(server) {}

    grpc::Status Deploy(grpc::ServerContext* context, grpc::ServerReader<v1::DeployRequest>* reader,
                        v1::DeployResponse* /*response*/) override {
      for (v1::DeployRequest part; reader->Read(&part);) {
      }
      return owner.Answer(*context);
    }
    grpc::Status ListModels(grpc::ServerContext* context, const v1::ListModelsRequest* /*request*/,
                            v1::ListModelsResponse* /*response*/) override {
      return owner.Answer(*context);
    }

    ScriptedServer& owner;
  };

  grpc::Status Answer(const grpc::ServerContext& context) {
    std::unique_lock lock(mutex_);
    ++calls;
    if (codes_.empty()) return grpc::Status::OK;
    const StatusCode code = codes_.front();
    codes_.pop_front();
    lock.unlock();
    while (code == kHang && !context.IsCancelled()) std::this_thread::sleep_for(1ms);
    return {code == kHang ? StatusCode::DEADLINE_EXCEEDED : code, "scripted"};
  }

  grpc::Status ServerLive(grpc::ServerContext* /*context*/,
                          const inference::ServerLiveRequest* /*request*/,
                          inference::ServerLiveResponse* /*response*/) override {
    return grpc::Status::OK;
  }
  grpc::Status ServerReady(grpc::ServerContext* context,
                           const inference::ServerReadyRequest* /*request*/,
                           inference::ServerReadyResponse* /*response*/) override {
    return Answer(*context);
  }
  grpc::Status ModelInfer(grpc::ServerContext* context, const inference::ModelInferRequest* request,
                          inference::ModelInferResponse* /*response*/) override {
    const auto priority = request->parameters().find("priority");
    if (priority != request->parameters().end()) last_priority = priority->second.uint64_param();
    return Answer(*context);
  }

  int port_;
  std::mutex mutex_;
  std::deque<StatusCode> codes_;
  Management management_{*this};
  std::unique_ptr<grpc::Server> server_;
};

constexpr Client::RetryPolicy kQuickRetries{.attempts = 4, .first_pause = 1ms};
constexpr Client::RetryPolicy kEndlessPause{.first_pause = 1h, .longest_pause = 1h};

// The parameter says whether requests are asynchronous.
class RetryTest : public testing::TestWithParam<bool> {
 protected:
  Client Connect(const Client::RetryPolicy& retry = kQuickRetries) {
    return Client::Connect(server->address(), {.retry = retry}).value();
  }
  static absl::Status Infer(const Client& client, const Client::Request& request = {}) {
    return (GetParam() ? client.InferAsync(request).get() : client.Infer(request)).status();
  }

  std::optional<ScriptedServer> server{std::in_place};
};

INSTANTIATE_TEST_SUITE_P(Both, RetryTest, testing::Bool(),
                         [](const auto& test) { return test.param ? "Async" : "Blocking"; });

TEST_P(RetryTest, RetriesWhatMayPass) {
  server->Script({StatusCode::UNAVAILABLE, StatusCode::RESOURCE_EXHAUSTED});
  EXPECT_TRUE(Infer(Connect(), {.priority = 3}).ok());
  EXPECT_EQ(server->calls, 3);
  EXPECT_EQ(server->last_priority, 3);
}

TEST_P(RetryTest, RetriesNothingElse) {
  const Client client = Connect();
  for (const StatusCode code : {StatusCode::INVALID_ARGUMENT, StatusCode::NOT_FOUND,
                                StatusCode::UNAUTHENTICATED, StatusCode::INTERNAL}) {
    server->Script({code});
    EXPECT_EQ(Infer(client).raw_code(), code);
    EXPECT_EQ(server->calls, 1);
  }
}

TEST_P(RetryTest, BacksOffAndGivesUp) {
  const Client client = Connect({.attempts = 4, .first_pause = 10ms});
  server->Script(std::deque(9, StatusCode::UNAVAILABLE));
  const auto start = std::chrono::steady_clock::now();
  EXPECT_EQ(Infer(client), absl::UnavailableError("scripted"));
  EXPECT_GE(std::chrono::steady_clock::now() - start, 0.8 * (10ms + 20ms + 40ms));
  EXPECT_EQ(server->calls, 4);
}

TEST_P(RetryTest, DeadlineSpansAttemptsAndPauses) {
  server->Script({StatusCode::UNAVAILABLE, ScriptedServer::kHang});
  EXPECT_TRUE(absl::IsDeadlineExceeded(Infer(Connect(), {.deadline = 50ms})));

  server->Script({StatusCode::UNAVAILABLE, StatusCode::UNAVAILABLE});
  const absl::Status status = Infer(Connect(kEndlessPause), {.deadline = 1500ms});
  EXPECT_TRUE(absl::IsDeadlineExceeded(status));
  EXPECT_THAT(status.ToString(), HasSubstr("scripted"));
}

TEST_P(RetryTest, DeadlineOfZeroHasPassed) {
  server->Script({ScriptedServer::kHang});
  EXPECT_TRUE(absl::IsDeadlineExceeded(Infer(Connect(), {.deadline = 0s})));
}

TEST_P(RetryTest, StopsInAnAttemptInAPauseOrBeforeEither) {
  const Client client = Connect(kEndlessPause);
  for (const StatusCode code : {ScriptedServer::kHang, StatusCode::UNAVAILABLE}) {
    server->Script({code});
    const std::stop_source source;
    const std::jthread stopper([&] {
      server->AwaitCalls(1);
      std::this_thread::sleep_for(20ms);
      std::stop_source(source).request_stop();
    });
    EXPECT_TRUE(absl::IsCancelled(Infer(client, {.stop = source.get_token()})));
    EXPECT_TRUE(absl::IsCancelled(Infer(client, {.stop = source.get_token()})));
    EXPECT_EQ(server->calls, 1);
  }
}

TEST_P(RetryTest, OutlastsARestart) {
  const Client client = Connect({.attempts = 1000, .first_pause = 20ms, .longest_pause = 20ms});
  const int port = server->port();
  server.reset();
  EXPECT_TRUE(absl::IsUnavailable(client.IsLive().status()));
  const std::jthread starter([&] {
    std::this_thread::sleep_for(50ms);
    server.emplace(port);
  });
  EXPECT_TRUE(Infer(client).ok());
}

TEST_P(RetryTest, RefusesWhatCannotBeSent) {
  const Client client = Connect();
  const Tensor huge = Tensor::Borrow(DataType::kUint8, {int64_t{1} << 31}, "never read");
  EXPECT_THAT(Infer(client, {.inputs = {{"x", huge}}}).ToString(), HasSubstr("2 GiB"));
  EXPECT_TRUE(absl::IsInvalidArgument(Infer(client, {.inputs = {{"x", Tensor()}}})));
  EXPECT_EQ(server->calls, 0);
}

TEST(Retries, CoverQuestionsButNeitherUploadsNorHealth) {
  ScriptedServer server;
  const Client client = Client::Connect(server.address(), {.retry = kQuickRetries}).value();
  server.Script({StatusCode::UNAVAILABLE});
  EXPECT_TRUE(client.ListModels().ok());

  server.Script({StatusCode::UNAVAILABLE});
  EXPECT_TRUE(absl::IsUnavailable(client.IsReady().status()));

  server.Script({StatusCode::UNAVAILABLE});
  EXPECT_THAT(client.DeployBytes("m", "bytes").status().ToString(), HasSubstr("may have stored"));
  EXPECT_EQ(server.calls, 1);
}

TEST(Deadlines, ComeFromTheConnectionOrTheUpload) {
  ScriptedServer server;
  const Client client = Client::Connect(server.address(), {.deadline = 1500ms}).value();
  server.Script({ScriptedServer::kHang, ScriptedServer::kHang});
  EXPECT_TRUE(absl::IsDeadlineExceeded(client.ListModels().status()));
  EXPECT_TRUE(
      absl::IsDeadlineExceeded(client.DeployBytes("m", "bytes", {.deadline = 50ms}).status()));
}

TEST(AsyncCalls, EndWithTheirClient) {
  ScriptedServer server;
  server.Script({ScriptedServer::kHang, StatusCode::UNAVAILABLE});
  std::atomic<int> cancelled = 0;
  {
    const Client client = Client::Connect(server.address(), {.retry = kEndlessPause}).value();
    for (int i = 0; i < 2; ++i) {
      client.InferAsync(
          {}, [&](const auto& result) { cancelled += absl::IsCancelled(result.status()); });
    }
    server.AwaitCalls(2);
  }
  EXPECT_EQ(cancelled, 2);
}

TEST(AsyncCalls, EndWithTheirClientThoughItsStreamLives) {
  ScriptedServer server;
  server.Script({ScriptedServer::kHang});
  std::optional<Client> client = Client::Connect(server.address()).value();
  const Client::Stream stream = client->OpenStream();
  auto answer = client->InferAsync({});
  client.reset();
  ASSERT_EQ(answer.wait_for(0s), std::future_status::ready);
  EXPECT_TRUE(absl::IsCancelled(answer.get().status()));
}

TEST(Connection, IsMadeAgainForCallsThatAreNotRetried) {
  std::optional<ScriptedServer> server(std::in_place);
  const Client client = Client::Connect(server->address()).value();
  const int port = server->port();
  server.reset();
  for (int i = 0; i < 2; ++i) EXPECT_FALSE(client.IsLive().ok());
  server.emplace(port);
  for (int i = 0; i < 600 && !client.IsLive().ok(); ++i) std::this_thread::sleep_for(100ms);
  EXPECT_TRUE(client.IsLive().ok());
}

TEST(AsyncCalls, MayHoldTheLastCopyOfTheirClient) {
  ScriptedServer server;
  server.Script({ScriptedServer::kHang});
  std::stop_source source;
  std::future<absl::StatusOr<Client::Response>> other;
  {
    const Client client = Client::Connect(server.address(), {.retry = kEndlessPause}).value();
    client.InferAsync({.stop = source.get_token()}, [client](const auto& /*result*/) {});
    server.AwaitCalls(1);
    server.Script({ScriptedServer::kHang});
    other = client.InferAsync({});
  }
  source.request_stop();
  EXPECT_TRUE(absl::IsCancelled(other.get().status()));
}

TEST(Address, IsAHostAndAPort) {
  for (const char* address : {"localhost:1", "my_host-2.example.:65535", "[::1]:8001"}) {
    EXPECT_TRUE(CheckServerAddress(address).ok()) << address;
  }
  for (const char* address :
       {"", "host", "host:", ":8001", "host:0", "host:65536", "host:+80", "host:grpc", "a b:8001",
        "host:8001/v2", "::1:8001", "[::1]", "[x]:8001", "http://host:8001", "host:8001\n"}) {
    EXPECT_TRUE(absl::IsInvalidArgument(CheckServerAddress(address))) << address;
  }
}

TEST(Connect, RefusesAMalformedAddressOrPolicy) {
  const ScriptedServer server;
  EXPECT_TRUE(absl::IsInvalidArgument(Client::Connect(server.address() + "/v2").status()));
  EXPECT_TRUE(absl::IsInvalidArgument(
      Client::Connect(server.address(), {.retry = {.attempts = 0}}).status()));
}

}  // namespace
}  // namespace sennit
