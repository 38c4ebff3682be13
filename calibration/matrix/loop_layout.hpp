// What a configuration says about the control matrix that it needs: its size, and each mirror's actuator
// positions and coupling.
#pragma once

#include "calibration/matrix/interaction_file.hpp"
#include "calibration/matrix/karhunen_loeve.hpp"
#include "cli/key_use.hpp"
#include "pipeline/mirror/coupling.hpp"

namespace aortc::calibration {

struct LoopLayout {
  LoopSize size;
  std::vector<MirrorLayout> mirrors;
  std::vector<Coupling> couplings;  // of each mirror
};

// Both throw InputError. The second does not read the files that calibration has yet to write.
LoopLayout loop_layout(const Settings& settings);
LoopLayout loop_layout(const ConfigArguments& config);
// The keys that bear on it.
KeyUse layout_key_use();

}  // namespace aortc::calibration
