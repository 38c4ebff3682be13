#include "calibration/response/poke_headroom.hpp"

#include <spdlog/fmt/fmt.h>

#include <cmath>

#include "base/error.hpp"
#include "base/quantile.hpp"
#include "cli/flag_checks.hpp"

namespace aortc::calibration::response {
namespace {

constexpr double kDefaultShareOfStroke = 0.02;
constexpr float kUsableShare = 0.99F;  // so that rounding never brings a limit into play
constexpr float kLeastShare = 0.1F;    // of the amplitude: a smaller poke is not what was asked for

// Whether a poke of this actuator alone gets past `dead`, `slaves` and equal limits.
bool moves_alone(const MirrorParameters& mirror, size_t actuator) {
  if (mirror.min[actuator] == mirror.max[actuator]) return false;
  if (!mirror.coupling.acts()) return true;
  std::vector<float> poke(mirror.actuators);
  poke[actuator] = 1;
  mirror.coupling.apply(poke);
  return poke[actuator] != 0;
}

}  // namespace

void AmplitudeArgument::declare(Command& command) {
  command.option("--amplitude", given,
                 "The largest move of an actuator from rest, in the command's units; 0 to find a linear one");
}

void AmplitudeArgument::check() const {
  if (given != 0) check_range("--amplitude", given, 1e-15, 1e15);
}

float AmplitudeArgument::of(const MirrorParameters& mirror) const {
  if (given > 0) return static_cast<float>(given);
  std::vector<double> strokes;
  for (size_t at = 0; at < mirror.actuators; ++at) {
    if (mirror.max[at] > mirror.min[at]) strokes.push_back(double{mirror.max[at]} - mirror.min[at]);
  }
  return static_cast<float>(kDefaultShareOfStroke * median(strokes));
}

PokeHeadroom::PokeHeadroom(const PokeDriver& driver, const AmplitudeArgument& amplitude)
    : mirrors_(driver.mirrors()),
      rest_(driver.rest()),
      amplitudes_(rest_.size()),
      is_given_(amplitude.given > 0) {
  for (const MirrorParameters& mirror : mirrors_)
    amplitudes_.segment(mirror.first, mirror.actuators).setConstant(amplitude.of(mirror));
}

PokeHeadroom PokeHeadroom::scaled(float factor) const {
  PokeHeadroom copy = *this;
  copy.amplitudes_ *= factor;
  return copy;
}

Shape PokeHeadroom::reach(const MirrorParameters& mirror) const {
  const float amplitude = amplitudes_[mirror.first];
  Shape reach = Shape::Zero(rest_.size());
  float most = 0;
  for (size_t at = 0; at < mirror.actuators; ++at) {
    if (!moves_alone(mirror, at)) continue;
    const float available = headroom(mirror, at);
    most = std::max(most, available);
    if (available >= kLeastShare * amplitude) reach[mirror.first + at] = std::min(available, amplitude);
  }
  if (!reach.isZero(0)) return reach;
  throw InputError(
      "--amplitude", "",
      fmt::format("found {:g}, expected at most the {:.3g} by which mirror {} can move both ways", amplitude,
                  most, mirror.name));
}

Shape PokeHeadroom::coupled(Shape poke) const {
  for (const MirrorParameters& mirror : mirrors_) {
    const auto part = mirror.part_of(std::span(poke.data(), poke.size()));
    mirror.coupling.apply(part);
    for (size_t at = 0; at < part.size(); ++at) {
      if (mirror.min[at] == mirror.max[at]) part[at] = 0;
    }
  }
  return poke;
}

float PokeHeadroom::scale_to_amplitude(const Shape& poke) const {
  const Shape sizes = poke.cwiseAbs().cwiseMax(coupled(poke).cwiseAbs());
  float scale = INFINITY;
  for (Eigen::Index at = 0; at < sizes.size(); ++at) {
    if (sizes[at] > 0 && amplitudes_[at] > 0) scale = std::min(scale, amplitudes_[at] / sizes[at]);
  }
  return scale;
}

float PokeHeadroom::fitting_share(const Shape& poke, const std::string& name) const {
  const Shape move = coupled(poke);
  float share = 1;
  const auto fit = [&](float size, float available, const MirrorParameters& mirror, size_t at,
                       const char* limit) {
    if (share * size <= available) return;
    share = available / size;
    if (share >= kLeastShare) return;
    throw InputError(
        "--amplitude", "",
        fmt::format("found that {} takes {:.3g} of {} at actuator {} of {}, expected at most {:.3g}", name,
                    size, limit, at, mirror.name, available));
  };
  for (const MirrorParameters& mirror : mirrors_) {
    const auto moves_by = mirror.part_of(std::span(move.data(), move.size()));
    const auto rests_at = mirror.part_of(std::span(rest_.data(), rest_.size()));
    for (size_t at = 0; at < mirror.actuators; ++at) {
      fit(std::abs(moves_by[at]), headroom(mirror, at), mirror, at, "the stroke");
      // The daemon refuses a sequence beyond the stroke, even where it would not be played.
      if (const float stroke = mirror.max[at] - mirror.min[at]; stroke > 0)
        fit(std::abs(poke[mirror.first + at]), kUsableShare * stroke, mirror, at, "the stroke");
    }
    for (const auto& [one, other] : mirror.neighbour.pairs) {
      const float available = mirror.neighbour.largest - std::abs(rests_at[one] - rests_at[other]);
      fit(std::abs(moves_by[one] - moves_by[other]), kUsableShare * std::max(available, 0.0F), mirror, one,
          "the neighbour limit");
    }
  }
  return share;
}

float PokeHeadroom::swing_frames(const Shape& poke) const {
  const Shape move = coupled(poke);
  float frames = 0;
  for (const MirrorParameters& mirror : mirrors_) {
    for (size_t at = 0; at < mirror.actuators; ++at)
      frames = std::max(frames, 2 * std::abs(move[mirror.first + at]) / (kUsableShare * mirror.step[at]));
  }
  return frames;
}

float PokeHeadroom::headroom(const MirrorParameters& mirror, size_t actuator) const {
  const float rest = rest_[mirror.first + actuator];
  return kUsableShare * std::max(std::min(mirror.max[actuator] - rest, rest - mirror.min[actuator]), 0.0F);
}

}  // namespace aortc::calibration::response
