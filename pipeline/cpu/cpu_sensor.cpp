#include "pipeline/cpu/cpu_sensor.hpp"

#include <algorithm>
#include <numeric>

#include "pipeline/cpu/cpu_kernels.hpp"
#include "pipeline/sensor/arrival_order.hpp"
#include "pipeline/sensor/point_arithmetic.hpp"

namespace aortc {
namespace {

// Summed in halves, so that rounding does not build up over many points.
float total_light(const PointInput& input, uint32_t first, uint32_t end) {
  constexpr uint32_t kLongestRun = 64;
  if (end - first > kLongestRun) {
    const uint32_t middle = std::midpoint(first, end);
    return total_light(input, first, middle) + total_light(input, middle, end);
  }
  float total = 0;
  for (uint32_t point = first; point < end; ++point) total += input.light_at(point);
  return total;
}

}  // namespace

CpuSensor::CpuSensor(const SensorParameters& sensor, float* slopes, float* flux)
    : frame_bytes_(sensor.frame.bytes()),
      frame_(sensor.frame.padded_bytes()),
      pixels_(sensor.dark.size()),
      arrival_order_(boxes_in_arrival_order(sensor)),
      slopes_(slopes),
      flux_(flux) {}

void CpuSensor::restart() noexcept {
  rows_done_ = 0;
  boxes_done_ = 0;
  lit_ = 0;
}

void CpuSensor::advance(const SensorParameters& sensor, const float* reference, uint32_t rows,
                        WorkerPool& pool) noexcept {
  const bool whole = rows == sensor.frame.height;
  // Any row of a scrambled image may need the camera's last.
  if (rows <= rows_done_ || sensor.slopes() == 0 || (!whole && !sensor.pixel_order.empty())) return;
  const SlopeTarget target{sensor.layout, reference, slopes_, flux_};
  if (sensor.type == SensorType::shack_hartmann) {
    measure_boxes(sensor, target, rows, pool);
  } else {
    calibrate(sensor, rows, pool);
    if (whole) measure_points(sensor, target, pool);
  }
  rows_done_ = rows;
}

void CpuSensor::blank(const SensorParameters& sensor) noexcept {
  restart();
  std::fill_n(slopes_ + sensor.layout.first_x, sensor.slopes(), 0.0F);
  std::fill_n(flux_, sensor.fluxes(), 0.0F);
}

void CpuSensor::calibrate(const SensorParameters& sensor, uint32_t rows, WorkerPool& pool) noexcept {
  const size_t done = size_t{rows_done_} * sensor.frame.width;
  pool.run(size_t{rows} * sensor.frame.width - done, [&](size_t first, size_t end) {
    calibrate_pixels(sensor, frame_.data(), done + first, done + end, pixels_.data());
  });
}

void CpuSensor::measure_boxes(const SensorParameters& sensor, const SlopeTarget& target, uint32_t rows,
                              WorkerPool& pool) noexcept {
  const bool usual =
      sensor.method == CentroidMethod::cog && sensor.rule.peak_fraction == 0 && sensor.pixel_order.empty();
  if (!usual) calibrate(sensor, rows, pool);
  const auto waiting = std::span<const uint32_t>(arrival_order_).subspan(boxes_done_);
  const auto ready =
      static_cast<size_t>(std::ranges::partition_point(
                              waiting, [&](uint32_t box) { return rows_needed(sensor.boxes[box]) <= rows; }) -
                          waiting.begin());
  if (ready == 0) return;
  pool.run(ready, [&](size_t first, size_t end) {
    const auto boxes = waiting.subspan(first, end - first);
    count_lit(usual ? centroid_boxes(sensor, frame_.data(), boxes, target)
                    : locate_spots(sensor, pixels_.data(), boxes, target));
  });
  boxes_done_ += ready;
}

void CpuSensor::measure_points(const SensorParameters& sensor, const SlopeTarget& target,
                               WorkerPool& pool) noexcept {
  PointInput input{.type = sensor.type,
                   .per_pixel = sensor.per_pixel,
                   .pixels = pixels_.data(),
                   .points = sensor.points.data(),
                   .count = static_cast<uint32_t>(sensor.points.size())};
  for (size_t at = 0; at < sensor.pupils.size(); ++at)
    input.corners[at] = corner_of(sensor.pupils[at], sensor.frame.width);
  const float flux = input.shared_flux(input.shares_light() ? total_light(input, 0, input.count) : 0);
  const float min_flux = sensor.rule.min_flux;
  pool.run(input.count, [&](size_t first, size_t end) {
    uint32_t lit = 0;
    for (auto point = static_cast<uint32_t>(first); point < end; ++point) {
      lit += store_point(input, point, flux, true, min_flux, target) ? 1 : 0;
    }
    count_lit(lit);
  });
}

// Relaxed: the pool's join publishes the total.
void CpuSensor::count_lit(uint32_t lit) noexcept {
  std::atomic_ref(lit_).fetch_add(lit, std::memory_order_relaxed);
}

}  // namespace aortc
