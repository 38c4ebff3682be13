#pragma once

#include <deque>
#include <memory>
#include <optional>

#include "simulator/ports.hpp"
#include "simulator/telescope.hpp"

namespace aortc::sim {

// Every camera, mirror and offload sink of one daemon.
class DaemonLink {
 public:
  // Throws InputError for an endpoint that is in use.
  DaemonLink(const Settings& settings, const Parameters& parameters);

  // Takes in what the daemon has sent, and reports. Throws InputError for a command that does not fit its
  // mirror.
  void poll();
  // Sleeps until a command may have come, or until that time on the steady clock.
  void sleep_until(int64_t time_ns) const;
  // One for each sensor; an empty one is not sent.
  void send_frames(std::span<const std::span<const std::byte>> frames);

  bool frames_wanted() const;
  // Whether it also has greeted every mirror.
  bool daemon_present() const;
  bool awaits_command() const;
  // Of all mirrors, joined.
  std::span<const float> command() const { return command_; }
  // The sum of the offloads that send two values to a sink.
  Pointing pointing() const;
  // Of the first mirror. Unknown without one, or where its commands have no header.
  std::optional<LoopState> state() const;

 private:
  struct MirrorEnd {
    std::unique_ptr<DriverPort> port;
    std::span<float> command;
    bool awaited = false;
  };
  struct OffloadEnd {
    std::unique_ptr<DriverPort> port;
    bool increments;
    std::vector<float> position;
  };
  bool answers_last_frame(const std::optional<MessageHeader>& header) const;

  zmq::context_t context_;
  std::vector<float> command_;
  std::deque<CameraPort> cameras_;
  std::vector<OffloadEnd> offloads_;
  std::vector<MirrorEnd> mirrors_;
};

}  // namespace aortc::sim
