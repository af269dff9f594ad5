// Builds a network, deploys it as "sum_and_difference", and calls it in each of the three ways.
//
//   [SENNIT_TOKEN=...] client_example HOST:PORT
#include <sennit/builder.h>
#include <sennit/client.h>

#include <chrono>
#include <cstdlib>
#include <iostream>
#include <thread>

namespace {

using sennit::Client;
using sennit::Tensor;

constexpr const char* kModel = "sum_and_difference";

// Here and below, `value()` throws `absl::BadStatusOrAccess` in place of an error.
void Deploy(const Client& client) {
  using namespace sennit::builder;
  Network net;
  net << Input("x", {2})
      << FullyConnected({.channels = 2, .weights = Tensor::Of<float>({2, 2}, {1, 1, 1, -1})})
      << Output("y");
  const auto progress = [](uint64_t sent, uint64_t total) {
    std::cerr << "sent " << sent << " of " << total << " bytes\n";
  };
  const int64_t version = client.Deploy(kModel, net, {.progress = progress}).value();
  std::cout << "deployed version " << version << '\n';
}

Client::Request Request(float a, float b) {
  return {.model = kModel, .inputs = {{"x", Tensor::Of<float>({1, 2}, {a, b})}}};
}

void Print(const char* way, const Client::Response& response) {
  const Tensor y = response.output("y");
  std::cout << way << ": " << y.elements<float>()[0] << ' ' << y.elements<float>()[1] << '\n';
}

void InferOnAStream(const Client& client) {
  Client::Stream stream = client.OpenStream();
  // A long stream needs a sender of its own, since the server waits for results to be collected.
  const std::jthread sender([&](const std::stop_token& stop) {
    const std::stop_callback if_receiver_fails(stop, [&] { stream.Cancel(); });
    for (const float a : {10.0F, 20.0F, 30.0F}) {
      if (!stream.Send(Request(a, 1)).ok()) break;
    }
    stream.Close();
  });
  while (const auto result = stream.Receive()) Print("stream", result->value());
}

}  // namespace

int main(int argc, char** argv) {
  if (argc != 2) {
    std::cerr << "usage: client_example HOST:PORT\n";
    return 2;
  }
  try {
    const char* token = std::getenv("SENNIT_TOKEN");
    const Client client = Client::Connect(argv[1], {.token = token == nullptr ? "" : token,
                                                    .deadline = std::chrono::seconds(30)})
                              .value();
    Deploy(client);
    Print("blocking", client.Infer(Request(3, 2)).value());

    auto first = client.InferAsync(Request(5, 1));
    auto second = client.InferAsync(Request(7, 4));
    Print("asynchronous", first.get().value());
    Print("asynchronous", second.get().value());

    InferOnAStream(client);
  } catch (const absl::BadStatusOrAccess& error) {
    std::cerr << "client_example: " << error.status().message() << '\n';
    return 1;
  }
}
