#pragma once

#include <memory>
#include <vector>

#include "daemon/transport/transport.hpp"
#include "pipeline/corrector.hpp"
#include "telemetry/loop_report.hpp"

namespace aortc {

// Sends each mirror its command and each offload its move, numbers them, and knows who is listening.
class Output {
 public:
  using Sinks = std::vector<std::unique_ptr<Sink>>;
  struct Change {
    PeerChange change = PeerChange::none;
    bool of_mirror = false;  // else of an offload
    size_t which = 0;
  };

  // A sink for each mirror; and for each offload, null where it goes to a mirror.
  Output(Sinks mirrors, Sinks offloads, const Parameters& parameters, LoopReport& report);

  MirrorSet attached() const noexcept { return attached_; }
  bool offloads_attached() const noexcept { return absent_offloads_.none(); }
  std::vector<int> wake_fds() const;

  // `header` holds the frame, time and flags, and gets the numbers. Returns the mirrors that took their
  // command.
  MirrorSet send(MessageHeader& header, const Parameters& parameters, const Corrector& corrector,
                 const Posture& posture) noexcept;
  // Under the header of the command that has just left.
  [[nodiscard]] bool send_offload(size_t offload, MessageHeader header,
                                  std::span<const float> values) noexcept;
  // The next change on any sink.
  Change poll_peers() noexcept;

 private:
  void publish_peers() noexcept;

  Sinks mirrors_;
  std::vector<std::vector<std::byte>> encoded_;
  MirrorSet attached_;
  Sinks offloads_;
  std::bitset<kMaxListEntries> absent_offloads_;
  LoopReport& report_;
};

}  // namespace aortc
