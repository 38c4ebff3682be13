#pragma once

#include "client/protocol.hpp"
#include "pipeline/mirror/mirror_parameters.hpp"

namespace aortc {

struct Outcome {
  Outgoing reply;  // all but its id, run and sequence
  bool awaits_ramp = false;
  MirrorSet flattens;  // a success only if the loop is still open when the ramp ends
};

Outcome success(nlohmann::json result, bool awaits_ramp = false);
// The refusal that stands for an exception.
Outcome failure(const std::exception& error);

// Puts a whole configuration into a result.
void add_settings(const Settings& settings, Outcome& outcome);

}  // namespace aortc
