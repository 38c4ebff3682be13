// One non-blocking socket with its ZMTP session. Only the loop thread uses it.
#pragma once

#include "base/descriptor.hpp"
#include "transport/direct/zmtp_session.hpp"

namespace aortc::direct {

// A Connection is reused for one peer after another, so that accepting a peer allocates nothing.
class Connection {
 public:
  struct Reading {
    bool ended = false;
    bool drained = true;  // the socket held no more
    size_t bytes = 0, diverted_bytes = 0;
  };
  enum class Sending { taken, full, ended };
  // The head, header and values of one message.
  using Pieces = std::array<Bytes, 3>;

  Connection(ZmtpSession session, int epoll, uint32_t tag) noexcept
      : session_(std::move(session)), epoll_(epoll), tag_(tag) {}

  // False if the kernel cannot watch another socket.
  bool open(Descriptor socket, ZmtpSession::Side side, int64_t now_ns) noexcept;
  void close() noexcept;

  ZmtpSession& session() noexcept { return session_; }
  int descriptor() const noexcept { return socket_.get(); }
  int64_t opened_ns() const noexcept { return opened_ns_; }
  // The time just before the last read that returned bytes.
  int64_t last_read_ns() const noexcept { return last_read_ns_; }
  size_t never_full_bytes() const noexcept { return never_full_bytes_; }

  // Makes one system call, which fills `body` first and then the inbox.
  Reading read(std::span<std::byte> body = {}) noexcept;
  // Takes all of the message or none. What the socket has no room for waits in the outbox.
  Sending send(const Pieces& pieces) noexcept;
  void flush() noexcept;

 private:
  // How many bytes the socket took, or nothing if it will never take any.
  std::optional<size_t> write(const Pieces& pieces) noexcept;
  void watch_outbox() noexcept;

  ZmtpSession session_;
  int epoll_;
  uint32_t tag_;
  Descriptor socket_;
  bool watching_output_ = false;
  size_t never_full_bytes_ = 0;
  int64_t opened_ns_ = 0, last_read_ns_ = 0;
};

}  // namespace aortc::direct
