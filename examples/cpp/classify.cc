// Sends image files as they are to a classifier that was deployed with --image-input, and prints
// the best class of each.
//
//   classify_example HOST:PORT MODEL IMAGE...
#include <sennit/bytes_tensor.h>
#include <sennit/client.h>

#include <algorithm>
#include <fstream>
#include <iostream>
#include <span>
#include <sstream>

namespace {

using sennit::Client;

// `value()` throws `absl::BadStatusOrAccess` in place of an error.
void Classify(const Client& client, const std::string& name,
              const std::vector<std::string>& images) {
  const Client::ModelDescription model = client.DescribeModel(name).value();
  const sennit::Tensor input = sennit::BytesTensor(images).value();
  const Client::Response response =
      client.Infer({.model = name, .inputs = {{model.inputs.at(0).name, input}}}).value();

  const std::vector<float> scores = sennit::ToVector<float>(response.outputs.at(0).tensor);
  const size_t classes = scores.size() / images.size();
  for (size_t i = 0; i < images.size(); ++i) {
    const auto row = std::span(scores).subspan(i * classes, classes);
    const size_t best = std::ranges::max_element(row) - row.begin();
    std::cout << best << ' ' << (best < model.labels.size() ? model.labels[best] : "") << '\n';
  }
}

}  // namespace

int main(int argc, char** argv) {
  if (argc < 4) {
    std::cerr << "usage: classify_example HOST:PORT MODEL IMAGE...\n";
    return 2;
  }
  std::vector<std::string> images;
  for (const char* path : std::span(argv + 3, argv + argc)) {
    std::ostringstream content;
    if (!(content << std::ifstream(path, std::ios::binary).rdbuf())) {
      std::cerr << "classify_example: cannot read " << path << '\n';
      return 1;
    }
    images.push_back(content.str());
  }
  try {
    Classify(Client::Connect(argv[1]).value(), argv[2], images);
  } catch (const absl::BadStatusOrAccess& error) {
    std::cerr << "classify_example: " << error.status().message() << '\n';
    return 1;
  }
}
