// Fits r0, the wind speed and the width of the mirror's influence functions to the spatial bands.
#pragma once

#include <optional>
#include <span>

#include "adapt/sky/band_statistics.hpp"
#include "adapt/sky/spatial_bands.hpp"

namespace aortc::adapt {

inline constexpr double kSeeingWavelengthM = 500e-9;

struct Turbulence {
  double r0_m = 0;
  double wind_m_per_frame = 0;
  double coupling = 0;
};

// There are statistics for each band. Gives nothing while they leave r0 too uncertain.
std::optional<Turbulence> fit_turbulence(std::span<const SpatialBand> bands,
                                         std::span<const BandStatistics> statistics, double pitch_m,
                                         double diameter_pitches, double command_unit_m);

}  // namespace aortc::adapt
