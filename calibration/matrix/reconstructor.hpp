// Turns an interaction matrix into the control matrix and modal basis of the `reconstructor` section.
#pragma once

#include "calibration/matrix/inversion.hpp"
#include "calibration/matrix/loop_layout.hpp"

namespace aortc::calibration {

struct ReconstructorRecipe {
  std::string basis;  // "kl", "svd", a file, or empty
  std::string map;    // for "kl", in place of the configuration's
  size_t modes = 0;   // the first of a basis, or else singular values; 0 for all
  std::optional<double> cut, tikhonov;
  double dead_below = 0;  // of the median response
};

struct Reconstructor {
  Inversion inversion;
  std::optional<Array> basis;  // (actuators, modes)
  std::vector<size_t> dead;    // columns of the interaction matrix
  double noise_gain = 0;       // the rms command for white noise of rms 1 on the slopes
  std::string complaint;       // why it is too poor to apply, if it is
};

// Shows its progress. Throws InputError.
Reconstructor make_reconstructor(const InteractionFile& interaction, const LoopLayout& loop,
                                 const ReconstructorRecipe& recipe);

}  // namespace aortc::calibration
