#include "graph/io/npy.h"

#include <algorithm>
#include <array>
#include <bit>
#include <charconv>
#include <cstring>
#include <optional>
#include <string>
#include <string_view>
#include <utility>

#include "absl/strings/str_join.h"
#include "graph/core/status.h"
#include "graph/io/file.h"

namespace sennit {
namespace {

static_assert(std::endian::native == std::endian::little);

// A file is this magic, a major and a minor version byte, the header's length (2 bytes in version
// 1, then 4), the header (a Python dictionary literal) and the elements.
constexpr std::string_view kNpyMagic = "\x93NUMPY";

// NumPy's type codes, without the byte-order mark.
constexpr auto kNpyTypes = std::to_array<std::pair<std::string_view, DataType>>({
    {"f2", DataType::kFloat16},
    {"f4", DataType::kFloat32},
    {"f8", DataType::kFloat64},
    {"i1", DataType::kInt8},
    {"i2", DataType::kInt16},
    {"i4", DataType::kInt32},
    {"i8", DataType::kInt64},
    {"u1", DataType::kUint8},
    {"u2", DataType::kUint16},
    {"u4", DataType::kUint32},
    {"u8", DataType::kUint64},
    {"b1", DataType::kBool},
});

struct NpyHeader {
  DataType type = DataType::kUndefined;
  bool big_endian = false;
  std::optional<bool> fortran_order;
  std::optional<Shape> shape;
};

class NpyHeaderParser {
 public:
  explicit NpyHeaderParser(std::string_view text) : text_(text), rest_(text) {}

  absl::StatusOr<NpyHeader> Parse() {
    if (!Take("{")) return Expected("'{'");
    while (!Take("}")) {
      SENNIT_ASSIGN_OR_RETURN(const std::string_view key, TakeQuoted());
      if (!Take(":")) return Expected("':'");
      SENNIT_RETURN_IF_ERROR(TakeValue(key));
      Take(",");
    }
    if (header_.type == DataType::kUndefined || !header_.fortran_order || !header_.shape) {
      return Invalid("the header lacks one of 'descr', 'fortran_order' and 'shape'");
    }
    return header_;
  }

 private:
  absl::Status Expected(std::string_view what) const {
    return Invalid("expected %s at byte %d of the header", what, text_.size() - rest_.size());
  }

  void SkipSpace() {
    rest_.remove_prefix(std::min(rest_.find_first_not_of(" \t\r\n"), rest_.size()));
  }

  bool Take(std::string_view token) {
    SkipSpace();
    if (!rest_.starts_with(token)) return false;
    rest_.remove_prefix(token.size());
    return true;
  }

  absl::StatusOr<std::string_view> TakeQuoted() {
    for (const std::string_view quote : {"'", "\""}) {
      if (!Take(quote)) continue;
      const std::string_view quoted = rest_.substr(0, rest_.find(quote));
      rest_.remove_prefix(quoted.size());
      if (!Take(quote)) return Expected("a closing quote");
      return quoted;
    }
    return Expected("a string");
  }

  absl::Status TakeValue(std::string_view key) {
    if (key == "descr") return TakeType();
    if (key == "shape") return TakeShape();
    if (key != "fortran_order") return Invalid("the header has an unknown key '%.32s'", key);
    header_.fortran_order = Take("True");
    return *header_.fortran_order || Take("False") ? absl::OkStatus() : Expected("True or False");
  }

  absl::Status TakeType() {
    if (Take("[")) return Unsupported("expected an array of numbers, got a structured array");
    SENNIT_ASSIGN_OR_RETURN(const std::string_view descr, TakeQuoted());
    header_.big_endian = descr.starts_with('>');
    const std::string_view unmarked = descr.substr(descr.find_first_of("<>|=") == 0 ? 1 : 0);
    for (const auto& [code, type] : kNpyTypes) {
      if (code != unmarked) continue;
      header_.type = type;
      return absl::OkStatus();
    }
    return Unsupported("expected floats, integers or booleans, got dtype '%.32s'", descr);
  }

  absl::Status TakeShape() {
    if (!Take("(")) return Expected("'('");
    Shape& shape = header_.shape.emplace();
    while (!Take(")")) {
      const auto [end, error] =
          std::from_chars(rest_.data(), rest_.data() + rest_.size(), shape.emplace_back());
      if (error != std::errc()) return Expected("an extent");
      rest_.remove_prefix(end - rest_.data());
      Take("L");  // Python 2's long integers.
      Take(",");
      SENNIT_RETURN_IF_ERROR(CheckShape(shape));
    }
    return absl::OkStatus();
  }

  std::string_view text_;
  std::string_view rest_;
  NpyHeader header_;
};

// Removes everything before the elements from `file`, and returns the header's text.
absl::StatusOr<std::string_view> TakeNpyHeader(std::string_view& file) {
  if (file.starts_with("PK")) return Invalid("expected a .npy file, got a .npz (zip) archive");
  if (!file.starts_with(kNpyMagic)) return Invalid("not a .npy file: NumPy's signature is missing");
  absl::Status truncated = Invalid("the file ends inside its header");
  file.remove_prefix(kNpyMagic.size());
  if (file.size() < 2) return truncated;
  const int version = static_cast<uint8_t>(file[0]);
  if (version < 1 || version > 3) {
    return Unsupported("expected .npy format version 1, 2 or 3, got %d", version);
  }
  file.remove_prefix(2);

  uint32_t length = 0;
  const size_t length_size = version == 1 ? 2 : 4;
  if (file.size() < length_size) return truncated;
  std::memcpy(&length, file.data(), length_size);
  file.remove_prefix(length_size);
  if (file.size() < length) return truncated;
  const std::string_view header = file.substr(0, length);
  file.remove_prefix(length);
  return header;
}

// Fills `tensor` from elements whose first axis varies fastest.
void CopyFromFortranOrder(std::span<const std::byte> source, const Tensor& tensor) {
  const Shape& shape = tensor.shape();
  const auto size = static_cast<int64_t>(ElementSize(tensor.type()));
  const int64_t count = tensor.element_count();
  for (int64_t position = 0; position < count; ++position) {
    int64_t row_major = 0;
    int64_t rest = position;
    for (const int64_t extent : shape) {
      row_major = row_major * extent + rest % extent;
      rest /= extent;
    }
    std::memcpy(&tensor.bytes()[row_major * size], &source[position * size], size);
  }
}

void ReverseByteOrder(const Tensor& tensor) {
  const size_t size = ElementSize(tensor.type());
  for (size_t offset = 0; offset < tensor.bytes().size(); offset += size) {
    std::ranges::reverse(tensor.bytes().subspan(offset, size));
  }
}

// Format version 1, padded so that the elements are aligned.
std::string NpyPreamble(std::string_view type_code, const Shape& shape) {
  std::string header =
      absl::StrFormat("{'descr': '<%s', 'fortran_order': False, 'shape': (%s%s), }", type_code,
                      absl::StrJoin(shape, ", "), shape.size() == 1 ? "," : "");
  const size_t start = kNpyMagic.size() + 4;
  header.resize(AlignUp(start + header.size() + 1) - start, ' ');
  header.back() = '\n';
  return absl::StrFormat("%s%c%c%c%c%s", kNpyMagic, 1, 0, header.size() % 256, header.size() / 256,
                         header);
}

}  // namespace

absl::StatusOr<Tensor> ParseNpy(std::span<const std::byte> bytes) {
  std::string_view file(reinterpret_cast<const char*>(bytes.data()), bytes.size());
  SENNIT_ASSIGN_OR_RETURN(const std::string_view text, TakeNpyHeader(file));
  SENNIT_ASSIGN_OR_RETURN(const NpyHeader header, NpyHeaderParser(text).Parse());
  const std::span<const std::byte> elements = bytes.last(file.size());
  SENNIT_ASSIGN_OR_RETURN(Tensor tensor, Tensor::FromBytes(header.type, *header.shape, elements));
  if (*header.fortran_order) CopyFromFortranOrder(elements, tensor);
  if (header.big_endian) ReverseByteOrder(tensor);
  return tensor;
}

absl::StatusOr<Tensor> ReadNpy(const std::filesystem::path& path) {
  SENNIT_ASSIGN_OR_RETURN(const std::shared_ptr<Buffer> file, Buffer::MapFile(path));
  absl::StatusOr<Tensor> tensor = ParseNpy(file->bytes());
  if (!tensor.ok()) return WithContext(tensor.status(), path.string());
  return tensor;
}

absl::Status WriteNpy(const std::filesystem::path& path, const Tensor& tensor) {
  for (const auto& [code, type] : kNpyTypes) {
    if (type != tensor.type()) continue;
    std::string content = NpyPreamble(code, tensor.shape());
    content.append(reinterpret_cast<const char*>(tensor.bytes().data()), tensor.bytes().size());
    return WriteFile(path, content);
  }
  return Unsupported("%s: a .npy file cannot hold %s elements", path.string(),
                     ToString(tensor.type()));
}

}  // namespace sennit
