#include "server/http/compression.h"

#define ZLIB_CONST
#include <zlib.h>

#include <algorithm>
#include <array>
#include <limits>
#include <memory>
#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "graph/core/status.h"

namespace sennit::server {
namespace {

// Added to zlib's window bits, these choose the wrapper.
constexpr int kGzipWrapper = 16;
constexpr int kEitherWrapper = 32;

using ZlibGuard = std::unique_ptr<z_stream, int (*)(z_stream*)>;

// Runs `inflate` or `deflate` once, moving bytes from the front of `input` to the end of `output`.
int Pump(int (*code)(z_stream*, int), z_stream& stream, std::string_view& input,
         std::string& output) {
  std::array<Bytef, 64 << 10> buffer;
  const size_t offered = std::min<size_t>(input.size(), std::numeric_limits<uInt>::max());
  stream.next_in = reinterpret_cast<const Bytef*>(input.data());
  stream.avail_in = offered;
  stream.next_out = buffer.data();
  stream.avail_out = buffer.size();
  const bool last = code == deflate && offered == input.size();
  const int result = code(&stream, last ? Z_FINISH : Z_NO_FLUSH);
  input.remove_prefix(offered - stream.avail_in);
  output.append(reinterpret_cast<const char*>(buffer.data()), buffer.size() - stream.avail_out);
  return result;
}

absl::StatusOr<std::string> Inflate(std::string_view input, size_t max_bytes) {
  z_stream stream{};
  const ZlibGuard guard(&stream, inflateEnd);
  int result = inflateInit2(&stream, MAX_WBITS + kEitherWrapper);
  std::string output;
  while (result == Z_OK) {
    result = Pump(inflate, stream, input, output);
    if (output.size() > max_bytes) {
      return Error(absl::StatusCode::kResourceExhausted,
                   "the request's body inflates past the limit of %d bytes (--max-inflated-size)",
                   max_bytes);
    }
    // A gzip file may be several, joined.
    if (result == Z_STREAM_END && !input.empty()) result = inflateReset(&stream);
  }
  if (result == Z_STREAM_END) return output;
  return Invalid("the body is not compressed as its Content-Encoding says: %s",
                 stream.msg == nullptr ? "it is cut short" : stream.msg);
}

}  // namespace

absl::StatusOr<std::string> Decompress(std::string body, std::string_view content_encoding,
                                       size_t max_bytes) {
  const std::string coding = absl::AsciiStrToLower(std::string(content_encoding));
  if (body.empty() || coding.empty() || coding == "identity") return body;
  if (coding == "gzip" || coding == "x-gzip" || coding == "deflate")
    return Inflate(body, max_bytes);
  return Unsupported("the Content-Encoding '%s' is not supported; use gzip or deflate", coding);
}

std::string_view ChooseCoding(std::string_view accept_encoding) {
  std::string_view best;
  float best_weight = 0;
  for (const absl::string_view offer :
       absl::StrSplit(absl::AsciiStrToLower(std::string(accept_encoding)), ',')) {
    const std::pair<absl::string_view, absl::string_view> parts = absl::StrSplit(offer, ';');
    const absl::string_view name = absl::StripAsciiWhitespace(parts.first);
    const absl::string_view given =
        absl::StripPrefix(absl::StripAsciiWhitespace(parts.second), "q=");
    float weight = 1;
    if (!given.empty() && !absl::SimpleAtof(given, &weight)) continue;
    if ((name == "gzip" || name == "deflate") && weight > best_weight) {
      best = name == "gzip" ? "gzip" : "deflate";
      best_weight = weight;
    }
  }
  return best;
}

absl::StatusOr<std::string> Compress(std::string_view body, std::string_view coding) {
  constexpr int kDefaultMemoryLevel = 8;
  z_stream stream{};
  const ZlibGuard guard(&stream, deflateEnd);
  int result = deflateInit2(&stream, Z_BEST_SPEED, Z_DEFLATED,
                            MAX_WBITS + (coding == "gzip" ? kGzipWrapper : 0), kDefaultMemoryLevel,
                            Z_DEFAULT_STRATEGY);
  std::string output;
  while (result == Z_OK) result = Pump(deflate, stream, body, output);
  if (result == Z_STREAM_END) return output;
  return Error(absl::StatusCode::kInternal, "cannot compress the reply: %s", zError(result));
}

}  // namespace sennit::server
