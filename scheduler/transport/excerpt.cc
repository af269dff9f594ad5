#include "scheduler/transport/excerpt.h"

#include <openssl/evp.h>
#include <openssl/sha.h>
#include <sys/stat.h>

#include <algorithm>
#include <map>

#include "absl/strings/escaping.h"
#include "graph/core/status.h"
#include "scheduler/transport/link.h"

namespace sennit {
namespace {

constexpr size_t kShortVectorBytes = size_t{64} << 10;

// Where a model's constants lie in its weights file.
class WeightRanges {
 public:
  explicit WeightRanges(size_t file_size) : file_size_(file_size) {}

  // With `weights` false, only what importing may read.
  void Add(const Graph& graph, bool weights) {
    for (const Value& value : graph.values) {
      const Tensor& constant = value.info.constant;
      if (weights || (constant.rank() <= 1 && constant.bytes().size() <= kShortVectorBytes)) {
        Add(constant);
      }
    }
    for (const Node& node : graph.nodes) {
      for (const auto& [name, attribute] : node.attributes) {
        if (const auto* tensor = std::get_if<Tensor>(&attribute)) Add(*tensor);
        if (const auto* subgraph = std::get_if<Subgraph>(&attribute)) Add(**subgraph, weights);
      }
    }
  }

  void WriteTo(wire::Excerpt& excerpt) const {
    wire::Excerpt::Range* last = nullptr;
    for (const auto& [start, end] : ends_) {
      if (last == nullptr || start > AlignUp(last->offset() + last->size())) {
        last = excerpt.add_ranges();
        last->set_offset(start);
      }
      last->set_size(std::max<size_t>(last->size(), end - last->offset()));
    }
  }

 private:
  // A constant in the file has all of it as its buffer. Any other of that size only adds a range.
  void Add(const Tensor& tensor) {
    if (tensor.bytes().empty() || !tensor.buffer()) return;
    const std::span<const std::byte> file = tensor.buffer()->bytes();
    if (file.size() != file_size_) return;
    const size_t start = tensor.bytes().data() - file.data();
    ends_[start] = std::max(ends_[start], start + tensor.bytes().size());
  }

  const size_t file_size_;
  // By their starts.
  std::map<size_t, size_t> ends_;
};

absl::StatusOr<wire::Excerpt> EmptyExcerpt(const FileDescriptor& file) {
  struct stat facts{};
  if (fstat(file.get(), &facts) != 0) return SystemError("reading a prepared model");
  wire::Excerpt excerpt;
  excerpt.set_file_size(facts.st_size);
  return excerpt;
}

}  // namespace

absl::StatusOr<std::array<wire::Excerpt, 2>> ExcerptsFor(const PreparedModel& model,
                                                         const Partition& partition) {
  SENNIT_ASSIGN_OR_RETURN(wire::Excerpt nodes, EmptyExcerpt(model.graph_file));
  nodes.add_ranges()->set_size(nodes.file_size());
  SENNIT_ASSIGN_OR_RETURN(*nodes.mutable_digest(), DigestExcerpt(model.graph_file, nodes));

  SENNIT_ASSIGN_OR_RETURN(const Graph graph, model.Import());
  SENNIT_ASSIGN_OR_RETURN(wire::Excerpt weights, EmptyExcerpt(model.weights_file));
  WeightRanges ranges(weights.file_size());
  ranges.Add(graph, /*weights=*/false);
  ranges.Add(ExtractPartition(graph, partition), /*weights=*/true);
  ranges.WriteTo(weights);
  SENNIT_ASSIGN_OR_RETURN(*weights.mutable_digest(), DigestExcerpt(model.weights_file, weights));
  return std::array{std::move(nodes), std::move(weights)};
}

absl::Status ReadExcerpt(const FileDescriptor& file, const wire::Excerpt& excerpt,
                         absl::FunctionRef<absl::Status(std::string_view)> sink) {
  std::string chunk(kChunkBytes, '\0');
  for (const wire::Excerpt::Range& range : excerpt.ranges()) {
    for (size_t done = 0; done < range.size();) {
      const size_t wanted = std::min<size_t>(range.size() - done, chunk.size());
      const ssize_t count = pread(file.get(), chunk.data(), wanted, range.offset() + done);
      if (count < 0) return SystemError("reading a prepared model");
      if (count == 0) return absl::DataLossError("a prepared model's file is cut short");
      SENNIT_RETURN_IF_ERROR(sink(std::string_view(chunk.data(), count)));
      done += count;
    }
  }
  return absl::OkStatus();
}

absl::StatusOr<std::string> DigestExcerpt(const FileDescriptor& file,
                                          const wire::Excerpt& excerpt) {
  const std::unique_ptr<EVP_MD_CTX, decltype(&EVP_MD_CTX_free)> hash(EVP_MD_CTX_new(),
                                                                     EVP_MD_CTX_free);
  if (EVP_DigestInit(hash.get(), EVP_sha256()) != 1) return absl::InternalError("no SHA-256");
  const auto add = [&](std::string_view bytes) {
    EVP_DigestUpdate(hash.get(), bytes.data(), bytes.size());
    return absl::OkStatus();
  };
  std::string layout = std::to_string(excerpt.file_size());
  for (const wire::Excerpt::Range& range : excerpt.ranges()) {
    absl::StrAppendFormat(&layout, " %d+%d", range.offset(), range.size());
  }
  SENNIT_RETURN_IF_ERROR(add(layout + '\n'));
  SENNIT_RETURN_IF_ERROR(ReadExcerpt(file, excerpt, add));
  std::string digest(SHA256_DIGEST_LENGTH, '\0');
  EVP_DigestFinal(hash.get(), reinterpret_cast<unsigned char*>(digest.data()), nullptr);
  return absl::BytesToHexString(digest);
}

}  // namespace sennit
