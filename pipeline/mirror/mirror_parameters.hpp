// One mirror's checked limits, shapes and stages, and the functions that compile them from the settings.
#pragma once

#include <bitset>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "base/shared_list.hpp"
#include "config/schema.hpp"
#include "pipeline/mirror/coupling.hpp"
#include "pipeline/mirror/neighbour_limit.hpp"
#include "pipeline/mirror/wire_format.hpp"

namespace aortc {

// A set of mirrors, with a bit for each place in Parameters::mirrors.
using MirrorSet = std::bitset<kMaxListEntries>;

struct DisturbanceParameters {
  Array source;  // as it was set; another array, even an equal one, starts the sequence anew
  float gain = 1;
  bool repeat = true;
  std::vector<float> shapes;  // (frames, actuators), with the gain and the coupling applied

  bool is(const DisturbanceParameters& other) const noexcept {
    return source.values.data() == other.source.values.data() && gain == other.gain && repeat == other.repeat;
  }
};

// Where a shape breaks a mirror's limits.
struct Breach {
  size_t actuator = 0;
  float value = 0;
  std::optional<size_t> neighbour;  // that it is too far from

  // Reads like "0.5 at actuator 3".
  std::string text() const;
};

struct MirrorParameters {
  std::string name;
  size_t first = 0;  // in the joined command vector
  size_t actuators = 0;
  std::vector<float> offset;  // with its channels added
  std::vector<float> park;
  std::vector<float> min, max, step;  // rounded inward, so that they also hold on drive counts
  std::vector<float> large_move;      // the step, but at most a tenth of the stroke
  double rms_stroke = 0;              // of max - min, over the actuators
  NeighbourLimit neighbour;
  Coupling coupling;
  DisturbanceParameters disturbance;
  WireFormat wire;
  int64_t ramp_ns = 0;

  // This mirror's part of a joined vector.
  template <class Values>
  auto part_of(Values&& joined) const noexcept {
    return std::span(joined).subspan(first, actuators);
  }
  std::optional<Breach> first_breach(std::span<const float> command) const noexcept;
  // Whether a ramp can begin at this shape, which may lie outside the limits.
  bool can_start_from(std::span<const float> shape) const noexcept;
};

// `first` is its place in the joined vector. Throws InputError.
MirrorParameters compile_mirror(const Settings& settings, const std::string& name, size_t first);
// Whether compile_mirror would make `mirror` again, given that the keys of its own section have not changed.
bool can_keep_mirror(const Settings& settings, const MirrorParameters& mirror, size_t first);
// Compiles all the mirrors of the settings, in order.
std::vector<MirrorParameters> compile_mirrors(const Settings& settings);

}  // namespace aortc
