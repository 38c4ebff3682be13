#include "calibration/geometry/frame.hpp"

#include <spdlog/fmt/fmt.h>

#include "base/error.hpp"
#include "calibration/common/image_order.hpp"
#include "calibration/common/take_frames.hpp"
#include "client/sample_stream.hpp"

namespace aortc::calibration {
namespace {

Image mean_image(const std::string& file) {
  const std::vector<size_t> shape = FitsReader(file).shape();
  const size_t axes = shape.size();
  if (axes < 2 || axes > 3 || std::max(shape[axes - 2], shape[axes - 1]) > kMaxFrameSide) {
    throw InputError(
        file, "",
        fmt::format("found shape {}, expected an image or a cube of them, at most {} pixels a side",
                    shape_text(shape), kMaxFrameSide));
  }
  const Array cube = read_fits(file);
  Image image(static_cast<int>(shape[axes - 1]), static_cast<int>(shape[axes - 2]));
  std::vector<double> sums(image.values.size());
  for (size_t at = 0; at < cube.values.size(); ++at) sums[at % sums.size()] += cube.values[at];
  const double planes = axes == 3 ? static_cast<double>(shape[0]) : 1;
  std::ranges::transform(sums, image.values.begin(),
                         [&](double sum) { return static_cast<float>(sum / planes); });
  return image;
}

std::vector<float> dark_for(const Image& frame, const std::string& file) {
  Image dark = mean_image(file);
  if (dark.width != frame.width || dark.height != frame.height) {
    throw InputError(file, "",
                     fmt::format("found a dark of {} x {} pixels, expected the frame's {} x {}", dark.width,
                                 dark.height, frame.width, frame.height));
  }
  return std::move(dark.values);
}

void subtract_dark(const std::vector<float>& dark, Image& frame) {
  std::ranges::transform(frame.values, dark, frame.values.begin(), std::minus{});
}

}  // namespace

Image frame_from_file(const std::string& file, const std::string& dark_file) {
  Image frame = mean_image(file);
  if (!dark_file.empty()) subtract_dark(dark_for(frame, dark_file), frame);
  return frame;
}

Image frame_from_camera(const LiveLoop& loop, const std::string& sensor, int64_t frames,
                        const std::string& dark_file) {
  const Settings& settings = loop.settings();
  const std::string key = "sensors." + sensor;
  Image frame(static_cast<int>(settings.integer(key + ".frame.width")),
              static_cast<int>(settings.integer(key + ".frame.height")));
  const std::vector<float> dark = dark_file.empty() ? settings.image(key + ".dark", frame.width, frame.height)
                                                    : dark_for(frame, dark_file);
  const Array sent = average_frames(loop, "pixels." + sensor, frames).mean;
  if (sent.values.size() != frame.values.size())
    throw std::runtime_error("the size of the sensor's frame changed during the measurement");
  copy_values(in_image_order(settings, sensor, sent).values, frame.values.data());
  subtract_dark(dark, frame);
  return frame;
}

}  // namespace aortc::calibration
