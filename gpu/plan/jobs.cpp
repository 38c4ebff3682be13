#include "gpu/plan/jobs.hpp"

#include "gpu/plan/box_groups.hpp"
#include "pipeline/sensor/arrival_order.hpp"
#include "pipeline/sensor/centroider.hpp"

namespace aortc::resident {
namespace {

constexpr uint32_t kLineWords = 8;  // a warp's loads begin on a line of 128 bytes

// Widens a band to hold one more box.
Job with_box(Job band, const Box& box, const FrameFormat& frame) {
  const size_t pixel_bytes = value_bytes(frame.dtype);
  const uint32_t right = box.x0 + box.width;
  const size_t first_byte = corner_of(box, frame.width) * pixel_bytes;
  const size_t end_byte = (size_t{rows_needed(box) - 1} * frame.width + right) * pixel_bytes;
  band.first_word = std::min<uint32_t>(band.first_word, first_byte / kWordBytes / kLineWords * kLineWords);
  band.end_word = std::max<uint32_t>(band.end_word, (end_byte + kWordBytes - 1) / kWordBytes);
  band.left = std::min<uint32_t>(band.left, box.x0);
  band.right = std::max(band.right, right);
  ++band.end;
  return band;
}

}  // namespace

bool has_costly_centroider(const SensorParameters& sensor) {
  return !sensor.boxes.empty() && centroiders()[static_cast<size_t>(sensor.method)]->costly;
}

uint32_t image_floats(const SensorParameters& sensor, uint32_t box) {
  const auto& starts = sensor.image_starts;
  if (starts.empty() || box == kNoBox) return 0;
  return static_cast<uint32_t>(
      (box + 1 < starts.size() ? starts[box + 1] : sensor.box_images.size() - kSparePixels) - starts[box]);
}

void JobList::add_values(Job::Kind kind, size_t count) {
  add_shares({.kind = kind}, &Job::first, &Job::end, count, 4 * kBlockThreads, 0);
}

std::vector<uint32_t> JobList::add_sensor(const SensorParameters& sensor, size_t number,
                                          uint32_t progress_columns) {
  if (sensor.slopes() == 0) return {};  // it has no boxes, and so no flux either
  const size_t first_job = size();
  const Job common{.sensor = static_cast<uint8_t>(number), .progress = 1};
  if (sensor.type != SensorType::shack_hartmann) {
    add_points(sensor, common);
  } else if (!sensor.pixel_order.empty() || !add_bands(sensor, common)) {
    // Any row of a scrambled image may need the camera's last.
    add_whole_image(sensor, common);
  }
  const size_t columns_each = sensor.slopes() / (sensor.boxes.size() + sensor.points.size());
  for (Job& job : std::span(jobs_).subspan(first_job)) {
    if (job.kind == Job::Kind::band || job.kind == Job::Kind::signals)
      job.progress += columns_each * job.first / progress_columns;
  }
  return assign_records(sensor, first_job);
}

// Turns each job's range of boxes, counted in their order of arrival, into a range of records.
std::vector<uint32_t> JobList::assign_records(const SensorParameters& sensor, size_t first_job) {
  const auto order = boxes_in_arrival_order(sensor);
  const uint8_t lanes_log2 = lanes_per_box_log2(sensor.boxes);
  std::vector<uint32_t> records;
  for (Job& job : std::span(jobs_).subspan(first_job)) {
    if (job.kind != Job::Kind::band && job.kind != Job::Kind::boxes) continue;
    std::vector<uint32_t> own(order.begin() + job.first, order.begin() + job.end);
    if (group_boxes_) own = grouped_by_size(std::move(own), sensor.boxes, lanes_log2);
    if (job.kind == Job::Kind::band) job.image_stride = image_stride(sensor, job, own);
    job.first = static_cast<uint32_t>(records.size());
    records.insert(records.end(), own.begin(), own.end());
    job.end = static_cast<uint32_t>(records.size());
  }
  return records;
}

// A costly centroider reads its images many times, so they join the band's pixels on the chip if they fit.
uint32_t JobList::image_stride(const SensorParameters& sensor, const Job& band,
                               std::span<const uint32_t> records) const {
  if (!has_costly_centroider(sensor)) return 0;
  size_t stride = 0;
  for (const uint32_t box : records) stride = std::max<size_t>(stride, image_floats(sensor, box));
  const size_t pixels = (band.end_word - band.first_word) * kWordBytes / value_bytes(sensor.frame.dtype);
  return (pixels + records.size() * stride) * sizeof(float) <= shared_bytes_ ? static_cast<uint32_t>(stride)
                                                                             : 0;
}

// A band has the boxes that share rows with its first. False if some box is too large for shared memory.
bool JobList::add_bands(const SensorParameters& sensor, Job common) {
  const size_t most_words = shared_bytes_ / sizeof(float) * value_bytes(sensor.frame.dtype) / kWordBytes;
  const auto order = boxes_in_arrival_order(sensor);
  const auto box = [&](uint32_t at) { return sensor.boxes[order[at]]; };
  // A costly band is no more than a block measures at once, so that the last rows keep many blocks busy.
  const size_t most_boxes =
      has_costly_centroider(sensor) ? kBlockThreads >> lanes_per_box_log2(sensor.boxes) : order.size();
  const size_t most_bands = sensor.frame.height + order.size() / most_boxes;
  common.kind = Job::Kind::band;
  common.left = common.first_word = UINT32_MAX;
  std::vector<Job> bands;
  for (uint32_t first = 0; first < order.size(); first = bands.back().end) {
    Job band = common;
    band.first = band.end = first;
    while (band.end < std::min(order.size(), first + most_boxes) &&
           box(band.end).y0 < aortc::rows_needed(box(first))) {
      const Job wider = with_box(band, box(band.end), sensor.frame);
      if (wider.end_word - wider.first_word > most_words) break;
      band = wider;
    }
    if (band.end == first || bands.size() == most_bands) return false;
    bands.push_back(band);
  }
  for (const Job& band : bands) {
    jobs_.push_back(band);
    rows_needed_.push_back(aortc::rows_needed(box(band.end - 1)));
  }
  return true;
}

void JobList::add_whole_image(const SensorParameters& sensor, Job common) {
  const uint32_t rows = sensor.frame.height;
  common.kind = Job::Kind::fetch;
  common.right = sensor.frame.width;
  common.first_fetch = size();
  add_shares(common, &Job::first_word, &Job::end_word, (sensor.frame.bytes() + kWordBytes - 1) / kWordBytes,
             kBlockThreads, rows);
  common.fetches = size() - common.first_fetch;
  common.kind = Job::Kind::boxes;
  add_shares(common, &Job::first, &Job::end, sensor.boxes.size(), kWarps, rows);
}

void JobList::add_points(const SensorParameters& sensor, Job common) {
  // Even a few blocks get this many jobs, so that they can follow the readout.
  constexpr size_t kFewestShares = 16;
  const auto rows = rows_needed_by_points(sensor);
  const size_t round = kBlockThreads * std::max<size_t>(blocks_, kFewestShares);
  const size_t share = (rows.size() + round - 1) / round * kBlockThreads;
  common.kind = Job::Kind::signals;
  common.first_fetch = size();
  for (size_t first = 0; first < rows.size(); first += share) {
    common.first = static_cast<uint32_t>(first);
    common.end = static_cast<uint32_t>(std::min(first + share, rows.size()));
    jobs_.push_back(common);
    rows_needed_.push_back(rows[common.end - 1]);
  }
  if (!sensor.shares_light()) return;
  common.fetches = size() - common.first_fetch;
  common.kind = Job::Kind::divide;
  common.progress = kOnlyWhenFinal;
  add_shares(common, &Job::first, &Job::end, rows.size(), kBlockThreads, UINT32_MAX);
}

void JobList::add_shares(Job job, uint32_t Job::*first, uint32_t Job::*end, size_t count, uint32_t unit,
                         uint32_t rows) {
  const size_t round = size_t{unit} * blocks_;
  const size_t share = (count + round - 1) / round * unit;
  for (size_t from = 0; from < count; from += share) {
    job.*first = static_cast<uint32_t>(from);
    job.*end = static_cast<uint32_t>(std::min(from + share, count));
    jobs_.push_back(job);
    rows_needed_.push_back(rows);
  }
}

}  // namespace aortc::resident
