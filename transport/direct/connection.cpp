#include "transport/direct/connection.hpp"

#include <sys/epoll.h>
#include <sys/socket.h>

#include <cerrno>

#include "base/clock.hpp"
#include "transport/direct/stream_socket.hpp"

namespace aortc::direct {
namespace {

constexpr uint32_t kInputEvents = EPOLLIN | EPOLLRDHUP;

bool worth_retrying(int error) {
  return error == EAGAIN || error == EINTR || error == ENOBUFS || error == ENOMEM;
}

iovec as_iovec(Bytes bytes) { return {const_cast<std::byte*>(bytes.data()), bytes.size()}; }

}  // namespace

bool Connection::open(Descriptor socket, ZmtpSession::Side side, int64_t now_ns) noexcept {
  epoll_event interest{.events = kInputEvents, .data = {.u32 = tag_}};
  if (epoll_ctl(epoll_, EPOLL_CTL_ADD, socket.get(), &interest) != 0) return false;
  socket_ = std::move(socket);
  watching_output_ = false;
  opened_ns_ = last_read_ns_ = now_ns;
  never_full_bytes_ = direct::never_full_bytes(socket_.get());
  session_.restart(side);
  flush();
  return true;
}

// The socket is removed from epoll first, because closing it would not do that while a forked child holds a
// copy.
void Connection::close() noexcept {
  epoll_ctl(epoll_, EPOLL_CTL_DEL, socket_.get(), nullptr);
  socket_ = Descriptor();
  session_.outbox().clear();
}

Connection::Reading Connection::read(std::span<std::byte> body) noexcept {
  const std::span<std::byte> room = session_.room();
  std::array places{as_iovec(body), as_iovec(room)};
  msghdr request{.msg_iov = places.data(), .msg_iovlen = places.size()};
  const int64_t before_ns = steady_ns();
  // An idle loop repeats this call, so it uses the cheaper recv() where there is one buffer.
  const ssize_t result =
      body.empty() ? recv(socket_.get(), room.data(), room.size(), 0) : recvmsg(socket_.get(), &request, 0);
  if (result < 0 && worth_retrying(errno)) return {};
  if (result <= 0) {
    session_.note_hang_up();
    return {.ended = true};
  }
  last_read_ns_ = before_ns;
  const auto bytes = static_cast<size_t>(result);
  const size_t diverted_bytes = std::min(bytes, body.size());
  session_.received(diverted_bytes, bytes - diverted_bytes);
  return {.drained = bytes < body.size() + room.size(), .bytes = bytes, .diverted_bytes = diverted_bytes};
}

Connection::Sending Connection::send(const Pieces& pieces) noexcept {
  Outbox& outbox = session_.outbox();
  flush();
  if (pieces[0].size() + pieces[1].size() + pieces[2].size() > outbox.room_bytes()) return Sending::full;
  const std::optional<size_t> written_bytes = outbox.empty() ? write(pieces) : 0;
  if (!written_bytes) return Sending::ended;
  size_t skip_bytes = *written_bytes;
  for (const Bytes piece : pieces) {
    const size_t gone_bytes = std::min(skip_bytes, piece.size());
    if (gone_bytes < piece.size()) outbox.push(piece.subspan(gone_bytes));
    skip_bytes -= gone_bytes;
  }
  watch_outbox();
  return Sending::taken;
}

void Connection::flush() noexcept {
  Outbox& outbox = session_.outbox();
  if (outbox.empty()) return;
  const auto [front, back] = outbox.waiting();
  if (const auto written_bytes = write({front, back})) {
    outbox.pop(*written_bytes);
  } else {
    // What the peer sent before it left can still be read, but nothing may follow half a message.
    shutdown(socket_.get(), SHUT_WR);
    outbox.clear();
  }
  watch_outbox();
}

std::optional<size_t> Connection::write(const Pieces& pieces) noexcept {
  std::array places{as_iovec(pieces[0]), as_iovec(pieces[1]), as_iovec(pieces[2])};
  const msghdr request{.msg_iov = places.data(), .msg_iovlen = places.size()};
  const ssize_t result = sendmsg(socket_.get(), &request, MSG_NOSIGNAL);
  if (result >= 0) return static_cast<size_t>(result);
  return worth_retrying(errno) ? std::optional<size_t>(0) : std::nullopt;
}

// EPOLLOUT is watched only while the outbox holds bytes, since it would otherwise wake the loop all the time.
void Connection::watch_outbox() noexcept {
  const bool waiting = !session_.outbox().empty();
  if (std::exchange(watching_output_, waiting) == waiting) return;
  epoll_event interest{.events = waiting ? kInputEvents | EPOLLOUT : kInputEvents, .data = {.u32 = tag_}};
  epoll_ctl(epoll_, EPOLL_CTL_MOD, socket_.get(), &interest);
}

}  // namespace aortc::direct
