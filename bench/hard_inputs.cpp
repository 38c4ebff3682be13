#include "bench/hard_inputs.hpp"

#include <cfloat>
#include <cstring>
#include <numeric>
#include <random>

namespace aortc::bench {
namespace {

constexpr std::string_view kInputNames[kInputKinds] = {"usual",    "dark",     "saturated",  "noisy",
                                                       "half_lit", "denormal", "non_finite", "clipping"};
constexpr size_t kShuffledRounds = 31;

// Draws an image in the camera's units, in the order of the sensor's tables.
class InputGenerator {
 public:
  explicit InputGenerator(const SensorParameters& sensor)
      : sensor_(sensor), image_(sensor.frame.pixels()), peak_(bright_counts(sensor)) {}

  const std::vector<double>& paint(Input input) {
    std::copy_n(sensor_.dark.begin(), image_.size(), image_.begin());
    if (input == Input::usual || input == Input::non_finite) add_light(1);
    if (input == Input::half_lit) add_light(0.5);
    if (input == Input::clipping) add_tilted_light();
    constexpr double kNotFinite[] = {NAN, INFINITY, -INFINITY};
    for (double& pixel : image_) {
      if (input == Input::saturated) pixel = std::max<double>(pixel + peak_, UINT16_MAX);
      if (input == Input::noisy) pixel += between(-peak_ / 2, peak_);
      if (input == Input::denormal) pixel = between(FLT_TRUE_MIN, FLT_MIN / 2);
      if (input == Input::non_finite && random_() % 3 == 0) pixel = kNotFinite[random_() % 3];
    }
    return image_;
  }

 private:
  double between(double low, double high) { return std::uniform_real_distribution(low, high)(random_); }

  void add_spot(const Box& box, double x_px, double y_px) {
    for (int y = 0; y < box.height; ++y) {
      for (int x = 0; x < box.width; ++x) {
        const double distance_px =
            std::hypot(from_middle(x, box.width) - x_px, from_middle(y, box.height) - y_px);
        image_[corner_of(box, sensor_.frame.width) + y * sensor_.frame.width + x] +=
            peak_ * std::exp(-distance_px * distance_px);
      }
    }
  }

  // Lights this share of the subapertures, or of the pixels if the sensor has no subapertures.
  void add_light(double share) {
    for (const Box& box : sensor_.boxes) {
      const double x_px = between(-1, 1), y_px = between(-1, 1);
      if (between(0, 1) < share) add_spot(box, x_px, y_px);
    }
    if (!sensor_.boxes.empty()) return;
    for (double& pixel : image_) pixel += between(0, 1) < share ? between(peak_ / 4, peak_) : 0;
  }

  // Every spot is far up and to the right, or all of a pyramid's light is in its last pupil.
  void add_tilted_light() {
    for (const Box& box : sensor_.boxes)
      add_spot(box, std::min(1.5, (box.width - 1) / 2.0), std::min(1.5, (box.height - 1) / 2.0));
    const uint32_t corner =
        sensor_.pupils.empty() ? 0 : corner_of(sensor_.pupils.back(), sensor_.frame.width);
    for (const uint32_t point : sensor_.points) image_[corner + point] += peak_;
  }

  const SensorParameters& sensor_;
  std::vector<double> image_;
  const double peak_;
  std::mt19937 random_;
};

bool sends_floats(const SensorParameters& sensor) {
  return sensor.frame.dtype == DataType::float32 || sensor.frame.dtype == DataType::float64;
}

}  // namespace

double bright_counts(const SensorParameters& sensor) {
  double counts = std::max(200.0, 4.0 * sensor.rule.min_flux);
  for (const BoxRule& rule : sensor.box_rules) counts = std::max(counts, 4.0 * rule.threshold);
  return counts;
}

std::vector<std::byte> as_sent(const SensorParameters& sensor, std::span<const double> image) {
  std::vector<std::byte> frame(sensor.frame.bytes());
  with_value_type(sensor.frame.dtype, [&]<class Raw>(Raw) {
    for (size_t at = 0; at < image.size(); ++at) {
      double value = image[at];
      if constexpr (std::is_integral_v<Raw>) {
        value = std::clamp<double>(std::isnan(value) ? 0 : value, std::numeric_limits<Raw>::lowest(),
                                   std::numeric_limits<Raw>::max());
      }
      const auto raw = static_cast<Raw>(value);
      std::memcpy(&frame[(sensor.pixel_order.empty() ? at : sensor.pixel_order[at]) * sizeof raw], &raw,
                  sizeof raw);
    }
  });
  return frame;
}

std::string_view name_of(Input input) { return kInputNames[static_cast<size_t>(input)]; }

HardInputs::HardInputs(const Parameters& parameters) {
  for (size_t at = 0; at < kInputKinds; ++at) {
    const auto input = static_cast<Input>(at);
    const bool needs_floats = input == Input::denormal || input == Input::non_finite;
    if (!needs_floats || std::ranges::any_of(parameters.sensors, sends_floats)) kinds_.push_back(input);
  }
  std::vector<size_t> round(kinds_.size());
  std::iota(round.begin(), round.end(), 0);
  for (std::mt19937 random; order_.size() < kShuffledRounds * round.size();) {
    std::ranges::shuffle(round, random);
    order_.insert(order_.end(), round.begin(), round.end());
  }
  for (const SensorParameters& sensor : parameters.sensors) {
    const FrameFormat& format = sensor.frame;
    Camera& camera =
        cameras_.emplace_back(Camera{whole_array_header(format.dtype, format.width, format.height)});
    InputGenerator painter(sensor);
    for (const Input input : kinds_) camera.frames.push_back(as_sent(sensor, painter.paint(input)));
  }
}

FrameSequence HardInputs::reel_for(size_t sensor) const {
  FrameSequence reel{cameras_.at(sensor).header};
  for (const size_t turn : order_) reel.frames.emplace_back(cameras_[sensor].frames[turn]);
  return reel;
}

}  // namespace aortc::bench
