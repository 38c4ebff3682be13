#include "pipeline/cpu/cpu_sensor.hpp"

#include <algorithm>
#include <numeric>

#include "pipeline/cpu/cpu_kernels.hpp"
#include "pipeline/sensor/arrival_order.hpp"

namespace aortc {
namespace {

// Points are measured in fixed blocks, so that the sum of their light depends on no slicing or thread count.
constexpr size_t kBlockPoints = 16;

size_t points_in(const SensorParameters& sensor, size_t blocks) {
  return std::min(blocks * kBlockPoints, sensor.points.size());
}

// How many slopes the first `items` boxes or blocks have.
size_t slopes_in(const SensorParameters& sensor, size_t items) {
  if (sensor.type == SensorType::shack_hartmann) return 2 * items;
  return (sensor.type == SensorType::pyramid ? 2 : 1) * points_in(sensor, items);
}

}  // namespace

CpuSensor::CpuSensor(const SensorParameters& sensor, float* slopes, float* flux, WorkerPool& pool)
    : pool_(pool),
      frame_bytes_(sensor.frame.bytes()),
      frame_(sensor.frame.padded_bytes()),
      pixels_(sensor.dark.size()),
      arrival_order_(boxes_in_arrival_order(sensor)),
      slopes_(slopes),
      flux_(flux) {
  for (const uint32_t box : arrival_order_) rows_needed_.push_back(rows_needed(sensor.boxes[box]));
  const std::vector<uint32_t> by_point = rows_needed_by_points(sensor);
  for (size_t block = 0; points_in(sensor, block) < by_point.size(); ++block)
    rows_needed_.push_back(by_point[points_in(sensor, block + 1) - 1]);
  if (sensor.shares_light()) block_light_.resize(rows_needed_.size());
}

size_t CpuSensor::factors_known(const SensorParameters& sensor) const noexcept {
  return slopes_in(sensor, items_done_);
}

void CpuSensor::restart() noexcept {
  rows_done_ = 0;
  items_done_ = 0;
  lit_ = 0;
}

void CpuSensor::advance(const SensorParameters& sensor, const float* reference, uint32_t rows,
                        FactorWriter factors) noexcept {
  const bool whole = rows == sensor.frame.height;
  // Any row of a scrambled image may need the camera's last.
  if (rows <= rows_done_ || sensor.slopes() == 0 || (!whole && !sensor.pixel_order.empty())) return;
  if (sensor.type == SensorType::shack_hartmann) {
    measure_boxes(sensor, reference, rows, factors);
  } else {
    measure_points(sensor, reference, rows, factors);
    if (whole && sensor.shares_light()) total_light(sensor);
  }
  rows_done_ = rows;
}

void CpuSensor::blank(const SensorParameters& sensor) noexcept {
  restart();
  undivided_flux_.reset();
  std::fill_n(slopes_ + sensor.layout.first_x, sensor.slopes(), 0.0F);
  std::fill_n(flux_, sensor.fluxes(), 0.0F);
}

void CpuSensor::divide_signals(const SensorParameters& sensor, const float* reference) noexcept {
  if (!undivided_flux_) return;
  pool_.run(sensor.points.size(), [=, this, &sensor, flux = *undivided_flux_](size_t first, size_t end) {
    store_points(sensor, reference, flux, first, end);
  });
  undivided_flux_.reset();
}

void CpuSensor::calibrate(const SensorParameters& sensor, uint32_t rows) noexcept {
  const size_t done = size_t{rows_done_} * sensor.frame.width;
  pool_.run(size_t{rows} * sensor.frame.width - done, [this, &sensor, done](size_t first, size_t end) {
    calibrate_pixels(sensor, frame_.data(), done + first, done + end, pixels_.data());
  });
}

void CpuSensor::measure_boxes(const SensorParameters& sensor, const float* reference, uint32_t rows,
                              FactorWriter factors) noexcept {
  const bool usual =
      sensor.method == CentroidMethod::cog && sensor.rule.peak_fraction == 0 && sensor.pixel_order.empty();
  if (!usual) calibrate(sensor, rows);
  const size_t done = items_done_;
  items_done_ = static_cast<size_t>(std::ranges::upper_bound(rows_needed_, rows) - rows_needed_.begin());
  if (items_done_ == done) return;
  lit_ += pool_.run(items_done_ - done, [=, this, &sensor](size_t first, size_t end) {
    const auto boxes = std::span<const uint32_t>(arrival_order_).subspan(done + first, end - first);
    if (pool_.members() > 1 && !boxes.empty()) {
      if (usual) prefetch_boxes(sensor, boxes);
      factors.prefetch(slopes_, 2 * (done + first), 2 * (done + end));
    }
    const uint32_t lit = usual ? centroid_boxes(sensor, frame_.data(), boxes, target(sensor, reference))
                               : locate_spots(sensor, pixels_.data(), boxes, target(sensor, reference));
    factors.write(slopes_, 2 * (done + first), 2 * (done + end));
    return lit;
  });
}

// The loop thread has just written these boxes' pixels, and has read their fluxes since the last frame.
void CpuSensor::prefetch_boxes(const SensorParameters& sensor,
                               std::span<const uint32_t> boxes) const noexcept {
  const size_t top = sensor.boxes[boxes.front()].y0;
  const size_t rows = rows_needed(sensor.boxes[boxes.back()]) - top;
  prefetch_to_read(
      std::span(frame_).subspan(top * sensor.frame.row_bytes(), rows * sensor.frame.row_bytes()));
  for (size_t at = 0; at < boxes.size(); at += kLineBytes / sizeof(float))
    prefetch_to_write(flux_[boxes[at]]);
}

void CpuSensor::measure_points(const SensorParameters& sensor, const float* reference, uint32_t rows,
                               FactorWriter factors) noexcept {
  calibrate(sensor, rows);
  const size_t done = items_done_;
  items_done_ = static_cast<size_t>(std::ranges::upper_bound(rows_needed_, rows) - rows_needed_.begin());
  if (items_done_ == done) return;
  lit_ += pool_.run(items_done_ - done, [=, this, &sensor](size_t first, size_t end) {
    uint32_t lit = 0;
    if (sensor.shares_light()) {
      store_signals(sensor, done + first, done + end);
    } else {
      lit = store_points(sensor, reference, point_input(sensor).shared_flux(0),
                         points_in(sensor, done + first), points_in(sensor, done + end));
    }
    factors.write(slopes_, slopes_in(sensor, done + first), slopes_in(sensor, done + end));
    return lit;
  });
}

PointInput CpuSensor::point_input(const SensorParameters& sensor) const noexcept {
  PointInput input{.type = sensor.type,
                   .per_pixel = sensor.per_pixel,
                   .pixels = pixels_.data(),
                   .points = sensor.points.data(),
                   .count = static_cast<uint32_t>(sensor.points.size())};
  for (size_t at = 0; at < sensor.pupils.size(); ++at)
    input.corners[at] = corner_of(sensor.pupils[at], sensor.frame.width);
  return input;
}

// The signals take the places of the slopes until divide_signals().
void CpuSensor::store_signals(const SensorParameters& sensor, size_t first_block, size_t end_block) noexcept {
  const PointInput input = point_input(sensor);
  const SlopeLayout layout = sensor.layout;
  for (size_t block = first_block; block < end_block; ++block) {
    float light = 0;
    for (auto point = static_cast<uint32_t>(block * kBlockPoints); point < points_in(sensor, block + 1);
         ++point) {
      const Spot signal = input.signal_at(point);
      light += input.light_at(point);
      if (input.type == SensorType::pyramid) {
        slopes_[layout.first_x + point * layout.stride] = finite_or_zero(signal.x);
        slopes_[layout.first_y + point * layout.stride] = finite_or_zero(signal.y);
      } else {
        slopes_[layout.first_x + point] = signal.x;
      }
    }
    block_light_[block] = light;
  }
}

// Returns how many of the fluxes that it wrote are lit.
uint32_t CpuSensor::store_points(const SensorParameters& sensor, const float* reference, float shared_flux,
                                 size_t first, size_t end) const noexcept {
  const PointInput input = point_input(sensor);
  const SlopeTarget results = target(sensor, reference);
  const float min_flux = sensor.rule.min_flux;
  uint32_t lit = 0;
  for (auto point = static_cast<uint32_t>(first); point < end; ++point)
    lit += store_point(input, point, shared_flux, true, min_flux, results) ? 1 : 0;
  return lit;
}

void CpuSensor::total_light(const SensorParameters& sensor) noexcept {
  const double light = std::accumulate(block_light_.begin(), block_light_.end(), 0.0);
  const float flux = point_input(sensor).shared_flux(static_cast<float>(light));
  undivided_flux_ = flux;
  *flux_ = finite_or_zero(flux);
  lit_ = is_lit(flux, sensor.rule.min_flux) ? 1 : 0;
}

}  // namespace aortc
