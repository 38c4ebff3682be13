#pragma once

#include <memory>
#include <vector>

#include "daemon/transport/transport.hpp"
#include "pipeline/parameters.hpp"
#include "telemetry/loop_report.hpp"

namespace aortc {

// Splits each command over the mirrors, numbers it, and knows which of them are listening.
class Output {
 public:
  // One sink for each mirror.
  Output(std::vector<std::unique_ptr<Sink>> sinks, const std::vector<MirrorParameters>& mirrors,
         LoopReport& report);

  bool all_attached() const noexcept;
  const std::vector<std::unique_ptr<Sink>>& sinks() const noexcept { return sinks_; }

  // `header` holds the state, frame, time and flags; the rest is filled in. True if every mirror took it.
  [[nodiscard]] bool send(MessageHeader& header, std::span<const float> command) noexcept;
  // The next change on any sink.
  PeerChange poll_peers() noexcept;

 private:
  struct Mirror {
    size_t first, actuators;
    bool attached;
  };

  std::vector<std::unique_ptr<Sink>> sinks_;
  std::vector<Mirror> mirrors_;
  LoopReport& report_;
};

}  // namespace aortc
