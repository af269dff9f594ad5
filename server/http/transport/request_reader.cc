#include "server/http/transport/request_reader.h"

#include <algorithm>
#include <limits>

#include "absl/strings/ascii.h"
#include "absl/strings/str_format.h"

namespace sennit::server {
namespace {

namespace http = boost::beast::http;

// A request meant for a proxy has a whole URL as its target.
std::string_view PathOf(std::string_view target) {
  target = target.substr(0, target.find('?'));
  const size_t scheme = target.find("://");
  if (target.starts_with('/') || scheme == std::string_view::npos) return target;
  return target.substr(std::min(target.find('/', scheme + 3), target.size()));
}

}  // namespace

RequestReader::RequestReader(size_t max_body_bytes) : max_body_bytes_(max_body_bytes) {
  header_limit(kMaxHeadBytes);
  body_limit(std::numeric_limits<uint64_t>::max());
}

std::optional<HttpResponse> RequestReader::ReadHead(std::string& unread) {
  // Some clients end the previous body with a line break.
  if (!got_some()) unread.erase(0, unread.find_first_not_of("\r\n"));
  if (std::optional<HttpResponse> refusal = Parse(unread)) return refusal;
  if (!is_header_done()) return std::nullopt;
  if (content_length().value_or(0) > max_body_bytes_) return TooLarge();
  // Beast would take the body of any other coding for the next request.
  if (request_.headers.contains("transfer-encoding") &&
      !boost::beast::iequals(request_.header("transfer-encoding"), "chunked")) {
    return ErrorResponse(501, "the only supported Transfer-Encoding is chunked");
  }
  return std::nullopt;
}

std::optional<HttpResponse> RequestReader::ReadBody(std::string& unread) {
  eager(true);
  return is_done() ? std::nullopt : Parse(unread);
}

bool RequestReader::awaits_continue() const {
  return !is_done() && !is_http_1_0_ &&
         boost::beast::iequals(request_.header("expect"), "100-continue");
}

std::optional<HttpResponse> RequestReader::Parse(std::string& unread) {
  if (unread.empty()) return std::nullopt;
  ErrorCode error;
  unread.erase(0, put(boost::asio::const_buffer(unread.data(), unread.size()), error));
  if (error == http::error::need_more && unread.size() >= kMaxHeadBytes) {
    error = http::error::header_limit;
  }
  if (!error || error == http::error::need_more) return std::nullopt;
  if (error == http::error::body_limit) return TooLarge();
  if (error == http::error::header_limit) {
    return ErrorResponse(
        431,
        absl::StrFormat("the request's headers are over the limit of %d bytes", kMaxHeadBytes));
  }
  return ErrorResponse(400, "this is not a valid HTTP/1.1 request: " + error.message());
}

size_t RequestReader::Append(Text body, ErrorCode& error) {
  if (body.size() > max_body_bytes_ - request_.body.size()) {
    error = http::error::body_limit;
    return 0;
  }
  request_.body.append(body.data(), body.size());
  return body.size();
}

HttpResponse RequestReader::TooLarge() const {
  return ErrorResponse(
      413, absl::StrFormat("the request's body is over the limit of %d bytes (--max-message-size)",
                           max_body_bytes_));
}

void RequestReader::on_request_impl(http::verb verb, Text method, Text target, int version,
                                    ErrorCode&) {
  is_head_ = verb == http::verb::head;
  is_http_1_0_ = version == 10;
  request_.method = is_head_ ? "GET" : std::string(method);
  request_.path = PathOf(target);
  if (const size_t mark = target.find('?'); mark != Text::npos) {
    request_.query = std::string(target.substr(mark + 1));
  }
}

void RequestReader::on_field_impl(http::field, Text name, Text value, ErrorCode&) {
  // A trailer would change a head that has already been screened.
  if (is_header_done()) return;
  std::string key(name);
  absl::AsciiStrToLower(&key);
  const auto [header, is_first] = request_.headers.try_emplace(std::move(key));
  if (!is_first) header->second += ", ";
  header->second.append(value.data(), value.size());
}

}  // namespace sennit::server
