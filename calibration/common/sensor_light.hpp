// Tells light from read noise in a sensor's pixels. The daemon's flux cannot, because it also sums the bias
// and the positive half of the noise.
#pragma once

#include "calibration/common/take_frames.hpp"
#include "pipeline/sensor/sensor_parameters.hpp"

namespace aortc::calibration {

// A few hot pixels can pass for spots, but no usable pupil leaves more than this fraction unlit.
inline constexpr double kMostUnlitFraction = 0.75;

// A dark may have this fraction of pixels that pass for lit, since hot pixels have shot noise too.
inline constexpr double kMostBrightFractionOfDark = 0.01;

// Whole counts hide any noise below this.
float least_noise(const SensorParameters& sensor);

struct PixelLight {
  size_t lit = 0;        // pixels that stand clearly above the sensor's dark
  size_t saturated = 0;  // those among them that stay at the frame's highest value
  double counts = 0;     // in the lit pixels, above the dark
};

// Averages some frames. It needs no geometry.
PixelLight measure_pixel_light(const LiveLoop& loop, const SensorParameters& sensor);

// Averages some frames, and returns whether each of the sensor's fluxes has light. A vector always has.
std::vector<bool> find_lit_fluxes(const LiveLoop& loop, const SensorParameters& sensor);

// Throws unless some sensor has light. Async sensors are not waited for, since they may be very slow.
void require_light(const LiveLoop& loop);

// The fraction of all pixels that are both much brighter and noisier than the dim ones. An amplifier's offset
// adds no noise, so it does not count. Nor does a pixel that was ever not finite.
double fraction_with_shot_noise(const Moments& pixels);

}  // namespace aortc::calibration
