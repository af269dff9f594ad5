// The commands that talk to a server.
#include <memory>

#include "client/client.h"
#include "server/cli/bench.h"
#include "server/cli/connect.h"
#include "server/cli/flags/flags.h"

namespace sennit::cli {
namespace {

// Adds the flags that reach a server, and connects before `action`. Only --server has a variable:
// in a container, SENNIT_TLS_CERT and its like name the server's own files.
void OnChosenWithClient(CLI::App& command, Action& chosen,
                        std::function<absl::Status(const Client&)> action) {
  const auto contact = std::make_shared<ServerContact>();
  const auto add_file = [&](const char* name, std::filesystem::path& file, const char* help) {
    command.add_option(name, file, help)->type_name("FILE");
  };
  command.add_option("--server", contact->address, "The server's gRPC address")
      ->capture_default_str()
      ->type_name("HOST:PORT")
      ->envname("SENNIT_SERVER");
  command.add_flag("--tls", contact->tls, "Use TLS, trusting the system's authorities");
  add_file("--tls-ca", contact->tls_files.authority, "Use TLS, trusting this authority");
  add_file("--tls-cert", contact->tls_files.certificate, "This client's, for mutual TLS");
  add_file("--tls-key", contact->tls_files.key, "The key of --tls-cert");
  add_file("--token-file", contact->token_file, "Holds the token to send (default: $SENNIT_TOKEN)");
  OnChosen(command, chosen,
           [contact, action = std::move(action)] { return WithClient(*contact, action); });
}

void AddDeploy(CLI::App& app, Action& chosen) {
  CLI::App& command = *app.add_subcommand("deploy", "Upload a model, and wait until it serves");
  const auto options = std::make_shared<DeployOptions>();
  command.add_option("FILE", options->file, "An ONNX file; its external data goes with it")
      ->required();
  command.add_option("--name", options->name, "What clients will call the model")->required();
  AddLabelsFlag(command, options->labels);
  OnChosenWithClient(command, chosen,
                     [options](const Client& client) { return Deploy(client, *options); });
}

void AddInfer(CLI::App& app, Action& chosen) {
  CLI::App& command = *app.add_subcommand("infer", "Send a request to a served model");
  const auto options = std::make_shared<InferOptions>();
  command.add_option("NAME", options->model, "The model")->required();
  AddTensorFlags(command, options->inputs, options->outputs);
  OnChosenWithClient(command, chosen,
                     [options](const Client& client) { return Infer(client, *options); });
}

void AddListing(CLI::App& command, Action& chosen, absl::Status (*list)(const Client&, bool)) {
  const CLI::Option* json = command.add_flag("--json")->description("Print a JSON array");
  OnChosenWithClient(command, chosen,
                     [=](const Client& client) { return list(client, json->count() > 0); });
}

void AddExplain(CLI::App& app, Action& chosen) {
  CLI::App& command = *app.add_subcommand("explain", "Show how a served model is cut and placed");
  const auto options = std::make_shared<ExplainOptions>();
  command.add_option("NAME", options->model, "The model")->required();
  CLI::Option* format = command.add_option("--format", options->format, "What to print")
                            ->capture_default_str()
                            ->check(CLI::IsMember({"text", "json", "svg"}));
  command
      .add_flag_callback(
          "--json", [options] { options->format = "json"; }, "The same as --format json")
      ->excludes(format);
  OnChosenWithClient(command, chosen,
                     [options](const Client& client) { return Explain(client, *options); });
}

void AddBench(CLI::App& app, Action& chosen) {
  CLI::App& command = *app.add_subcommand("bench", "Measure a served model under load");
  const auto options = std::make_shared<BenchOptions>();
  command.add_option("NAME", options->model, "The model; with no --input, inputs are random")
      ->required();
  AddInputFlags(command, options->inputs);
  // `CLI::Range` lets NaN through.
  const auto add_amount = [&](const char* name, double& amount, double most, const char* help) {
    const auto set = [name, &amount, most](double value) {
      amount = value;
      if (value > 0 && value <= most) return;
      throw CLI::ValidationError(name, absl::StrFormat("expected over 0 and at most %.0f", most));
    };
    return command.add_option_function<double>(name, set, help);
  };
  add_amount("--seconds", options->load.seconds, 3600, "How long to send for (default: 10)")
      ->type_name("S");
  add_amount("--rate", options->load.rate, 1e6, "Send R requests a second, answered or not")
      ->type_name("R");
  add_amount("--deadline", options->deadline, 3600, "Give up a request after S seconds")
      ->type_name("S");
  command
      .add_option("--clients", options->load.clients,
                  "The most requests in flight (default: 1, or 2048 with --rate)")
      ->type_name("N")
      ->check(CLI::Range(1, LoadPlan::kMostClients));
  command.add_flag("--json", options->json, "Print a JSON object");
  OnChosenWithClient(command, chosen,
                     [options](const Client& client) { return Bench(client, *options); });
}

}  // namespace

void AddClientCommands(CLI::App& app, Action& chosen) {
  AddDeploy(app, chosen);
  AddInfer(app, chosen);
  AddListing(*app.add_subcommand("models", "List a server's models"), chosen, ListModels);
  AddListing(*app.add_subcommand("workers", "List a server's workers"), chosen, ListWorkers);
  AddExplain(app, chosen);
  AddBench(app, chosen);
}

}  // namespace sennit::cli
