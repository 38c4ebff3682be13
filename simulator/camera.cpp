#include "simulator/camera.hpp"

#include <spdlog/fmt/fmt.h>

#include "simulator/modes.hpp"
#include "simulator/pyramid.hpp"
#include "simulator/shack_hartmann.hpp"

namespace aortc::sim {
namespace {

constexpr uint16_t kLensletsBehindVector = 10;
constexpr double kVectorNoiseUm = 0.2;  // for one photon

// The optics of a `vector` sensor, whose values are modal coefficients rather than pixels.
class ModeMeter final : public Optics {
 public:
  ModeMeter(const Pupil& pupil, size_t values) : modes_(pupil, values) {}
  void illuminate(const Wavefront& wavefront, std::vector<float>& values) const override {
    values = modes_.coefficients_um(wavefront);
  }

 private:
  Modes modes_;
};

// An `intensities` sensor configures no pupils, so each is put in a quarter of the frame, a pixel from its
// edges.
PyramidLayout pyramid_layout(const Settings& settings, const SensorParameters& sensor) {
  PyramidLayout layout{sensor.frame};
  if (sensor.type == SensorType::pyramid) {
    copy_values(sensor.pupils, layout.images.data());
    return layout;
  }
  const auto narrow = [](size_t value) { return static_cast<uint16_t>(value); };
  const auto [width, height, dtype] = sensor.frame;
  if (std::min(width, height) < 6) {
    settings.fail(
        "sensors." + sensor.name + ".frame",
        fmt::format("found {} x {} pixels, expected at least 6 x 6 to put four pupils in", width, height));
  }
  const uint16_t size = narrow(std::min(width, height) / 2 - 2);
  for (size_t at = 0; at < 4; ++at) {
    layout.images[at] = {narrow(at % 2 * (width / 2) + 1), narrow(at / 2 * (height / 2) + 1), size, size};
  }
  return layout;
}

std::unique_ptr<Optics> optics_for(const Settings& settings, const Parameters& parameters,
                                   const SensorParameters& sensor, const Pupil& pupil,
                                   const Conditions& conditions) {
  if (sensor.type == SensorType::shack_hartmann) {
    return std::make_unique<ShackHartmann>(pupil, sensor, parameters.reference, conditions.photons);
  }
  if (sensor.type != SensorType::vector) {
    return make_pyramid(pupil, pyramid_layout(settings, sensor),
                        {conditions.wavelength_um, conditions.modulation, conditions.photons});
  }
  if (sensor.frame.pixels() > Modes::most(pupil)) {
    settings.fail("sensors." + sensor.name + ".frame",
                  fmt::format("found {} values, expected at most {} to simulate", sensor.frame.pixels(),
                              Modes::most(pupil)));
  }
  return std::make_unique<ModeMeter>(pupil, sensor.frame.pixels());
}

}  // namespace

Pupil pupil_for(const Settings& settings, const SensorParameters& first, double diameter_m) {
  if (first.type == SensorType::shack_hartmann) return pupil_behind(first.boxes, diameter_m);
  return round_pupil(first.type == SensorType::vector ? kLensletsBehindVector
                                                      : pyramid_layout(settings, first).images[0].width,
                     diameter_m);
}

Camera::Camera(const Settings& settings, const Parameters& parameters, size_t sensor, const Pupil& pupil,
               const Conditions& conditions)
    : optics_(optics_for(settings, parameters, parameters.sensors[sensor], pupil, conditions)),
      detector_(parameters.sensors[sensor], conditions.read_noise_e, ~conditions.seed - sensor),
      periods_per_frame_(
          parameters.syncs[sensor].kind == SyncParameters::Kind::async ? conditions.async_frames : 1) {
  if (parameters.sensors[sensor].type == SensorType::vector) vector_photons_ = conditions.photons;
}

std::span<const std::byte> Camera::expose(const Wavefront& wavefront, double brightness) {
  if (periods_ == 0) mean_wavefront_.assign(wavefront.size(), 0);
  const float weight = 1 / static_cast<float>(periods_per_frame_);
  for (size_t node = 0; node < wavefront.size(); ++node) mean_wavefront_[node] += weight * wavefront[node];
  periods_ = (periods_ + 1) % periods_per_frame_;
  if (periods_ > 0) return {};

  optics_->illuminate(mean_wavefront_, image_);
  if (vector_photons_) {
    const double photons = std::max(*vector_photons_ * brightness, 1.0);
    detector_.add_gaussian_noise(image_, static_cast<float>(kVectorNoiseUm / std::sqrt(photons)));
  } else {
    for (float& photons : image_) photons *= static_cast<float>(brightness);
    detector_.add_noise(image_);
  }
  detector_.amplify(image_);
  detector_.digitise(image_, pixels_);
  return pixels_;
}

std::span<const float> Camera::mean_counts(const Wavefront& wavefront) {
  optics_->illuminate(wavefront, image_);
  detector_.amplify(image_);
  return image_;
}

}  // namespace aortc::sim
