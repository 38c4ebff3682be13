#pragma once

#include "pipeline/mirror/coupling.hpp"
#include "tools/calibration/matrix/interaction_file.hpp"
#include "tools/calibration/matrix/karhunen_loeve.hpp"
#include "tools/command_line.hpp"

namespace aortc::calibration {

// What a configuration says of the matrix that it needs.
struct LoopLayout {
  LoopSize size;
  std::vector<MirrorLayout> mirrors;
  std::vector<Coupling> couplings;  // of each mirror
};

// Both throw InputError. The second does not read the files that calibration has yet to write.
LoopLayout loop_layout(const Settings& settings);
LoopLayout loop_layout(const ConfigArguments& config);

}  // namespace aortc::calibration
