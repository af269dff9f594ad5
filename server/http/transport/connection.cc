#include "server/http/transport/connection.h"

#include <algorithm>
#include <boost/asio/post.hpp>
#include <boost/beast/http/status.hpp>
#include <utility>

#include "absl/strings/str_format.h"

// NOLINTBEGIN(bugprone-unused-return-value): Asio also returns the error that it has stored.
namespace sennit::server {
namespace {

namespace asio = boost::asio;

// The one handler type for reads and writes, so that each stream's operations compile once.
using OnTransfer = std::function<void(const boost::system::error_code&, size_t)>;

// For a client that is owed nothing but a refusal or a goodbye.
constexpr std::chrono::milliseconds kBriefTimeout{1000};

std::string FormatHead(const HttpResponse& response, bool keep_alive) {
  const auto status = static_cast<boost::beast::http::status>(response.status);
  std::string head = absl::StrFormat(
      "HTTP/1.1 %d %s\r\nContent-Type: %s\r\nContent-Length: %d\r\nConnection: %s\r\n"
      "X-Content-Type-Options: nosniff\r\n",
      response.status, std::string(obsolete_reason(status)), response.content_type,
      response.body.size(), keep_alive ? "keep-alive" : "close");
  for (const auto& [name, value] : response.headers) {
    absl::StrAppendFormat(&head, "%s: %s\r\n", name, value);
  }
  head += "\r\n";
  return head;
}

}  // namespace

Connection::Connection(std::shared_ptr<PortContext> context, asio::ip::tcp::socket socket,
                       bool surplus)
    : context_(std::move(context)),
      socket_(std::move(socket)),
      strand_(socket_.get_executor()),
      timer_(strand_),
      surplus_(surplus) {}

void Connection::Start(std::shared_ptr<asio::ssl::context> tls, std::function<void()> on_close) {
  tls_context_ = std::move(tls);
  on_close_ = std::move(on_close);
  Post([this] {
    ErrorCode ignored;
    socket_.set_option(asio::ip::tcp::no_delay(true), ignored);
    tls_context_ ? Handshake() : AwaitRequest();
  });
}

void Connection::Stop() {
  Post([this] {
    close_by_ = Clock::now() + context_->options.shutdown_grace;
    if (phase_ == Phase::kHandshake || phase_ == Phase::kReceiving) Close();
    if (phase_ == Phase::kSending || phase_ == Phase::kDraining) RestartTimer();
  });
}

void Connection::Post(std::function<void()> work) {
  asio::post(strand_, [self = shared_from_this(), work = std::move(work)] { work(); });
}

void Connection::Handshake() {
  RestartTimer();
  tls_.emplace(socket_, *tls_context_);
  tls_->async_handshake(asio::ssl::stream_base::server,
                        [self = shared_from_this()](const ErrorCode& error) {
                          if (self->phase_ == Phase::kClosed) return;
                          error ? self->Close() : self->AwaitRequest();
                        });
}

void Connection::AwaitRequest() {
  reader_.emplace(context_->options.max_body_bytes);
  ResumeReceiving();
}

void Connection::ResumeReceiving() {
  if (close_by_) {
    Drain();
    return;
  }
  phase_ = Phase::kReceiving;
  RestartTimer();
  Receive();
  Read();
}

void Connection::Read() {
  // The last condition holds back a client that sends requests ahead of their turn.
  if (reading_ || phase_ == Phase::kClosed || hang_up_.stop_requested() ||
      unread_.size() >= RequestReader::kMaxHeadBytes) {
    return;
  }
  reading_ = true;
  OnTransfer done = std::bind_front(&Connection::OnRead, shared_from_this());
  const asio::mutable_buffer buffer = asio::buffer(read_buffer_);
  tls_ ? tls_->async_read_some(buffer, std::move(done))
       : socket_.async_read_some(buffer, std::move(done));
}

void Connection::OnRead(const ErrorCode& error, size_t bytes) {
  reading_ = false;
  if (error) hang_up_.request_stop();
  if (phase_ != Phase::kDraining) unread_.append(read_buffer_.data(), bytes);
  if (phase_ == Phase::kReceiving) {
    const bool was_idle = !reader_->got_some();
    Receive();
    // The time that the connection was idle does not count against its next request.
    if (phase_ == Phase::kReceiving && reader_->got_some()) {
      was_idle ? RestartTimer() : CountProgress(bytes);
    }
  } else if (phase_ == Phase::kDraining && error) {
    Close();
  }
  Read();
}

void Connection::Receive() {
  if (reader_->is_header_done() || ReceiveHead()) {
    if (std::optional<HttpResponse> refusal = reader_->ReadBody(unread_)) {
      Respond(*std::move(refusal), /*may_continue=*/false);
    } else if (!Hold(reader_->request().body.size())) {
      Respond(TooMuchHeld(), /*may_continue=*/false);
    } else if (reader_->is_done()) {
      Dispatch();
    }
  }
  if (phase_ == Phase::kReceiving && hang_up_.stop_requested()) Close();
}

bool Connection::ReceiveHead() {
  if (std::optional<HttpResponse> refusal = reader_->ReadHead(unread_)) {
    Respond(*std::move(refusal), /*may_continue=*/false);
    return false;
  }
  if (!reader_->is_header_done()) return false;
  std::optional<HttpResponse> refusal =
      surplus_ ? TooManyConnections() : context_->handler.Screen(reader_->request());
  if (refusal) {
    Respond(*std::move(refusal), /*may_continue=*/reader_->is_done() && !surplus_);
    return false;
  }
  if (!reader_->awaits_continue()) return true;
  Send("HTTP/1.1 100 Continue\r\n\r\n", "", &Connection::ResumeReceiving);
  return false;
}

bool Connection::Hold(size_t bytes) {
  const size_t before = std::exchange(held_bytes_, bytes);
  // Unsigned arithmetic wraps, so this also gives bytes back.
  const size_t total = context_->held_bytes += bytes - before;
  return bytes <= before || total <= context_->options.max_held_bytes;
}

void Connection::Dispatch() {
  phase_ = Phase::kHandling;
  timer_.cancel();
  handling_.emplace(context_->io.get_executor());
  HttpRequest& request = reader_->request();
  request.cancel = hang_up_.get_token();
  context_->handler.Handle(std::move(request), [self = shared_from_this()](HttpResponse response) {
    asio::post(self->strand_, [self, response = std::move(response)]() mutable {
      self->Respond(std::move(response), /*may_continue=*/true);
      self->handling_.reset();
    });
  });
}

void Connection::Respond(HttpResponse response, bool may_continue) {
  const bool keep_alive = may_continue && !close_by_ && reader_->keep_alive();
  std::string head = FormatHead(response, keep_alive);
  if (reader_->omits_response_body()) response.body.clear();
  reader_.reset();
  Hold(0);
  Send(std::move(head), std::move(response.body),
       keep_alive ? &Connection::AwaitRequest : &Connection::Drain);
}

void Connection::Send(std::string head, std::string body, void (Connection::*then)()) {
  phase_ = Phase::kSending;
  head_ = std::move(head);
  body_ = std::move(body);
  sent_bytes_ = 0;
  after_sending_ = then;
  Write();
  RestartTimer();
}

void Connection::Write() {
  const size_t of_head = std::min(sent_bytes_, head_.size());
  const std::array<asio::const_buffer, 2> rest = {asio::buffer(head_) + of_head,
                                                  asio::buffer(body_) + (sent_bytes_ - of_head)};
  OnTransfer done = std::bind_front(&Connection::OnWrite, shared_from_this());
  tls_ ? tls_->async_write_some(rest, std::move(done))
       : socket_.async_write_some(rest, std::move(done));
}

void Connection::OnWrite(const ErrorCode& error, size_t bytes) {
  if (error || phase_ == Phase::kClosed) {
    Close();
    return;
  }
  sent_bytes_ += bytes;
  if (sent_bytes_ < head_.size() + body_.size()) {
    CountProgress(bytes);
    Write();
    return;
  }
  std::string().swap(body_);
  (this->*after_sending_)();
}

void Connection::Drain() {
  if (hang_up_.stop_requested()) {
    Close();
    return;
  }
  phase_ = Phase::kDraining;
  unread_.clear();
  ErrorCode ignored;
  socket_.shutdown(asio::socket_base::shutdown_send, ignored);
  RestartTimer();
  Read();
}

void Connection::CountProgress(size_t bytes) {
  progress_bytes_ += bytes;
  if (progress_bytes_ >= kStepBytes) RestartTimer();
}

void Connection::RestartTimer() {
  progress_bytes_ = 0;
  std::chrono::milliseconds timeout = context_->options.client_timeout;
  if (surplus_ || (close_by_ && phase_ == Phase::kDraining)) {
    timeout = std::min(timeout, kBriefTimeout);
  }
  timer_.expires_at(std::min(Clock::now() + timeout, close_by_.value_or(Clock::time_point::max())));
  timer_.async_wait([self = shared_from_this()](const ErrorCode& error) {
    // A wait that had already ended is not cancelled by the next one.
    if (!error && self->timer_.expiry() <= Clock::now()) self->OnTimeout();
  });
}

void Connection::OnTimeout() {
  if (phase_ == Phase::kHandling) return;
  if (phase_ != Phase::kReceiving || !reader_->got_some() || surplus_) {
    Close();
    return;
  }
  const std::chrono::duration<double> timeout = context_->options.client_timeout;
  Respond(
      ErrorResponse(408, absl::StrFormat("the request arrives too slowly: the limit is %g s for "
                                         "each %d bytes (--client-timeout)",
                                         timeout.count(), kStepBytes)),
      /*may_continue=*/false);
}

HttpResponse Connection::TooManyConnections() const {
  return ErrorResponse(
      503, absl::StrFormat("the port is at its limit of %d connections (--max-connections)",
                           context_->options.max_connections));
}

HttpResponse Connection::TooMuchHeld() const {
  return ErrorResponse(503, absl::StrFormat("unanswered requests already hold the port's limit of "
                                            "%d bytes, which follows --max-message-size",
                                            context_->options.max_held_bytes));
}

void Connection::Close() {
  if (std::exchange(phase_, Phase::kClosed) == Phase::kClosed) return;
  ErrorCode ignored;
  socket_.close(ignored);
  timer_.cancel();
  Hold(0);
  on_close_();
}

}  // namespace sennit::server
// NOLINTEND(bugprone-unused-return-value)
