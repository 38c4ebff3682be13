// The checks behind safety.min_flux_ratio and safety.frozen_frames, which hold a loop whose sensor is dark or
// frozen.
#pragma once

#include <array>
#include <bitset>
#include <cstdint>
#include <span>

#include "pipeline/command/corrector.hpp"

namespace aortc {

using SensorSet = std::bitset<kMaxListEntries>;

// Notices a loop that cannot see: a sensor whose flux has collapsed, or whose slopes repeat bit for bit while
// the correction moves. For the loop thread, after each frame's command has left.
class SightCheck {
 public:
  struct Verdict {
    bool dim = false;
    bool frozen = false;
    bool first_repeat = false;  // the caller must now mark the correction from before this frame
  };

  // `sampled` are the sensors that gave a new frame. The others count as they last did. The mean flux moves
  // only while `closed`.
  Verdict judge(const Parameters& parameters, const EngineBuffers& buffers, SensorSet sampled,
                const Corrector& corrector, bool closed) noexcept;
  void forget_slopes() noexcept;
  void forget_flux() noexcept;

 private:
  struct Sensor {
    void follow_slopes(std::span<const float> slopes, bool zeros_count) noexcept;
    void follow_flux(std::span<const float> flux, double least_ratio, double mean_frames,
                     bool closed) noexcept;

    uint64_t sample_hash = 0, whole_hash = 0;
    int64_t repeats = 0;
    bool frozen = false;
    double mean_flux = 0, flux_frames = 0;
    bool dim = false;
  };

  std::array<Sensor, kMaxListEntries> sensors_;
};

}  // namespace aortc
