#include "simulator/telescope.hpp"

#include <numbers>

#include "pipeline/mirror/actuator_map.hpp"

namespace aortc::sim {
namespace {

// The named channels are left out of the flat, so that they bend the surface.
Mirror mirror_for(const Settings& settings, const MirrorParameters& mirror, const Pupil& pupil) {
  const std::string key = "mirrors." + mirror.name;
  const ActuatorMap map(settings, key);
  std::vector<float> flat_um = map.shape(key + ".offset");
  mirror.coupling.apply_slaving(flat_um);
  return {pupil, std::move(flat_um),
          map.given() ? ActuatorGrid{map.width(), map.height(), map.pixels()}
                      : ActuatorGrid::round(mirror.actuators)};
}

// Nothing can be scaled from 0, so a night that starts dark or calm is built for one photon or one arcsecond.
// At a wind of 1 m/s, the atmosphere's time is the distance that the air has moved.
Conditions scalable(Conditions conditions) {
  if (conditions.photons == 0) conditions.photons = 1;
  if (conditions.weather.seeing_arcsec == 0) conditions.weather.seeing_arcsec = 1;
  conditions.weather.wind_m_s = 1;
  return conditions;
}

}  // namespace

Instrument::Instrument(const Settings& settings, const Parameters& parameters, const Conditions& conditions)
    : pupil(pupil_for(settings, parameters.sensors[0], conditions.diameter_m)), tip_tilt(pupil, 2) {
  for (const MirrorParameters& mirror : parameters.mirrors)
    mirrors.push_back(mirror_for(settings, mirror, pupil));
  for (size_t sensor = 0; sensor < parameters.sensors.size(); ++sensor) {
    cameras.emplace_back(settings, parameters, sensor, pupil, conditions);
  }
}

std::vector<float> Instrument::flat_um() const {
  std::vector<float> joined;
  for (const Mirror& mirror : mirrors)
    joined.insert(joined.end(), mirror.flat_um().begin(), mirror.flat_um().end());
  return joined;
}

void Instrument::reflect(std::span<const float> command_um, Wavefront& wavefront) const {
  for (const Mirror& mirror : mirrors) {
    mirror.add_shape(command_um.first(mirror.actuators()), wavefront);
    command_um = command_um.subspan(mirror.actuators());
  }
}

Telescope::Telescope(const Settings& settings, const Parameters& parameters, const Conditions& conditions)
    : night_(conditions),
      built_for_(scalable(conditions)),
      instrument_(settings, parameters, built_for_),
      atmosphere_(instrument_.pupil, built_for_.weather, conditions.seed) {}

std::vector<float> Telescope::lagged(std::span<const float> command_um, double delay_frames) {
  const auto whole = static_cast<size_t>(delay_frames);
  const auto fraction = static_cast<float>(delay_frames - static_cast<double>(whole));
  commands_um_.emplace_front(command_um.begin(), command_um.end());
  commands_um_.resize(static_cast<size_t>(night_.delay_frames.largest()) + 1, commands_um_.back());
  std::vector<float> shape_um = commands_um_[whole - 1];
  for (size_t at = 0; at < shape_um.size(); ++at)
    shape_um[at] += fraction * (commands_um_[whole][at] - shape_um[at]);
  return shape_um;
}

const Exposure& Telescope::expose(double time_s, std::span<const float> command_um,
                                  const Pointing& pointing) {
  atmosphere_.sample(night_.wind_m_s.integral(time_s), wavefront_);
  // The phase's variance goes as the seeing to the power 5/3.
  const auto strength = static_cast<float>(
      std::pow(night_.seeing_arcsec.at(time_s) / built_for_.weather.seeing_arcsec, 5.0 / 6));
  for (float& path_um : wavefront_) path_um *= strength;
  const double swing = std::sin(2 * std::numbers::pi * night_.vibration_hz.integral(time_s));
  instrument_.tip_tilt.add_shape(Pointing{static_cast<float>(night_.vibration_um.at(time_s) * swing), 0},
                                 wavefront_);
  if (light_ != Light::star) std::ranges::fill(wavefront_, 0.0F);
  exposure_.open = quality_of(wavefront_, instrument_.pupil, built_for_.wavelength_um);

  instrument_.tip_tilt.add_shape(pointing, wavefront_);
  for (Mirror& mirror : instrument_.mirrors) mirror.shift_to(night_.shift_pitches.at(time_s));
  instrument_.reflect(lagged(command_um, night_.delay_frames.at(time_s)), wavefront_);
  exposure_.corrected = quality_of(wavefront_, instrument_.pupil, built_for_.wavelength_um);
  exposure_.frames.clear();
  const double brightness = light_ == Light::off ? 0 : night_.photons.at(time_s) / built_for_.photons;
  for (Camera& camera : instrument_.cameras)
    exposure_.frames.push_back(camera.expose(wavefront_, brightness));
  return exposure_;
}

}  // namespace aortc::sim
