// Source and Sink, the interfaces by which frames reach the loop and commands leave it. Only the loop thread
// calls them, and no method may wait.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>

#include "base/peer_refusal.hpp"
#include "formats/message.hpp"

namespace aortc {

class SourceControl;

// One message from a source, which the loop has not checked yet.
struct Delivery {
  // A torn frame was overwritten while it was read, so only its header's counter is valid.
  enum class Form { headed, bare, garbled, torn };
  Form form = Form::headed;
  MessageHeader header;
  std::span<const std::byte> values;  // valid until the next receive()
  int64_t seen_ns = 0;                // steady clock, before any copy of the values
  // Set for a whole frame that is lent, not copied: its address on the GPU. See Source::still_whole.
  const void* on_gpu = nullptr;
};

// How long after its last read a source still expects the rest of a frame. A frame then costs one wake-up,
// and a camera that has gone to sleep on a full socket has time to wake.
inline constexpr int64_t kStayAwakeNs = 200'000;

class Source {
 public:
  virtual ~Source() = default;

  // False when nothing is waiting.
  virtual bool receive(Delivery& delivery) noexcept = 0;
  // Keeps the last delivery's values valid until the next keep(), so that the loop can look for a newer
  // frame.
  virtual void keep() noexcept {}
  // Called between frames. A source may put its next frame straight into the engine's buffer, unless that is
  // empty because what lies in it is still needed. The offer ends with keep(), or with the frame's last row.
  virtual void prepare(std::span<std::byte> /*frame_buffer*/) noexcept {}
  // The loop asks this before it uses a frame, whole or in slices. True means that the frame came from a
  // backlog and a newer one is on its way, so the loop keeps it and asks again. It must turn false soon.
  virtual bool newer_frame_follows(int64_t /*period_ns*/) noexcept { return false; }
  // After a receive() that found nothing: whether the rest of a frame should come sooner than a sleeping
  // caller would wake. It must turn false soon.
  virtual bool expects_bytes() noexcept { return false; }
  // A refusal that is worth logging and has not been taken yet, or null. It is valid until the next call.
  virtual const PeerRefusal* take_refusal() noexcept { return nullptr; }
  // Whether the camera left a lent frame unchanged while it was read. The loop asks after the reading, with
  // no receive() since the one that found nothing.
  virtual bool still_whole(uint64_t /*frame*/) noexcept { return true; }
  // Becomes readable when receive() is worth another try. Without one the loop never sleeps.
  virtual int wake_fd() const noexcept { return -1; }
  // True ends the loop at once, with no ramp. Only a finite source, such as a file, returns it.
  virtual bool exhausted() const noexcept { return false; }
  // Whether the counter began whenever the camera was started, so that no other sensor's can be compared with
  // it.
  virtual bool counts_alone() const noexcept { return false; }
  // Null unless the daemon controls the camera. It lives as long as the source.
  virtual SourceControl* control() noexcept { return nullptr; }
  virtual bool is_on_another_rank() const noexcept { return false; }
};

// Stands on rank 0 for a camera that another rank reads.
class RemoteSource final : public Source {
 public:
  bool receive(Delivery& /*delivery*/) noexcept override { return false; }
  bool is_on_another_rank() const noexcept override { return true; }
};

enum class PeerChange { none, attached, detached, reported, turned_away };

// A command endpoint. It has one peer at a time.
class Sink {
 public:
  virtual ~Sink() = default;

  // Called only while attached. False if the peer cannot take it now; it is then dropped.
  [[nodiscard]] virtual bool send(const MessageHeader& header,
                                  std::span<const std::byte> values) noexcept = 0;
  // Returns one change for each call, in the order in which they happened. `attached` and `detached`
  // alternate, and `reported` comes only between them. `turned_away` means that a second peer was refused.
  virtual PeerChange poll_peer() noexcept = 0;
  virtual int wake_fd() const noexcept { return -1; }
  // As in Source.
  virtual const PeerRefusal* take_refusal() noexcept { return nullptr; }

  // While no peer is attached: whether none can come until the link holds the mirror's position.
  virtual bool awaits_first_values() noexcept { return false; }
  virtual void show_first_values(std::span<const std::byte> /*values*/) noexcept {}

  // Whether each send() replaces the last command. Only then can may_overwrite_unread() be true.
  virtual bool holds_one_command() const noexcept { return false; }
  // Whether the next send() could replace the last command before the peer has read it. On no link can a peer
  // miss two commands in a row.
  virtual bool may_overwrite_unread() noexcept { return false; }
  // Asks for proof that the peer has read the last command, and returns true once there is. With `may_repeat`
  // the peer can be made to read that command again.
  virtual bool confirm_read(bool /*may_repeat*/) noexcept { return true; }

  // Whether a peer has a way to send reports.
  virtual bool carries_reports() const noexcept { return false; }
  // Makes the next poll_peer() read the socket, even if its own schedule would not.
  virtual void expect_report() noexcept {}
  // The unchecked message behind the last `reported`, valid until the next poll_peer().
  virtual std::span<const std::byte> report() const noexcept { return {}; }
  // Just after `attached`: the values that the peer holds, where the sink can see them. Else empty.
  virtual std::span<const std::byte> held_values() noexcept { return {}; }
  // Whether all that was sent is with the peer's process, so that it would outlast the end of ours. It may
  // cost a system call. After `detached` it says nothing.
  virtual bool drained() noexcept { return true; }
  // How many commands a stock peer that has hung can take in before drained() turns false.
  virtual size_t hidden_commands() const noexcept { return 0; }
  // Whether the peer keeps a queue for each connection and takes from them in turn, as one that binds does.
  // It would mix new commands with any that it still holds from an earlier connection.
  virtual bool peer_mixes_connections() const noexcept { return false; }
  // How many commands a stock peer's process can have read from the link and not yet applied.
  virtual size_t commands_in_peer_process() const noexcept { return 0; }
  // Call it once drained(). The peer hangs up when it has read all that was sent, and attaches again.
  virtual void finish_sending() noexcept {}
  // Once that connection has ended: whether the peer read it to the end, as one that was killed may not have.
  virtual bool peer_read_everything() const noexcept { return false; }
};

// A sink in this process, whose peer is there from the start.
class LocalSink : public Sink {
 public:
  PeerChange poll_peer() noexcept final {
    const bool first = !announced_;
    announced_ = true;
    return first ? PeerChange::attached : PeerChange::none;
  }

 private:
  bool announced_ = false;
};

}  // namespace aortc
