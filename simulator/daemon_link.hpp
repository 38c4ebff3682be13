// The simulator's connection to one daemon: a port for each of its cameras, mirrors and offload sinks.
#pragma once

#include <memory>
#include <optional>

#include "simulator/camera_port.hpp"
#include "simulator/ports.hpp"
#include "simulator/telescope.hpp"

namespace aortc::sim {

class DaemonLink {
 public:
  // Throws InputError for an endpoint that is in use.
  DaemonLink(const Settings& settings, const Parameters& parameters, double lost_packet_share = 0);

  // Receives the daemon's commands and sends the drivers' reports. Throws InputError for a command that does
  // not fit its mirror.
  void poll();
  // Sleeps until a command may have come, or until that time on the steady clock.
  void sleep_until(int64_t time_ns) const;
  // Takes one frame for each sensor. An empty frame is not sent.
  void send_frames(std::span<const std::span<const std::byte>> frames);

  bool frames_wanted() const;
  // Whether the daemon takes frames and has also sent every mirror a command.
  bool daemon_present() const;
  bool awaits_command() const;
  bool loses_packets() const { return loses_packets_; }
  // The present commands of all mirrors, joined.
  std::span<const float> command() const { return command_; }
  // The sum of the offloads that send two values to a sink.
  Pointing pointing() const;
  // The state in the first mirror's last command. It is unknown without a mirror, or if commands have no
  // header.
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

  const bool loses_packets_;
  zmq::context_t context_;
  std::vector<float> command_;
  std::vector<std::unique_ptr<CameraPort>> cameras_;
  std::vector<OffloadEnd> offloads_;
  std::vector<MirrorEnd> mirrors_;
};

}  // namespace aortc::sim
