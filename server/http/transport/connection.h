// One client's connection: a request at a time, and its response.
#pragma once

#include <array>
#include <atomic>
#include <boost/asio/executor_work_guard.hpp>
#include <boost/asio/io_context.hpp>
#include <boost/asio/ip/tcp.hpp>
#include <boost/asio/ssl/context.hpp>
#include <boost/asio/ssl/stream.hpp>
#include <boost/asio/steady_timer.hpp>
#include <chrono>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <stop_token>
#include <string>

#include "server/http/transport/http_server.h"
#include "server/http/transport/request_reader.h"

namespace sennit::server {

// What a port's connections share. They own it, since the thread that answered a request may let
// go of its connection after the server has gone.
struct PortContext {
  HttpServerOptions options;
  HttpHandler& handler;
  boost::asio::io_context io;
  std::atomic<size_t> held_bytes = 0;
};

// All of its work runs on the socket's strand. A read stays pending while the handler has the
// request, which is how a client that hangs up is noticed.
class Connection : public std::enable_shared_from_this<Connection> {
 public:
  // One that is `surplus`, past the limit on connections, is only told so.
  Connection(std::shared_ptr<PortContext> context, boost::asio::ip::tcp::socket socket,
             bool surplus);

  // Both may be called on any thread. `tls` is null for plain HTTP.
  void Start(std::shared_ptr<boost::asio::ssl::context> tls, std::function<void()> on_close);
  // Answers the request that the handler has, if any, and closes.
  void Stop();

 private:
  using Clock = std::chrono::steady_clock;
  using ErrorCode = boost::system::error_code;

  enum class Phase : uint8_t {
    kHandshake,
    kReceiving,
    kHandling,
    kSending,
    // Drops what the client still sends. Most read nothing until their whole body is sent, and
    // closing on unread bytes would reset the connection and lose them the response.
    kDraining,
    kClosed,
  };

  // What a pending operation must deliver before the client gets more time.
  static constexpr size_t kStepBytes = 64 << 10;

  void Post(std::function<void()> work);
  void Handshake();
  void AwaitRequest();
  void Read();
  void OnRead(const ErrorCode& error, size_t bytes);
  void Receive();
  // Whether to go on to the body.
  bool ReceiveHead();
  // Counts this much of a body against the port. False if it has grown past the port's limit.
  bool Hold(size_t bytes);
  void Dispatch();
  void Respond(HttpResponse response, bool may_continue);
  void Send(std::string head, std::string body, void (Connection::*then)());
  void Write();
  void OnWrite(const ErrorCode& error, size_t bytes);
  void ResumeReceiving();
  void Drain();
  void CountProgress(size_t bytes);
  void RestartTimer();
  void OnTimeout();
  HttpResponse TooManyConnections() const;
  HttpResponse TooMuchHeld() const;
  void Close();

  const std::shared_ptr<PortContext> context_;
  boost::asio::ip::tcp::socket socket_;
  const boost::asio::any_io_executor strand_;
  std::shared_ptr<boost::asio::ssl::context> tls_context_;
  std::optional<boost::asio::ssl::stream<boost::asio::ip::tcp::socket&>> tls_;
  boost::asio::steady_timer timer_;
  const bool surplus_;
  std::function<void()> on_close_;
  Phase phase_ = Phase::kHandshake;
  // Since the timer started.
  size_t progress_bytes_ = 0;
  // Set by `Stop`.
  std::optional<Clock::time_point> close_by_;

  std::array<char, kStepBytes> read_buffer_;
  std::string unread_;
  bool reading_ = false;
  // A stop is requested once the client has closed its end.
  std::stop_source hang_up_;
  std::optional<RequestReader> reader_;
  size_t held_bytes_ = 0;
  // Keeps the server's threads running while the handler has the request.
  std::optional<boost::asio::executor_work_guard<boost::asio::io_context::executor_type>> handling_;

  std::string head_;
  std::string body_;
  size_t sent_bytes_ = 0;
  void (Connection::*after_sending_)() = nullptr;
};

}  // namespace sennit::server
