#include "tools/sim/telescope.hpp"

namespace aortc::sim {

Telescope::Telescope(const Parameters& parameters, const Conditions& conditions)
    : wavelength_um_(conditions.wavelength_um),
      pupil_(pupil_behind(parameters.sensors[0].boxes, conditions.diameter_m)),
      atmosphere_(pupil_, conditions.weather, conditions.seed),
      sensor_(pupil_, parameters.sensors[0], parameters.reference, conditions.photons),
      detector_(parameters.sensors[0], conditions.read_noise_e, ~conditions.seed) {
  for (const MirrorParameters& mirror : parameters.mirrors) {
    mirrors_.emplace_back(pupil_, mirror.offset);
  }
}

void Telescope::reflect(std::span<const float> command_um) {
  for (const Mirror& mirror : mirrors_) {
    mirror.add_shape(command_um.first(mirror.actuators()), wavefront_);
    command_um = command_um.subspan(mirror.actuators());
  }
}

const Exposure& Telescope::expose(double time_s, std::span<const float> command_um) {
  atmosphere_.sample(time_s, wavefront_);
  exposure_.open = quality_of(wavefront_, pupil_, wavelength_um_);
  reflect(command_um);
  exposure_.corrected = quality_of(wavefront_, pupil_, wavelength_um_);
  sensor_.illuminate(wavefront_, image_);
  detector_.add_noise(image_);
  detector_.amplify(image_);
  detector_.digitise(image_, exposure_.pixels);
  return exposure_;
}

std::span<const float> Telescope::expose_source(std::span<const float> command_um) {
  wavefront_.assign(pupil_.nodes(), 0);
  reflect(command_um);
  sensor_.illuminate(wavefront_, image_);
  detector_.amplify(image_);
  return image_;
}

}  // namespace aortc::sim
