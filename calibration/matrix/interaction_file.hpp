// Reads an interaction matrix from a file, works out its layout, and finds its dead columns: see
// docs/calibration.md.
#pragma once

#include <optional>
#include <set>

#include "calibration/matrix/array_file.hpp"
#include "calibration/matrix/karhunen_loeve.hpp"

namespace aortc::calibration {

struct InteractionArguments {
  std::string file, slope_mask, actuator_mask;
  std::string actuator_axis;  // "first", "last" or empty
  std::string poked;          // the basis that it was measured with
};

// The sizes in the configuration, or 0 where they are not known.
struct LoopSize {
  size_t slopes = 0, actuators = 0;
  Selection map;  // of the mirror, if there is only one and it has a map
};

struct InteractionFile {
  Array matrix;                // (slopes, actuators), or (slopes, modes) if a basis was poked
  std::optional<Array> poked;  // (actuators, modes)
  std::vector<size_t> places;  // of each column in the file; kNoPlace for one that the mask turned to zeros
  Selection mode_cells;        // the actuators in an image of a mode: by --actuator-mask, else by the map
  std::set<size_t> measured_dead;  // the places that `calibrate interaction` found lost in its noise
  double noise = 0;                // that it measured, as a fraction of the matrix; 0 if that is not known
  double worst_noise = 0;          // likewise, of the noisiest mirror's part
  std::vector<size_t> first_actuators;  // of each mirror that it poked, in the file
};

// Throws InputError, also if nothing shows which axis is which.
InteractionFile read_interaction(const InteractionArguments& arguments, const LoopSize& loop);

// A file of shape (actuators, modes), or a cube of one image for each mode. `actuators` may be 0 for any.
Array read_basis(const std::string& file, const Selection& actuator_mask, size_t actuators);

// The columns that respond less than `fraction` times the median of those of their mirror that respond at
// all, and those measured as dead. `mirrors` is empty where they are not known.
std::vector<size_t> dead_columns(const InteractionFile& interaction, std::span<const MirrorLayout> mirrors,
                                 double fraction);

}  // namespace aortc::calibration
