// The settings of a ZeroMQ link, and the limits that its libzmq and direct implementations share.
#pragma once

#include <memory>

#include "transport/common/source_and_sink.hpp"
#include "transport/socket/curve.hpp"

namespace aortc {

// This fits the largest frame that could be configured, so that a frame of the wrong size is counted and does
// not end its connection.
inline constexpr int64_t kLargestMessageBytes = sizeof(MessageHeader) + kMaxFrameBytes;
// The queue is long enough to outlast a short stall, and short enough that a slow mirror gets no stale
// commands.
inline constexpr int kQueuedCommands = 128;
// TCP sends no keep-alives while commands are unacknowledged, so that case needs a timeout of its own.
inline constexpr int kLongestUnacknowledgedMs = 3000;

struct ZmqOptions {
  ZmqOptions(const Settings& settings, const std::string& section)
      : endpoint(settings, section, settings.flag(section + ".bind")),
        pattern(settings.text(section + ".pattern")),
        header(settings.flag(section + ".header")),
        curve(endpoint.bind ? CurveServer::from(settings, section) : std::nullopt),
        direct(!curve && settings.flag(section + ".direct")) {}

  // A driver's reports travel upstream from an XSUB, and name a command by the sequence in its header.
  bool carries_reports() const { return pattern == "pub" && header; }
  ServerLink server() const { return {endpoint, curve}; }

  Endpoint endpoint;
  std::string pattern;
  bool header;
  std::optional<CurveServer> curve;
  bool direct;  // never with CURVE
};

}  // namespace aortc
