#include "gpu/plan/bands.hpp"

#include <algorithm>
#include <numeric>

#include "gpu/plan/box_groups.hpp"
#include "gpu/plan/table_layout.hpp"
#include "gpu/plan/vector_sizes.hpp"
#include "pipeline/sensor/arrival_order.hpp"

namespace aortc {
namespace {

// Any row of a scrambled image may need the camera's last.
bool can_be_sliced(const SensorParameters& sensor) {
  return !sensor.boxes.empty() && sensor.pixel_order.empty();
}

size_t band_count(const Parameters& parameters, size_t band_bytes) {
  size_t bytes = 0;
  for (const SensorParameters& sensor : parameters.sensors)
    bytes += can_be_sliced(sensor) ? sensor.slopes() * parameters.control.rows() * sizeof(float) : 0;
  return std::clamp<size_t>(bytes / band_bytes, 1, kMostBands);
}

// The share of the boxes in the bands up to this one. Nothing is multiplied while the first band is fetched,
// and nothing is fetched while the last is multiplied, so those two are small.
double share_through(size_t band, size_t bands) {
  constexpr double kFirstShare = 0.55, kLastShare = 0.3;
  if (band + 1 == bands) return 1;
  return (kFirstShare + static_cast<double>(band)) /
         (kFirstShare + static_cast<double>(bands - 2) + kLastShare);
}

uint32_t words_through(const FrameFormat& frame, uint32_t rows) {
  return static_cast<uint32_t>((rows * frame.row_bytes() + kWordBytes - 1) / kWordBytes);
}

std::vector<uint32_t> slots_of(const SensorParameters& sensor, std::vector<uint32_t> boxes, bool grouped) {
  return grouped ? grouped_by_size(std::move(boxes), sensor.boxes, lanes_per_box_log2(sensor.boxes)) : boxes;
}

}  // namespace

Bands::Bands(const Parameters& parameters, size_t band_bytes, bool group_boxes)
    : bands_(band_count(parameters, band_bytes), Band{std::vector<BandPart>(parameters.sensors.size())}),
      slope_places_(parameters.slopes()) {
  bands_[0].columns.resize(feedback_count(parameters));
  std::iota(bands_[0].columns.begin(), bands_[0].columns.end(), parameters.slopes());
  for (size_t at = 0; at < parameters.sensors.size(); ++at) {
    const SensorParameters& sensor = parameters.sensors[at];
    can_be_sliced(sensor) ? add_sliced(sensor, at, group_boxes) : add_whole(sensor, at, group_boxes);
  }
  bands_.erase(
      std::remove_if(bands_.begin(), bands_.end() - 1, [](const Band& band) { return band.columns.empty(); }),
      bands_.end() - 1);
  uint32_t place = 0;
  for (Band& band : bands_) {
    band.first_column = place = static_cast<uint32_t>(whole_words(place));
    for (const uint32_t column : band.columns) {
      if (column < slope_places_.size()) slope_places_[column] = place;
      ++place;
    }
  }
}

void Bands::add_sliced(const SensorParameters& sensor, size_t number, bool group_boxes) {
  const auto boxes = boxes_in_arrival_order(sensor);
  const auto slopes = slopes_in_arrival_order(sensor);
  const auto rows_of = [&](uint32_t box) { return rows_needed(sensor.boxes[box]); };
  uint32_t rows = std::ranges::min(sensor.boxes, {}, &Box::y0).y0;
  auto first = boxes.begin();
  for (size_t at = 0; at < bands_.size(); ++at) {
    const auto wanted =
        static_cast<size_t>(share_through(at, bands_.size()) * static_cast<double>(boxes.size()));
    BandPart& part = bands_[at].parts[number];
    part.rows = rows_of(boxes[std::max<size_t>(wanted, 1) - 1]);
    if (part.rows == rows) continue;
    // A word that holds the end of one band and the start of the next is fetched by both.
    part.first_word =
        static_cast<uint32_t>(std::exchange(rows, part.rows) * sensor.frame.row_bytes() / kWordBytes);
    part.end_word = words_through(sensor.frame, rows);
    const auto end = std::ranges::upper_bound(boxes, rows, {}, rows_of);
    part.slots = slots_of(sensor, {first, end}, group_boxes);
    std::copy(slopes.begin() + 2 * (first - boxes.begin()), slopes.begin() + 2 * (end - boxes.begin()),
              std::back_inserter(bands_[at].columns));
    first = end;
  }
}

void Bands::add_whole(const SensorParameters& sensor, size_t number, bool group_boxes) {
  Band& band = bands_.back();
  band.parts[number] = {.rows = sensor.frame.height,
                        .end_word = words_through(sensor.frame, sensor.frame.height),
                        .slots = slots_of(sensor, boxes_in_arrival_order(sensor), group_boxes),
                        .points = static_cast<uint32_t>(sensor.points.size())};
  std::vector<uint32_t> slopes = slopes_in_arrival_order(sensor);
  // The kernel for points writes their slopes in the sensor's own order.
  if (!sensor.points.empty()) std::ranges::sort(slopes);
  std::ranges::copy(slopes, std::back_inserter(band.columns));
}

uint32_t Bands::ready(std::span<const uint32_t> rows) const noexcept {
  uint32_t count = 0;
  while (count + 1 < bands_.size() &&
         std::ranges::equal(rows, bands_[count].parts, std::greater_equal(), {}, &BandPart::rows))
    ++count;
  return count;
}

}  // namespace aortc
