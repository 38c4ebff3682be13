#include "simulator/detector.hpp"

#include <algorithm>
#include <cstring>
#include <limits>

namespace aortc::sim {

Detector::Detector(const SensorParameters& sensor, double read_noise_e, uint64_t seed)
    : dtype_(sensor.frame.dtype),
      pixel_order_(sensor.pixel_order),
      dark_(sensor.dark),
      flat_(sensor.flat),
      read_noise_e_(static_cast<float>(read_noise_e)),
      bits_(seed) {}

void Detector::add_noise(std::span<float> electrons) {
  // Above this many photons a Poisson draw is much slower, and a Gaussian of the same variance is close to
  // it.
  constexpr float kManyPhotons = 12;
  for (float& pixel : electrons) {
    if (pixel >= kManyPhotons) {
      pixel += std::sqrt(pixel + read_noise_e_ * read_noise_e_) * normal_(bits_);
      continue;
    }
    const int caught = pixel > 0 ? std::poisson_distribution<int>(pixel)(bits_) : 0;
    pixel = static_cast<float>(caught) + read_noise_e_ * normal_(bits_);
  }
}

void Detector::add_gaussian_noise(std::span<float> values, float rms) {
  for (float& value : values) value += rms * normal_(bits_);
}

void Detector::amplify(std::span<float> electrons) const {
  for (size_t at = 0; at < electrons.size(); ++at) {
    electrons[at] = dark_[at] + (flat_[at] == 0 ? 0 : electrons[at] / flat_[at]);
  }
  if (pixel_order_.empty()) return;
  const std::vector<float> image(electrons.begin(), electrons.end());
  for (size_t at = 0; at < image.size(); ++at) electrons[pixel_order_[at]] = image[at];
}

void Detector::digitise(std::span<const float> counts, std::vector<std::byte>& pixels) const {
  with_value_type(dtype_, [&]<class Pixel>(Pixel pixel) {
    using Limits = std::numeric_limits<Pixel>;
    pixels.resize(counts.size() * sizeof pixel);
    for (size_t at = 0; at < counts.size(); ++at) {
      const double level = Limits::is_integer ? std::rint(counts[at]) : counts[at];
      pixel = static_cast<Pixel>(std::clamp<double>(level, Limits::lowest(), Limits::max()));
      std::memcpy(&pixels[at * sizeof pixel], &pixel, sizeof pixel);
    }
  });
}

}  // namespace aortc::sim
