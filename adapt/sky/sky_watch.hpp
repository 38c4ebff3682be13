// Turns each block of a closed loop's telemetry into the report on the sky: see docs/adapt.md.
#pragma once

#include <memory>
#include <nlohmann/json.hpp>
#include <vector>

#include "adapt/model/modal_block.hpp"
#include "config/settings.hpp"

namespace aortc::adapt {

struct SkyInput {
  const ModalBlock& block;
  std::span<const ModePlant> plants;  // for each mode
  // For each mode, the variance that the law which ran puts on the mirror for each unit of variance in the
  // noise of the pseudo-open-loop data. It is 0 for a mode that is not controlled.
  std::span<const double> noise_gains;
  std::span<const double> held_modes;  // the NCPA shape that the loop held on purpose; empty for none
};

// One thread at a time may use it.
class SkyWatch {
 public:
  // The settings are the daemon's, and have a basis.
  explicit SkyWatch(const Settings& settings);
  ~SkyWatch();

  // Blocks must come in order. There may be gaps between them.
  nlohmann::json report(const SkyInput& input);

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace aortc::adapt
