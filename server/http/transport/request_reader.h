// Parses one request from the bytes of a connection, with no I/O.
#pragma once

#include <boost/beast/http/basic_parser.hpp>
#include <cstdint>
#include <optional>
#include <string>

#include "server/http/message.h"

namespace sennit::server {

// The body grows with the bytes that arrive, whatever length the request declares.
class RequestReader final : private boost::beast::http::basic_parser<true> {
 public:
  // For the head, and for a chunk's header or the trailers.
  static constexpr size_t kMaxHeadBytes = 64 << 10;

  explicit RequestReader(size_t max_body_bytes);

  // Each removes from `unread` what it used. After a refusal, the connection is out of step.
  std::optional<HttpResponse> ReadHead(std::string& unread);
  std::optional<HttpResponse> ReadBody(std::string& unread);

  using basic_parser::got_some;
  using basic_parser::is_done;
  using basic_parser::is_header_done;
  // The rest are for once the head is read.
  using basic_parser::keep_alive;
  bool omits_response_body() const { return is_head_; }
  bool awaits_continue() const;
  HttpRequest& request() { return request_; }

 private:
  using Text = boost::beast::string_view;
  using ErrorCode = boost::beast::error_code;

  std::optional<HttpResponse> Parse(std::string& unread);
  size_t Append(Text body, ErrorCode& error);
  HttpResponse TooLarge() const;

  void on_request_impl(boost::beast::http::verb verb, Text method, Text target, int version,
                       ErrorCode& error) override;
  void on_field_impl(boost::beast::http::field field, Text name, Text value,
                     ErrorCode& error) override;
  size_t on_body_impl(Text body, ErrorCode& error) override { return Append(body, error); }
  size_t on_chunk_body_impl(uint64_t, Text body, ErrorCode& error) override {
    return Append(body, error);
  }
  void on_response_impl(int, Text, int, ErrorCode&) override {}
  void on_header_impl(ErrorCode&) override {}
  void on_body_init_impl(const boost::optional<uint64_t>&, ErrorCode&) override {}
  void on_chunk_header_impl(uint64_t, Text, ErrorCode&) override {}
  void on_finish_impl(ErrorCode&) override {}

  size_t max_body_bytes_;
  HttpRequest request_;
  bool is_head_ = false;
  bool is_http_1_0_ = false;
};

}  // namespace sennit::server
