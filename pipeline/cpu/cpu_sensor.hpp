// Turns one sensor's pixels into slopes on the CPU, while its rows arrive.
#pragma once

#include <span>
#include <vector>

#include "pipeline/common/threads.hpp"
#include "pipeline/sensor/sensor_parameters.hpp"

namespace aortc {

class CpuSensor {
 public:
  // It writes to its part of the joined `slopes`, and from `flux` on.
  CpuSensor(const SensorParameters& sensor, float* slopes, float* flux);

  std::span<std::byte> frame() noexcept { return std::span(frame_).first(frame_bytes_); }
  uint32_t lit() const noexcept { return lit_; }
  // How many slopes have been found, counted in their order of arrival.
  size_t slopes_known(const SensorParameters& sensor) const noexcept {
    return rows_done_ == sensor.frame.height ? sensor.slopes() : 2 * boxes_done_;
  }

  void restart() noexcept;
  // Measures whatever more the first `rows` rows allow. `reference` is the joined one.
  void advance(const SensorParameters& sensor, const float* reference, uint32_t rows,
               WorkerPool& pool) noexcept;
  // Gives the results of an absent sensor.
  void blank(const SensorParameters& sensor) noexcept;

 private:
  void calibrate(const SensorParameters& sensor, uint32_t rows, WorkerPool& pool) noexcept;
  void measure_boxes(const SensorParameters& sensor, const SlopeTarget& target, uint32_t rows,
                     WorkerPool& pool) noexcept;
  void measure_points(const SensorParameters& sensor, const SlopeTarget& target, WorkerPool& pool) noexcept;
  void count_lit(uint32_t lit) noexcept;

  size_t frame_bytes_;
  std::vector<std::byte> frame_;         // padded
  std::vector<float> pixels_;            // calibrated and padded; the usual centroid does without them
  std::vector<uint32_t> arrival_order_;  // box numbers, in the order in which their last rows arrive
  float *slopes_, *flux_;

  uint32_t rows_done_ = 0;
  size_t boxes_done_ = 0;
  uint32_t lit_ = 0;
};

}  // namespace aortc
