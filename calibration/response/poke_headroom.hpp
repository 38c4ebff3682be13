// Works out how far the mirrors can be pushed and pulled from rest without reaching a limit.
#pragma once

#include "calibration/response/poke_driver.hpp"
#include "cli/command_line.hpp"

namespace aortc::calibration::response {

// Declares and checks --amplitude.
struct AmplitudeArgument {
  void declare(Command& command);
  void check() const;
  // The amplitude that was given, or else 2% of the mirror's median stroke, from which the search starts.
  float of(const MirrorParameters& mirror) const;

  double given = 0;
};

class PokeHeadroom {
 public:
  PokeHeadroom(const PokeDriver& driver, const AmplitudeArgument& amplitude);

  // Whether the user gave the amplitude, so that it is not to be changed.
  bool is_given() const { return is_given_; }
  // A copy with all amplitudes multiplied by this factor.
  PokeHeadroom scaled(float factor) const;

  float amplitude(const MirrorParameters& mirror) const { return amplitudes_[mirror.first]; }
  // For each actuator of one mirror, the amplitude or as much of it as fits. It is 0 where an actuator does
  // not move by itself, or has almost no headroom. Throws InputError if it is 0 for all.
  Shape reach(const MirrorParameters& mirror) const;

  // The poke after dead actuators, slaving and piston removal have been applied.
  Shape coupled(Shape poke) const;
  // The factor that brings a poke's furthest actuator to its amplitude.
  float scale_to_amplitude(const Shape& poke) const;
  // The factor, up to 1, with which a poke and its opposite keep within min, max and the neighbour limit.
  // Throws InputError if next to nothing fits. `name` reads like "mode 3".
  float fitting_share(const Shape& poke, const std::string& name) const;
  // The frames, fractions included, that the step limit needs from a poke to its opposite.
  float swing_frames(const Shape& poke) const;

 private:
  float headroom(const MirrorParameters& mirror, size_t actuator) const;

  const std::vector<MirrorParameters>& mirrors_;
  const Shape& rest_;
  Shape amplitudes_;
  bool is_given_;
};

}  // namespace aortc::calibration::response
