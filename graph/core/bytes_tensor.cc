#include "graph/core/bytes_tensor.h"

#include "graph/core/status.h"

namespace sennit {

absl::StatusOr<Tensor> BytesTensor(const std::vector<std::string>& elements) {
  std::string raw;
  for (const std::string& element : elements) {
    if (element.size() > UINT32_MAX) {
      return Invalid("a BYTES element must be under 4 GiB, got %d bytes", element.size());
    }
    AppendBytesElement(element, raw);
  }
  return Tensor::FromBytes(DataType::kBytes, {std::ssize(elements)}, std::as_bytes(std::span(raw)));
}

void AppendBytesElement(std::string_view element, std::string& raw) {
  const auto length = static_cast<uint32_t>(element.size());
  raw.append(reinterpret_cast<const char*>(&length), sizeof(length)).append(element);
}

}  // namespace sennit
