// The result of a control request, from which the control server makes its reply.
#pragma once

#include "client/protocol.hpp"
#include "pipeline/mirror/mirror_parameters.hpp"

namespace aortc {

struct Outcome {
  Outgoing reply;  // the server adds the id, run and sequence
  bool awaits_ramp = false;
  MirrorSet flattens;  // the request succeeds only if these are still open when the ramp ends
};

Outcome success(nlohmann::json result, bool awaits_ramp = false);
// Turns an exception into an error reply.
Outcome failure(const std::exception& error);

// Puts a whole configuration into a result.
void add_settings(const Settings& settings, Outcome& outcome);

}  // namespace aortc
