// Restricts a libzmq sink to one peer at a time, so that two drivers never take the same mirror's commands.
#pragma once

#include <vector>

#include "transport/socket/zap.hpp"

namespace aortc {

// Lets one connection at a time through to a libzmq socket, which by itself would serve any number. It runs
// on the socket's thread, and needs a context in which no other socket uses ZAP.
//
// A handshake waits for our answer to its ZAP request, but a request does not say which connection it is
// from. So the gate chooses one connection, shuts the others down, and answers once libzmq has closed them.
// Their peers see only a closed connection, and redial. A refusal through ZAP would end their redialling.
class PeerGate {
 public:
  // The socket must not have been opened yet.
  PeerGate(zmq::context_t& context, Socket& socket, ServerLink server);

  // Readable when the socket or the gate has something to attend to.
  int wake_fd() const noexcept { return epoll_.get(); }
  // Handles new and closed connections. While `attached`, the chosen connection is never displaced.
  void poll_events(bool attached) noexcept;
  // Calls poll_events() only if a socket that connects could have found a new peer since the last call.
  void poll_if_stale() noexcept;

  // Whether the chosen connection has finished its handshake. It stays so after its end, until reopen().
  bool admitted() const noexcept { return admitted_; }
  // Whether the admitted connection has ended, or is being ended.
  bool ended() const noexcept { return ended_; }
  // Whether messages that wait in the socket can only be the admitted connection's.
  bool messages_trusted() const noexcept { return admitted_ && !messages_doubtful_; }
  // The chosen connection's descriptor, or -1.
  int descriptor() const noexcept;
  bool take_turned_away() noexcept { return std::exchange(turned_away_, false); }

  // Ends the chosen connection.
  void dismiss() noexcept;
  // Lets the next connection in. Call it when the socket holds no more messages and no peer is attached.
  void reopen() noexcept;

 private:
  struct Connection {
    enum class State { undecided, chosen, shut };
    int number;  // libzmq's descriptor
    Descriptor copy{-1};
    State state = State::undecided;
    bool copy_tried = false;
    bool copy_verified = false;
    int64_t chosen_ns = 0;
  };

  void read_changes() noexcept;
  void note_closing(int number) noexcept;
  bool copy_descriptors() noexcept;
  void choose_or_shut(Connection& newcomer, bool attached) noexcept;
  void shut(Connection& connection) noexcept;
  Connection* chosen() noexcept;

  const ServerLink server_;
  Socket& socket_;
  ConnectionWatch watch_;
  zmq::socket_t zap_socket_;
  Descriptor epoll_, redial_timer_;
  std::vector<Connection> connections_;
  std::vector<ZapRequest> requests_;
  int64_t polled_ns_ = 0;
  bool admitted_ = false, ended_ = false, messages_doubtful_ = false;
  bool answered_ = false;  // the chosen connection may finish its handshake
  bool changes_unread_ = true;
  bool needs_redial_ = false, hung_up_ = false;
  bool turned_away_ = false;
};

}  // namespace aortc
