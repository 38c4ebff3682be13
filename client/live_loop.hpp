// LiveLoop, through which the tools query and change a running daemon over its control socket.
#pragma once

#include <map>
#include <optional>

#include "client/control_client.hpp"

namespace aortc {

using Values = std::map<std::string, Value>;

// CONFIG or the control endpoint, and how to reach the daemon.
struct LiveLoopArguments {
  ClientArguments client;
  std::string telemetry;  // overrides the telemetry endpoint that the daemon reports
  double timeout_s = 10;  // for a reply, or for the next frame
};

// Any thread may call it. A refusal throws InputError if the request was at fault, and std::runtime_error
// otherwise.
class LiveLoop {
 public:
  // Reads the running configuration, arrays included.
  explicit LiveLoop(LiveLoopArguments link);

  const LiveLoopArguments& link() const { return link_; }
  uint32_t run() const { return run_; }
  // The daemon's settings as they were when this object was constructed.
  const Settings& settings() const { return settings_; }
  // The sensor or mirror of this name, or the only one if it is empty. `list` is "sensors" or "mirrors", and
  // `flag` is what the user can name it with.
  std::string one_of(const std::string& list, const std::string& name, const std::string& flag) const;

  nlohmann::json status() const;
  // Throws unless the loop is in this state. `purpose` reads like "to measure an interaction matrix".
  void require_state(const std::string& state, const std::string& purpose) const;
  // Sends an operation such as "close", "open" or "flatten". Returns once any ramp has ended.
  void order(const std::string& op) const;
  // Returns the generation from which the values hold, once any ramp has ended. The `cleared` keys return to
  // their defaults in the same change.
  uint64_t set(const Values& values, std::optional<double> lease_s = {},
               const std::vector<std::string>& cleared = {}) const;
  // Sends any request to this run of the daemon, and returns a refusal like any other reply.
  Reply try_request(Outgoing request) const;

 private:
  Reply ask(Outgoing request, double timeout_s) const;

  const LiveLoopArguments link_;
  uint32_t run_ = 0;  // sent with each request, so that a restarted daemon refuses it
  Settings settings_;
};

}  // namespace aortc
