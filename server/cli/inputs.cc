#include "server/cli/inputs.h"

#include <algorithm>
#include <random>
#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/str_join.h"
#include "graph/core/bytes_tensor.h"
#include "graph/core/cost.h"
#include "graph/core/graph_writer.h"
#include "graph/core/status.h"
#include "graph/io/npy.h"
#include "graph/onnx/tensor_file.h"

namespace sennit::cli {
namespace {

std::string InputNames(const std::vector<TensorSpec>& specs) {
  return absl::StrJoin(
      specs, ", ", [](std::string* out, const TensorSpec& spec) { *out += "'" + spec.name + "'"; });
}

// The file for each input, in the order of `specs`.
absl::StatusOr<std::vector<std::string>> AssignFiles(const std::vector<TensorSpec>& specs,
                                                     const std::vector<std::string>& arguments) {
  std::vector<std::string> files(specs.size());
  std::vector<std::string> unnamed;
  for (const std::string& argument : arguments) {
    const auto spec = std::find_if(specs.begin(), specs.end(), [&](const TensorSpec& candidate) {
      return argument.starts_with(candidate.name + "=");
    });
    const size_t equals = argument.find('=');
    if (spec != specs.end()) {
      std::string& file = files[spec - specs.begin()];
      if (!file.empty()) return Invalid("input '%s' is given twice", spec->name);
      file = argument.substr(spec->name.size() + 1);
    } else if (std::error_code error;
               equals == std::string::npos || std::filesystem::exists(argument, error)) {
      unnamed.push_back(argument);
    } else {
      return Invalid("unknown input '%s': expected %s", argument.substr(0, equals),
                     InputNames(specs));
    }
  }
  auto next = unnamed.begin();
  for (size_t i = 0; i < files.size(); ++i) {
    if (!files[i].empty()) continue;
    if (next == unnamed.end()) {
      return Invalid("input '%s' is missing; add --input %s=FILE", specs[i].name, specs[i].name);
    }
    files[i] = *next++;
  }
  if (next != unnamed.end()) {
    return Invalid("got %d files for the model's %d input(s): %s", arguments.size(), specs.size(),
                   InputNames(specs));
  }
  return files;
}

bool HasExtension(const std::filesystem::path& file, const char* extension) {
  return absl::AsciiStrToLower(file.extension().string()) == extension;
}

bool IsImage(const std::filesystem::path& file) {
  return !HasExtension(file, ".npy") && !HasExtension(file, ".pb");
}

// The whole file as the one element.
absl::StatusOr<Tensor> ReadUndecoded(const std::filesystem::path& file, const TensorSpec& spec) {
  SENNIT_ASSIGN_OR_RETURN(const std::shared_ptr<Buffer> content, Buffer::MapFile(file));
  const std::span<const std::byte> bytes = content->bytes();
  SENNIT_ASSIGN_OR_RETURN(
      const Tensor tensor,
      BytesTensor({std::string(reinterpret_cast<const char*>(bytes.data()), bytes.size())}));
  return tensor.Reshaped(Shape(spec.dims ? spec.dims->size() : 1, 1));
}

absl::StatusOr<Tensor> ReadInput(const std::filesystem::path& file, const TensorSpec& spec,
                                 const Normalisation& normalisation) {
  if (HasExtension(file, ".npy")) return ReadNpy(file);
  if (HasExtension(file, ".pb")) {
    SENNIT_ASSIGN_OR_RETURN(const NamedTensor named, ReadOnnxTensorFile(file));
    return named.tensor;
  }
  if (spec.type == DataType::kBytes) {
    if (normalisation.mean.empty() && normalisation.deviation.empty()) {
      return ReadUndecoded(file, spec);
    }
    return Invalid("--mean and --deviation do not apply, since the model decodes the file itself");
  }
  SENNIT_ASSIGN_OR_RETURN(const Tensor image, ReadImage(file));
  return ImageToTensor(image, spec, normalisation);
}

}  // namespace

absl::StatusOr<std::vector<NamedTensor>> ReadInputs(const std::vector<TensorSpec>& specs,
                                                    const InputOptions& options) {
  SENNIT_ASSIGN_OR_RETURN(const auto files, AssignFiles(specs, options.files));
  const auto& [mean, deviation] = options.normalisation;
  if ((!mean.empty() || !deviation.empty()) && std::ranges::none_of(files, IsImage)) {
    return Invalid(
        "--mean and --deviation apply only to images; a .npy or .pb file is sent as it is");
  }
  std::vector<NamedTensor> inputs;
  for (size_t i = 0; i < specs.size(); ++i) {
    absl::StatusOr<Tensor> tensor = ReadInput(files[i], specs[i], options.normalisation);
    if (!tensor.ok()) return WithContext(tensor.status(), "input '" + specs[i].name + "'");
    inputs.push_back({specs[i].name, *std::move(tensor)});
  }
  return inputs;
}

absl::StatusOr<std::vector<NamedTensor>> RandomInputs(const std::vector<TensorSpec>& specs) {
  Graph inputs_only;
  GraphWriter writer(inputs_only);
  for (const TensorSpec& spec : specs) writer.Input(spec.name, spec.type, spec.dims);
  SENNIT_RETURN_IF_ERROR(writer.status());
  const std::vector<TensorInfo> nominal = NominalInputs(inputs_only);

  std::mt19937 random;  // NOLINT(cert-msc*): the default seed makes runs repeatable.
  std::vector<NamedTensor> inputs;
  for (size_t i = 0; i < specs.size(); ++i) {
    const auto& [name, type, dims] = specs[i];
    const std::optional<Shape> shape = nominal[i].shape();
    if (!shape || type == DataType::kBytes) {
      return Invalid("cannot make up input '%s'; add --input %s=FILE", name, name);
    }
    SENNIT_ASSIGN_OR_RETURN(const Tensor values, Tensor::Allocate(DataType::kFloat32, *shape));
    for (float& value : values.elements<float>()) {
      value = kFloatTypes.contains(type) ? static_cast<float>(random() >> 8) * 0x1p-24F
                                         : static_cast<float>(random() % 2);
    }
    SENNIT_ASSIGN_OR_RETURN(Tensor tensor, Tensor::Allocate(type, *shape));
    ConvertElements(values, tensor);
    inputs.push_back({name, std::move(tensor)});
  }
  return inputs;
}

}  // namespace sennit::cli
