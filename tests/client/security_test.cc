// Mutual TLS and tokens, against a real server.
#include <gmock/gmock.h>
#include <gtest/gtest.h>
#include <openssl/pem.h>
#include <openssl/x509.h>

#include <array>
#include <atomic>
#include <fstream>

#include "client/client.h"
#include "graph/builder/network.h"
#include "server/server.h"
#include "tests/support/scratch_folder.h"

namespace sennit {
namespace {

struct Identity {
  std::string certificate;
  std::string key;
};

std::string TakePemText(BIO* buffer) {
  std::string text(BIO_ctrl_pending(buffer), '\0');
  BIO_read(buffer, text.data(), static_cast<int>(text.size()));
  return text;
}

// For "localhost", and its own authority.
Identity NewIdentity() {
  const std::unique_ptr<EVP_PKEY, decltype(&EVP_PKEY_free)> key(
      EVP_PKEY_Q_keygen(nullptr, nullptr, "EC", "P-256"), EVP_PKEY_free);
  const std::unique_ptr<X509, decltype(&X509_free)> certificate(X509_new(), X509_free);
  X509_NAME* const name = X509_get_subject_name(certificate.get());
  X509_NAME_add_entry_by_txt(name, "CN", MBSTRING_ASC,
                             reinterpret_cast<const unsigned char*>("localhost"), -1, -1, 0);
  X509_set_issuer_name(certificate.get(), name);
  X509_gmtime_adj(X509_getm_notBefore(certificate.get()), -3600);
  X509_gmtime_adj(X509_getm_notAfter(certificate.get()), 3600);
  X509_set_pubkey(certificate.get(), key.get());
  X509_sign(certificate.get(), key.get(), EVP_sha256());

  const std::unique_ptr<BIO, decltype(&BIO_free)> buffer(BIO_new(BIO_s_mem()), BIO_free);
  PEM_write_bio_X509(buffer.get(), certificate.get());
  Identity identity{.certificate = TakePemText(buffer.get())};
  PEM_write_bio_PrivateKey(buffer.get(), key.get(), nullptr, nullptr, 0, nullptr, nullptr);
  identity.key = TakePemText(buffer.get());
  return identity;
}

// Both ends have one identity. The server has a model "relu".
class SecurityTest : public testing::Test {
 protected:
  static constexpr const char* kUserToken = "the-token-of-a-plain-user";
  static constexpr const char* kAdminToken = "the-token-of-an-administrator";

  struct Fixture {
    Identity identity = NewIdentity();
    ScratchFolder secrets;
    ScratchFolder repository;
    ScratchFolder cache;
    std::unique_ptr<server::Server> server;
  };

  static void SetUpTestSuite() {
    fixture = std::make_unique<Fixture>();
    const auto save = [](const char* name, const std::string& text) {
      std::filesystem::path file = fixture->secrets.path() / name;
      std::ofstream(file) << text;
      return file;
    };
    const std::filesystem::path certificate = save("certificate", fixture->identity.certificate);
    server::ServerOptions options{
        .repository = {.folders = {fixture->repository.path()}},
        .grpc = {.port = 0},
        .http = {.enabled = false},
        .metrics = {.enabled = false},
        .access = {.tls = {certificate, save("key", fixture->identity.key), certificate},
                   .token_file = save("tokens", kUserToken),
                   .admin_token_file = save("admin-tokens", kAdminToken)}};
    options.scheduler.worker_command.program = SENNIT_PROGRAM;
    options.scheduler.prepare.command.program = SENNIT_PROGRAM;
    options.scheduler.prepare.cache_dir = fixture->cache.path();
    fixture->server = server::Server::Start(options).value();
    ASSERT_EQ(Connect(Trusted(kAdminToken)).value().Deploy("relu", Relu()).value(), 1);
  }
  static void TearDownTestSuite() { fixture.reset(); }

  static builder::Network Relu() {
    builder::Network net;
    net << builder::Input("x", {1}) << builder::Relu();
    return net;
  }
  static Client::ConnectOptions Trusted(const std::string& token = kUserToken) {
    const auto& [certificate, key] = fixture->identity;
    return {.authority_pem = certificate,
            .certificate_pem = certificate,
            .key_pem = key,
            .token = token,
            .retry = {.attempts = 1}};
  }
  static absl::StatusOr<Client> Connect(const Client::ConnectOptions& options) {
    return Client::Connect("localhost:" + std::to_string(fixture->server->grpc_port()), options);
  }
  static Client::Request Request(float value = 1) {
    return {.model = "relu", .inputs = {{"x", Tensor::Of<float>({1, 1}, {value})}}};
  }

  static inline std::unique_ptr<Fixture> fixture;
};

TEST_F(SecurityTest, EveryWayToInferSendsTheToken) {
  using Code = absl::StatusCode;
  for (const auto& [token, code] : {std::pair{kUserToken, Code::kOk},
                                    {"unknown", Code::kUnauthenticated},
                                    {"", Code::kUnauthenticated}}) {
    const Client client = Connect(Trusted(token)).value();
    EXPECT_EQ(client.Infer(Request()).status().code(), code);
    EXPECT_EQ(client.InferAsync(Request()).get().status().code(), code);
    Client::Stream stream = client.OpenStream();
    // The refusal may come before this or after it.
    stream.Send(Request()).IgnoreError();
    EXPECT_EQ(stream.Receive().value().status().code(), code);
  }
}

TEST_F(SecurityTest, OnlyAnAdministratorDeploys) {
  EXPECT_TRUE(absl::IsPermissionDenied(Connect(Trusted()).value().Deploy("m", Relu()).status()));
}

TEST_F(SecurityTest, AnswersManyAsynchronousRequests) {
  const Client client = Connect(Trusted()).value();
  std::array<std::future<absl::StatusOr<Client::Response>>, 100> answers;
  for (size_t i = 0; i < answers.size(); ++i) {
    answers[i] = client.InferAsync(Request(static_cast<float>(i)));
  }
  for (size_t i = 0; i < answers.size(); ++i) {
    EXPECT_EQ(ToVector<float>(answers[i].get().value().output("output")).front(), i);
  }
}

// The token's interceptor gives each call one more event, which may come after the queue is shut.
TEST_F(SecurityTest, EndsEachAsynchronousRequestOnceWhenItsClientGoes) {
  constexpr int kClients = 10;
  constexpr int kRequests = 30;
  std::atomic<int> ended = 0;
  const auto count = [&](const absl::StatusOr<Client::Response>& result) {
    EXPECT_TRUE(result.ok() || absl::IsCancelled(result.status())) << result.status();
    ++ended;
  };
  for (int round = 0; round < kClients; ++round) {
    const Client client = Connect(Trusted()).value();
    for (int i = 0; i < kRequests; ++i) client.InferAsync(Request(), count);
  }
  EXPECT_EQ(ended, kClients * kRequests);
}

TEST_F(SecurityTest, BothEndsNeedATrustedCertificate) {
  const Identity stranger = NewIdentity();
  const auto& [certificate, key] = fixture->identity;
  // Each is an authority, a certificate and a key.
  const std::vector<std::array<std::string, 3>> wrong = {
      {"", "", ""},
      {certificate, "", ""},
      {stranger.certificate, certificate, key},
      {certificate, stranger.certificate, stranger.key},
      {certificate, certificate, stranger.key}};
  for (const auto& texts : wrong) {
    const absl::StatusOr<Client> client = Connect({.authority_pem = texts[0],
                                                   .certificate_pem = texts[1],
                                                   .key_pem = texts[2],
                                                   .retry = {.attempts = 1}});
    EXPECT_TRUE(absl::IsUnavailable(client.status())) << client.status();
  }
}

TEST_F(SecurityTest, RefusesAPathInPlaceOfPemText) {
  using Options = Client::ConnectOptions;
  for (const auto text : {&Options::authority_pem, &Options::certificate_pem, &Options::key_pem}) {
    Options options = Trusted();
    options.*text = "secrets/client.pem";
    const absl::Status status = Connect(options).status();
    EXPECT_TRUE(absl::IsInvalidArgument(status)) << status;
    EXPECT_THAT(status.ToString(), testing::HasSubstr("PEM"));
  }
}

}  // namespace
}  // namespace sennit
