#include "pipeline/sensor/box_images.hpp"

#include <spdlog/fmt/fmt.h>

#include <algorithm>

#include "config/settings.hpp"

namespace aortc {
namespace {

// A value for each pixel of each box, given as a whole frame or as one box that stands for all.
class BoxPictures {
 public:
  BoxPictures(const Settings& settings, const std::string& key, const SensorParameters& sensor)
      : frame_width_(sensor.frame.width) {
    const FrameFormat& frame = sensor.frame;
    const Box first = sensor.boxes.front();
    const bool one_size = std::ranges::all_of(
        sensor.boxes, [&](const Box& box) { return box.width == first.width && box.height == first.height; });
    std::vector<ArrayShape> shapes{{frame.height, frame.width}, {frame.pixels()}};
    if (one_size) shapes.insert(shapes.end(), {{first.height, first.width}, {area_of(first)}});
    const std::string boxes = one_size ? fmt::format(" or a box's ({}, {})", first.height, first.width)
                                       : ", since the boxes differ in size";
    const Array array = settings.array(
        key,
        one_of_shapes(shapes, fmt::format("the frame's shape ({}, {}){}", frame.height, frame.width, boxes)));
    shared_ = one_size && array.values.size() == area_of(first);
    values_ = shared_ ? settings.image(key, first.width, first.height)
                      : settings.image(key, frame.width, frame.height);
  }

  std::vector<float> of(const Box& box) const {
    if (shared_) return values_;
    std::vector<float> picture(area_of(box));
    for (size_t y = 0; y < box.height; ++y) {
      std::copy_n(&values_[corner_of(box, frame_width_) + y * frame_width_], box.width,
                  &picture[y * box.width]);
    }
    return picture;
  }

 private:
  uint32_t frame_width_;
  bool shared_ = false;
  std::vector<float> values_;
};

}  // namespace

void add_box_images(const Settings& settings, const std::string& key,
                    std::initializer_list<const char*> planes, SensorParameters& sensor,
                    PrepareImage prepare) {
  // Only boxes that overlap can have more pixels than the largest frame.
  constexpr size_t kMostPixels = kMaxFrameSide * kMaxFrameSide;
  size_t pixels = 0;
  for (const Box& box : sensor.boxes) pixels += area_of(box);
  if (pixels > kMostPixels) {
    settings.fail(key + ".method",
                  fmt::format("found boxes of {} pixels in all, expected at most {} with this method", pixels,
                              kMostPixels));
  }

  std::vector<BoxPictures> pictures;
  for (const char* plane : planes) pictures.emplace_back(settings, key + plane, sensor);
  for (const Box& box : sensor.boxes) {
    sensor.image_starts.push_back(static_cast<uint32_t>(sensor.box_images.size()));
    for (const BoxPictures& plane : pictures) {
      auto picture = plane.of(box);
      if (prepare != nullptr) picture = prepare(picture, box);
      sensor.box_images.insert(sensor.box_images.end(), picture.begin(), picture.end());
    }
  }
  sensor.box_images.resize(sensor.box_images.size() + kSparePixels);
}

}  // namespace aortc
