#include "pipeline/sensor/centroid_parameters.hpp"

#include <spdlog/fmt/fmt.h>

#include <algorithm>
#include <numeric>

#include "config/settings.hpp"
#include "config/validate.hpp"

namespace aortc {
namespace {

// In the order of CentroidMethod.
constexpr std::string_view kMethodNames[] = {"cog", "weighted_cog", "brightest", "correlation",
                                             "matched_filter"};

constexpr std::pair<const char*, std::string_view> kKeysOfMethods[] = {
    {".weights", "weighted_cog"}, {".pixels", "brightest"},        {".image", "correlation"},
    {".search", "correlation"},   {".filter_x", "matched_filter"}, {".filter_y", "matched_filter"}};

size_t area_of(const Box& box) { return size_t{box.width} * box.height; }

CentroidMethod checked_method(const Settings& settings, const std::string& key) {
  const std::string method = settings.text(key + ".method");
  for (const auto& [own, owner] : kKeysOfMethods) {
    if (owner != method) settings.refuse_if_given(key + own, fmt::format("{}.method: {}", key, owner));
  }
  return static_cast<CentroidMethod>(std::ranges::find(kMethodNames, method) - std::begin(kMethodNames));
}

// A value for each pixel of each box, given as a whole frame or as one box that stands for all.
class BoxPictures {
 public:
  BoxPictures(const Settings& settings, const std::string& key, const SensorParameters& sensor)
      : frame_width_(sensor.frame.width) {
    const Array array = settings.array(key);
    const FrameFormat& frame = sensor.frame;
    const Box first = sensor.boxes.front();
    const bool one_size = std::ranges::all_of(
        sensor.boxes, [&](const Box& box) { return box.width == first.width && box.height == first.height; });
    const size_t count = array.values.size();
    shared_ = one_size && count == area_of(first);
    if (!shared_ && count != frame.pixels() && count != 1) {
      const std::string boxes = one_size ? fmt::format(" or a box's ({}, {})", first.height, first.width)
                                         : ", since the boxes differ in size";
      settings.fail(key, fmt::format("found {}, expected the frame's shape ({}, {}){}", describe(array),
                                     frame.height, frame.width, boxes));
    }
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

// Neither the mean nor the scale moves the correlation's peak, and float32 does better without them.
std::vector<float> tiled_contrast(const std::vector<float>& picture, const Box& box) {
  const double mean =
      std::accumulate(picture.begin(), picture.end(), 0.0) / static_cast<double>(picture.size());
  const auto [least, most] = std::ranges::minmax(picture);
  const double scale = least == most ? 0 : 1 / std::max(most - mean, mean - least);
  std::vector<float> tiled;
  tiled.reserve(4 * picture.size());
  for (int y = 0; y < 2 * box.height; ++y) {
    for (int x = 0; x < 2 * box.width; ++x) {
      tiled.push_back(
          static_cast<float>((picture[y % box.height * box.width + x % box.width] - mean) * scale));
    }
  }
  return tiled;
}

void add_box_images(const Settings& settings, const std::string& key,
                    std::initializer_list<const char*> planes, SensorParameters& sensor) {
  // Only boxes that overlap can exceed it.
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
      if (sensor.method == CentroidMethod::correlation) picture = tiled_contrast(picture, box);
      sensor.box_images.insert(sensor.box_images.end(), picture.begin(), picture.end());
    }
  }
  sensor.box_images.resize(sensor.box_images.size() + kSparePixels);
}

int32_t checked_brightest(const Settings& settings, const std::string& key, std::span<const Box> boxes) {
  const auto pixels = static_cast<size_t>(settings.integer(key));
  const size_t smallest = area_of(std::ranges::min(boxes, {}, area_of));
  if (pixels >= smallest) {
    settings.fail(key, fmt::format("found {}, expected fewer than the {} pixels of the smallest box", pixels,
                                   smallest));
  }
  return static_cast<int32_t>(pixels);
}

int32_t checked_search(const Settings& settings, const std::string& key, std::span<const Box> boxes) {
  const auto search_px = static_cast<int32_t>(settings.integer(key));
  for (const Box& box : boxes) {
    if (2 * search_px >= std::min(box.width, box.height)) {
      settings.fail(key, fmt::format("found {}, expected less than half the side of a {} x {} box", search_px,
                                     box.width, box.height));
    }
  }
  return search_px;
}

void add_correlation(const Settings& settings, const std::string& key, SensorParameters& sensor) {
  sensor.rule.search_px = checked_search(settings, key + ".search", sensor.boxes);
  add_box_images(settings, key, {".image"}, sensor);
  if (std::ranges::all_of(sensor.box_images, [](float value) { return value == 0; })) {
    settings.fail(key + ".image", "found every box uniform, expected an image with contrast");
  }
}

// One for each box in use, from that many values or from an image of the whole grid.
std::vector<float> box_values(const Settings& settings, const std::string& key, const std::string& boxes_key,
                              size_t boxes) {
  const Array given = settings.array(key);
  if (!settings.has(boxes_key + ".grid") || std::ranges::max(given.shape) == given.values.size())
    return settings.vector(key, boxes, "box");
  const auto grid = settings.pair(boxes_key + ".grid");
  const auto over_grid = [&](const std::string& name) {
    return settings.image(name, static_cast<size_t>(grid[0]), static_cast<size_t>(grid[1]));
  };
  const auto image = over_grid(key);
  const auto valid = over_grid(boxes_key + ".valid");
  std::vector<float> values;
  for (size_t cell = 0; cell < image.size(); ++cell) {
    if (valid[cell] != 0) values.push_back(image[cell]);
  }
  return values;
}

}  // namespace

void add_centroid_parameters(const Settings& settings, const std::string& key, SensorParameters& sensor) {
  const std::string centroid = key + ".centroid";
  sensor.method = checked_method(settings, centroid);
  sensor.rule.peak_fraction = static_cast<float>(settings.number(centroid + ".peak_fraction"));
  sensor.rule.subtracted_share = settings.text(centroid + ".threshold_mode") == "subtract" ? 1 : 0;
  const auto thresholds =
      box_values(settings, centroid + ".threshold", key + ".subapertures", sensor.boxes.size());
  const auto weights = box_values(settings, key + ".box_weights", key + ".subapertures", sensor.boxes.size());
  for (size_t box = 0; box < sensor.boxes.size(); ++box)
    sensor.box_rules.push_back({thresholds[box], weights[box]});
  if (sensor.boxes.empty()) return;

  switch (sensor.method) {
    case CentroidMethod::cog:
      return;
    case CentroidMethod::weighted_cog:
      return add_box_images(settings, centroid, {".weights"}, sensor);
    case CentroidMethod::brightest:
      sensor.rule.brightest_pixels = checked_brightest(settings, centroid + ".pixels", sensor.boxes);
      return;
    case CentroidMethod::correlation:
      return add_correlation(settings, centroid, sensor);
    case CentroidMethod::matched_filter:
      return add_box_images(settings, centroid, {".filter_x", ".filter_y"}, sensor);
  }
}

}  // namespace aortc
