// Describes the wavefront sensors of a recording in AOT's tables.
#include <spdlog/fmt/fmt.h>

#include <algorithm>

#include "tools/export/aot_system.hpp"

namespace aortc::aot {
namespace {

class SensorDescriber {
 public:
  SensorDescriber(const FrameRange& stretch, size_t index, Document& document, Notes& notes)
      : stretch_(stretch),
        settings_(stretch.settings()),
        sensor_(stretch.layout().sensors[index]),
        document_(document),
        notes_(notes),
        key_("sensors." + sensor_.name),
        prefix_(fmt::format("SENSOR{}_", index)),
        measurements_(sensor_) {}

  void describe() {
    document_.rows["AOT_SOURCES"].push_back({{"UID", sensor_.name}, {"TYPE", "Natural Guide Star"}});
    add_detector();
    row_ = {{"UID", sensor_.name},
            {"SOURCE_UID", row_reference(sensor_.name)},
            {"DETECTOR_UID", row_reference(sensor_.name)},
            {"DIMENSIONS", static_cast<int64_t>(measurements_.dimensions)},
            {"N_VALID_SUBAPERTURES", static_cast<int64_t>(measurements_.subapertures)}};
    if (sensor_.slopes() > 0) add_slopes();
    const std::string type = settings_.text(key_ + ".type");
    if (type == "shack_hartmann") {
      add_shack_hartmann();
    } else {
      add_pyramid(type);
    }
    document_.rows["AOT_WAVEFRONT_SENSORS"].push_back(row_);
  }

 private:
  void add_detector() {
    const FrameFormat& frame = sensor_.frame;
    const std::vector<size_t> shape{frame.height, frame.width};
    const auto table = [&](const char* own) {
      return settings_.image(key_ + own, frame.width, frame.height);
    };
    Row row{{"UID", sensor_.name}};
    if (stretch_.manifest().streams.pixels) {
      // The pixels are exported in the image's order, to match the dark and the mask.
      const Places places =
          sensor_.pixel_order.empty() ? consecutive(0, frame.pixels()) : sensor_.pixel_order;
      row["PIXEL_INTENSITIES"] = document_.add(
          {.name = prefix_ + "PIXELS",
           .shape = {stretch_.frames(), frame.height, frame.width},
           .produce = stretch_.columns("pixels." + sensor_.name, frame.dtype, frame.pixels(), places),
           .dtype = frame.dtype,
           .by_frame = true});
    }
    if (settings_.has(key_ + ".dark"))
      row["DARK"] = document_.add({prefix_ + "DARK", shape, all_at_once(table(".dark"))});
    if (settings_.has(key_ + ".flat"))
      row["FLAT_FIELD"] = document_.add({prefix_ + "FLAT", shape, all_at_once(table(".flat"))});
    if (settings_.has(key_ + ".bad_pixels")) {
      std::vector<uint8_t> bad;
      for (const float value : table(".bad_pixels")) bad.push_back(value != 0 ? 1 : 0);
      row["BAD_PIXEL_MAP"] =
          document_.add({prefix_ + "BAD_PIXELS", shape, all_at_once(bad), DataType::uint8});
    }
    document_.rows["AOT_DETECTORS"].push_back(row);
  }

  void add_slopes() {
    const auto& [dimensions, subapertures, places] = measurements_;
    const std::string unit = sensor_.type == SensorType::shack_hartmann ? "pix" : "";
    if (stretch_.manifest().streams.slopes) {
      row_["MEASUREMENTS"] = document_.add(
          {.name = prefix_ + "SLOPES",
           .shape = {stretch_.frames(), dimensions, subapertures},
           .produce = stretch_.columns("slopes", DataType::float32, stretch_.layout().slopes, places),
           .unit = unit,
           .by_frame = true});
    }
    std::vector<float> reference;
    for (const uint32_t place : places)
      reference.push_back(sensor_.reference[place - sensor_.layout.first_x]);
    row_["REF_MEASUREMENTS"] = document_.add({.name = prefix_ + "REFERENCE",
                                              .shape = {dimensions, subapertures},
                                              .produce = all_at_once(reference),
                                              .unit = unit});
  }

  void add_shack_hartmann() {
    row_["TYPE"] = "Shack-Hartmann";
    Row row{{"UID", sensor_.name}, {"CENTROIDING_ALGORITHM", settings_.text(key_ + ".centroid.method")}};
    if (settings_.has(key_ + ".box_weights") && !sensor_.boxes.empty()) {
      std::vector<float> gains;
      for (int axis = 0; axis < 2; ++axis) {
        for (size_t box = 0; box < sensor_.boxes.size(); ++box)
          gains.push_back(sensor_.box_rules[box].slope_weight);
      }
      row["CENTROID_GAINS"] =
          document_.add({prefix_ + "BOX_WEIGHTS", {2, sensor_.boxes.size()}, all_at_once(gains)});
    }
    document_.rows["AOT_WAVEFRONT_SENSORS_SHACK_HARTMANN"].push_back(row);
    if (settings_.has(key_ + ".subapertures.grid")) {
      add_grid(key_ + ".subapertures");
    } else if (!sensor_.boxes.empty()) {
      notes_.push_back(
          fmt::format("AOT has no box tables, so the places of the boxes of {} are left out.", sensor_.name));
    }
  }

  void add_grid(const std::string& key) {
    const auto grid = settings_.pair(key + ".grid");
    add_mask(key + ".valid", static_cast<size_t>(grid[0]), static_cast<size_t>(grid[1]));
    const auto pitch = settings_.pair(key + ".pitch");
    if (pitch[0] != pitch[1]) {
      notes_.push_back(fmt::format(
          "AOT has one pitch for both axes, so the places of the boxes of {} are left out.", sensor_.name));
      return;
    }
    // AOT's subapertures touch, so each is a cell of the grid, centred on its box.
    const auto origin = settings_.pair(key + ".origin");
    const auto size = settings_.pair(key + ".size");
    row_["SUBAPERTURE_SIZE"] = pitch[0];
    row_["MASK_X_OFFSETS"] = List::of({origin[0] - (pitch[0] - size[0]) / 2});
    row_["MASK_Y_OFFSETS"] = List::of({origin[1] - (pitch[1] - size[1]) / 2});
  }

  void add_pyramid(const std::string& type) {
    const bool is_pyramid = type == "pyramid";
    row_["TYPE"] = "Pyramid";
    document_.rows["AOT_WAVEFRONT_SENSORS_PYRAMID"].push_back(
        {{"UID", sensor_.name}, {"N_SIDES", int64_t{is_pyramid ? 4 : 1}}});
    if (!is_pyramid)
      notes_.push_back(
          fmt::format("AOT has no sensor of type {}, so {} is a pyramid with one side.", type, sensor_.name));
    if (sensor_.slopes() == 0) return;

    const Box whole{0, 0, 0, 0};
    std::vector<double> x_px, y_px;
    for (const Box& pupil : is_pyramid ? sensor_.pupils : std::vector{whole}) {
      x_px.push_back(pupil.x0);
      y_px.push_back(pupil.y0);
    }
    row_["SUBAPERTURE_SIZE"] = 1.0;
    row_["MASK_X_OFFSETS"] = List::of(x_px);
    row_["MASK_Y_OFFSETS"] = List::of(y_px);
    if (is_pyramid) {
      add_mask(key_ + ".pupils.valid", sensor_.pupils[0].width, sensor_.pupils[0].height);
    } else if (type == "intensities") {
      add_mask(key_ + ".valid", sensor_.frame.width, sensor_.frame.height);
    }
  }

  // AOT's mask is square, and holds each subaperture's number or -1.
  void add_mask(const std::string& key, size_t width, size_t height) {
    const size_t side = std::max(width, height);
    std::vector<int32_t> mask(side * side, -1);
    int32_t number = 0;
    for (const size_t at : settings_.cells(key, width, height))
      mask[at / width * side + at % width] = number++;
    row_["SUBAPERTURE_MASK"] =
        document_.add({prefix_ + "MASK", {side, side}, all_at_once(std::move(mask)), DataType::int32});
  }

  const FrameRange& stretch_;
  const Settings& settings_;
  const SensorParameters& sensor_;
  Document& document_;
  Notes& notes_;
  const std::string key_, prefix_;
  const Measurements measurements_;
  Row row_;  // of AOT_WAVEFRONT_SENSORS
};

}  // namespace

Measurements::Measurements(const SensorParameters& sensor)
    : dimensions(sensor.type == SensorType::shack_hartmann || sensor.type == SensorType::pyramid ? 2 : 1),
      subapertures(sensor.slopes() / dimensions) {
  for (size_t axis = 0; axis < dimensions; ++axis) {
    const uint32_t first = axis == 0 ? sensor.layout.first_x : sensor.layout.first_y;
    for (uint32_t at = 0; at < subapertures; ++at) places.push_back(first + at * sensor.layout.stride);
  }
}

void add_sensors(const FrameRange& stretch, Document& document, Notes& notes) {
  for (size_t index = 0; index < stretch.layout().sensors.size(); ++index)
    SensorDescriber(stretch, index, document, notes).describe();
}

}  // namespace aortc::aot
