#include "adapt/sky/aperture.hpp"

#include <Eigen/Core>
#include <cmath>
#include <numbers>

#include "base/quantile.hpp"
#include "pipeline/sensor/sensor_parameters.hpp"

namespace aortc::adapt {
namespace {

constexpr double kLeastWeight = 0.01;  // of the median slope's
constexpr double kCornerShare = 0.95;

// The sum of squares of each column of the control matrix.
Eigen::ArrayXf slope_weights(const Settings& settings, size_t slopes) {
  const auto columns = static_cast<Eigen::Index>(slopes);
  if (!settings.has("reconstructor.matrix")) return Eigen::ArrayXf::Ones(columns);
  const size_t rows = settings.array("reconstructor.matrix").values.size() / slopes;
  const Array matrix = settings.matrix("reconstructor.matrix", rows, slopes, "(modes, slopes)");
  return Eigen::Map<const Eigen::MatrixXf>(matrix.values.data(), columns, static_cast<Eigen::Index>(rows))
      .rowwise()
      .squaredNorm();
}

// The places on the camera, as (x, y), of the subapertures or pupil pixels that the matrix uses.
Eigen::Array2Xd used_places(const SensorParameters& sensor, const Eigen::ArrayXf& weights) {
  const bool has_boxes = sensor.type == SensorType::shack_hartmann;
  const size_t count = has_boxes ? sensor.boxes.size() : sensor.points.size();
  std::vector<double> own(count);
  for (size_t at = 0; at < count; ++at)
    own[at] = weights[static_cast<Eigen::Index>(sensor.layout.first_x + at * sensor.layout.stride)];
  const double least = kLeastWeight * median(own);
  Eigen::Array2Xd places(2, count);
  Eigen::Index used = 0;
  for (size_t at = 0; at < count; ++at) {
    if (own[at] <= least) continue;
    if (has_boxes) {
      places.col(used++) << sensor.boxes[at].x0, sensor.boxes[at].y0;
    } else {
      const uint32_t row = sensor.points[at] / sensor.frame.width;
      places.col(used++) << sensor.points[at] % sensor.frame.width, row;
    }
  }
  return places.leftCols(used);
}

double disc_over_width(const Eigen::Array2Xd& places) {
  if (places.cols() == 0) return 1;
  const Eigen::Array2d low = places.rowwise().minCoeff(), sides = places.rowwise().maxCoeff() - low;
  if (sides.minCoeff() == 0) return 1;
  const Eigen::Array2Xd from_middle = (places.colwise() - low).colwise() / sides * 2 - 1;
  const bool reaches_corners = (from_middle.abs().colwise().minCoeff() > kCornerShare).count() >= 4;
  return reaches_corners ? std::sqrt(4 / std::numbers::pi * sides.minCoeff() / sides.maxCoeff()) : 1;
}

}  // namespace

Aperture aperture_of(const Settings& settings) {
  SensorParameters largest;
  size_t slopes = 0;
  for (const std::string& name : settings.names("sensors")) {
    SensorParameters sensor = compile_sensor(settings, name, slopes);
    slopes += sensor.slopes();
    if (sensor.slopes() > largest.slopes()) largest = std::move(sensor);
  }
  const bool has_lenslets = largest.type == SensorType::shack_hartmann;
  if (slopes == 0 || !(has_lenslets || largest.type == SensorType::pyramid)) return {};
  const Eigen::Array2Xd places = used_places(largest, slope_weights(settings, slopes));
  return {.lenslets = has_lenslets ? static_cast<double>(places.cols()) : 0,
          .disc_over_width = disc_over_width(places)};
}

}  // namespace aortc::adapt
