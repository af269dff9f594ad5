// The commands that talk to a server.
#include <memory>

#include "absl/strings/numbers.h"
#include "client/address.h"
#include "client/client.h"
#include "graph/ops/vision/image.h"
#include "server/cli/bench.h"
#include "server/cli/connect.h"
#include "server/cli/flags/flags.h"
#include "server/cli/health.h"
#include "server/log.h"

namespace sennit::cli {
namespace {

// Only --server has a variable: in a container, SENNIT_TLS_CERT and its like name the server's own
// files.
std::shared_ptr<ServerContact> AddContactFlags(CLI::App& command) {
  auto contact = std::make_shared<ServerContact>();
  const auto add_file = [&](const char* name, std::filesystem::path& file, const char* help) {
    command.add_option(name, file, help)->type_name("FILE");
  };
  const auto set_address = [&address = contact->address](const std::string& text) {
    if (const absl::Status checked = CheckServerAddress(text); !checked.ok()) {
      throw CLI::ValidationError("--server", server::Printable(std::string(checked.message())));
    }
    address = text;
  };
  command.add_option_function<std::string>("--server", set_address, "The server's gRPC address")
      ->default_str(contact->address)
      ->type_name("HOST:PORT")
      ->envname("SENNIT_SERVER");
  command.add_flag("--tls", contact->tls, "Use TLS, trusting the system's authorities");
  add_file("--tls-ca", contact->tls_files.authority, "Use TLS, trusting this authority");
  add_file("--tls-cert", contact->tls_files.certificate, "This client's, for mutual TLS");
  add_file("--tls-key", contact->tls_files.key, "The key of --tls-cert");
  add_file("--token-file", contact->token_file, "Holds the token to send (default: $SENNIT_TOKEN)");
  return contact;
}

// Adds the flags that reach a server, and connects before `action`.
void OnChosenWithClient(CLI::App& command, Action& chosen,
                        std::function<absl::Status(const Client&)> action) {
  OnChosen(command, chosen, [contact = AddContactFlags(command), action = std::move(action)] {
    return WithClient(*contact, action);
  });
}

// "imagenet", "224", "480x640", or nothing.
void ReadPresetOrSize(const std::string& text, ImageInput& image) {
  image.imagenet = text == "imagenet";
  if (image.imagenet || text.empty()) return;
  const auto read = [&](const std::string& part, int64_t& extent) {
    if (absl::SimpleAtoi(part, &extent) && extent >= 1 && extent <= vision::kMaxExtent) return;
    throw CLI::ValidationError(
        "--image-input",
        absl::StrFormat("expected imagenet, or a size such as 224 or 480x640 up to %d, got '%s'",
                        vision::kMaxExtent, server::Printable(text)));
  };
  const size_t cross = text.find('x');
  read(text.substr(0, cross), image.height);
  read(cross == std::string::npos ? text : text.substr(cross + 1), image.width);
}

// Returns --image-input, which the others need.
const CLI::Option* AddImageFlags(CLI::App& command, ImageInput& image) {
  const auto set = [&image](const std::string& text) { ReadPresetOrSize(text, image); };
  CLI::Option* chosen =
      command
          .add_option_function<std::string>(
              "--image-input", set, "Take JPEG and PNG files, by default at the model's own size")
          ->expected(0, 1)
          ->option_text("[imagenet|SIDE|HxW]");
  AddChoiceFlag(
      command, "--fit", {"stretch", "crop", "letterbox"},
      [&image](const std::string& fit) { image.fit = fit; }, "How an image gets that size")
      ->needs(chosen);
  command.add_flag("--bgr", image.bgr, "The model takes BGR; give --mean and --deviation so too")
      ->needs(chosen);
  for (CLI::Option* flag : AddNormalisationFlags(command, image.mean, image.deviation)) {
    flag->needs(chosen);
  }
  return chosen;
}

void AddDeploy(CLI::App& app, Action& chosen) {
  CLI::App& command =
      AddCommand(app, "deploy", "Upload a model, and wait until it serves",
                 "resnet50.onnx --name resnet50 --image-input imagenet --labels imagenet.txt");
  const auto options = std::make_shared<DeployOptions>();
  command.add_option("FILE", options->file, "An ONNX file; its external data goes with it")
      ->required();
  command.add_option("--name", options->name, "What clients will call the model")->required();
  AddLabelsFlag(command, options->labels);
  const CLI::Option* takes_images = AddImageFlags(command, options->image_input.emplace());
  AddJsonFlag(command, options->json);
  OnChosenWithClient(command, chosen, [options, takes_images](const Client& client) {
    if (takes_images->count() == 0) options->image_input.reset();
    return Deploy(client, *options);
  });
}

void AddInfer(CLI::App& app, Action& chosen) {
  CLI::App& command = AddCommand(app, "infer", "Send a request to a served model",
                                 "lenet --input sneaker.png --top 3");
  const auto options = std::make_shared<InferOptions>();
  command.add_option("NAME", options->model, "The model")->required();
  AddTensorFlags(command, options->inputs, options->outputs);
  OnChosenWithClient(command, chosen,
                     [options](const Client& client) { return Infer(client, *options); });
}

void AddListing(CLI::App& command, Action& chosen, absl::Status (*list)(const Client&, bool)) {
  const auto json = std::make_shared<bool>();
  AddJsonFlag(command, *json);
  OnChosenWithClient(command, chosen, [=](const Client& client) { return list(client, *json); });
}

void AddExplain(CLI::App& app, Action& chosen) {
  CLI::App& command = AddCommand(app, "explain", "Show how a served model is cut and placed",
                                 "lenet --format svg > plan.svg");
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
  CLI::App& command = AddCommand(app, "bench", "Measure a served model under load",
                                 "lenet --clients 16 --seconds 5");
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
  AddJsonFlag(command, options->json);
  OnChosenWithClient(command, chosen,
                     [options](const Client& client) { return Bench(client, *options); });
}

void AddHealth(CLI::App& app, Action& chosen) {
  CLI::App& command = AddCommand(app, "health", "Exit with 0 if a server is ready, else with 3",
                                 "--server gpu-box:8001");
  const auto options = std::make_shared<HealthOptions>();
  command.add_flag("--live", options->live, "Ask only whether it runs");
  AddNumberFlag(command, "--metrics-port", options->metrics_port,
                "In place of --server, ask this port of this machine, with no TLS", 1, UINT16_MAX);
  AddJsonFlag(command, options->json);
  OnChosen(command, chosen, [options, contact = AddContactFlags(command)] {
    if (options->metrics_port != 0) return CheckLocalHealth(*options);
    return WithClient(*contact,
                      [&](const Client& client) { return CheckHealth(client, *options); });
  });
}

}  // namespace

void AddClientCommands(CLI::App& app, Action& chosen) {
  AddDeploy(app, chosen);
  AddInfer(app, chosen);
  AddListing(AddCommand(app, "models", "List a server's models", "--server gpu-box:8001"), chosen,
             ListModels);
  AddListing(AddCommand(app, "workers", "List a server's workers", "--json"), chosen, ListWorkers);
  AddExplain(app, chosen);
  AddBench(app, chosen);
  AddHealth(app, chosen);
}

}  // namespace sennit::cli
