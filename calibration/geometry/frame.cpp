#include "calibration/geometry/frame.hpp"

#include <spdlog/fmt/fmt.h>

#include <cfloat>

#include "base/error.hpp"
#include "calibration/common/image_order.hpp"
#include "calibration/common/take_frames.hpp"
#include "client/sample_stream.hpp"
#include "formats/arrays/array_reader.hpp"

namespace aortc::calibration {
namespace {

// The file holds frames of this size.
Image mean_image(ArrayReader& file, size_t height, size_t width) {
  Image image(static_cast<int>(width), static_cast<int>(height));
  std::vector<double> sums(image.values.size());
  const size_t frames = value_count(file.shape()) / sums.size();
  for (size_t first = 0; first < frames * sums.size(); first += sums.size()) {
    file.read_floats(first, image.values);
    if (const size_t at = first_outside(image.values, -FLT_MAX, FLT_MAX); at < sums.size())
      refuse_non_finite(file.file().string(), image.values[at], file.shape(), first + at);
    std::ranges::transform(sums, image.values, sums.begin(), std::plus{});
  }
  std::ranges::transform(sums, image.values.begin(),
                         [&](double sum) { return static_cast<float>(sum / static_cast<double>(frames)); });
  return image;
}

ArrayShape image_axes(const ArrayShape& shape) { return shape.size() == 2 ? shape : squeezed(shape); }

Image mean_of_any_size(const std::string& name) {
  const auto fits = [](const ArrayShape& shape) {
    const ArrayShape axes = image_axes(shape);
    return (axes.size() == 2 || axes.size() == 3) &&
           std::max(axes[axes.size() - 2], axes.back()) <= kMaxFrameSide;
  };
  ArrayReader file(
      name, {.fits = fits,
             .text = fmt::format("an image or a cube of them, at most {} pixels a side", kMaxFrameSide),
             .is_stack = true});
  const ArrayShape axes = image_axes(file.shape());
  return mean_image(file, axes[axes.size() - 2], axes.back());
}

std::vector<float> dark_for(const Image& frame, const std::string& name) {
  WantedShape wanted = wanted_frames(frame.height, frame.width);
  wanted.text = "a dark of the frame's size: " + wanted.text;
  ArrayReader file(name, wanted);
  return mean_image(file, frame.height, frame.width).values;
}

void subtract_dark(const std::vector<float>& dark, Image& frame) {
  std::ranges::transform(frame.values, dark, frame.values.begin(), std::minus{});
}

}  // namespace

Image frame_from_file(const std::string& file, const std::string& dark_file) {
  Image frame = mean_of_any_size(file);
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
