#include "calibration/common/image_order.hpp"

#include "pipeline/sensor/sensor_parameters.hpp"

namespace aortc::calibration {

Array in_image_order(const Settings& settings, const std::string& sensor, const Array& frame) {
  const SensorParameters parameters = compile_sensor(settings, sensor, 0);
  if (frame.values.size() != parameters.frame.pixels())
    throw std::runtime_error("the size of the frames changed during the measurement");
  std::vector<float> image(frame.values.begin(), frame.values.end());
  for (size_t at = 0; at < parameters.pixel_order.size(); ++at)
    image[at] = frame.values[parameters.pixel_order[at]];
  return Array::from({parameters.frame.height, parameters.frame.width}, std::move(image));
}

}  // namespace aortc::calibration
