// Turns one sensor's pixels into slopes on the CPU, while its rows arrive.
#pragma once

#include <optional>
#include <span>
#include <vector>

#include "pipeline/common/threads.hpp"
#include "pipeline/product/factor_writer.hpp"
#include "pipeline/sensor/point_arithmetic.hpp"
#include "pipeline/sensor/sensor_parameters.hpp"

namespace aortc {

// It also writes the factors of its part of the product. Those are its slopes, or its undivided signals if it
// shares its light.
class CpuSensor {
 public:
  // It writes to its part of the joined `slopes`, and from `flux` on. `reference` below is the joined one
  // too.
  CpuSensor(const SensorParameters& sensor, float* slopes, float* flux, WorkerPool& pool);

  std::span<std::byte> frame() noexcept { return std::span(frame_).first(frame_bytes_); }
  // How many factors have been written, counted in their order of arrival.
  size_t factors_known(const SensorParameters& sensor) const noexcept;
  // These two are known once the whole frame is measured. The flux is that of a sensor that shares its light,
  // or 0 if that is dark.
  uint32_t lit() const noexcept { return lit_; }
  float lit_flux() const noexcept { return chosen(lit_ > 0, *flux_, 0); }

  void restart() noexcept;
  // Measures whatever more the first `rows` rows allow.
  void advance(const SensorParameters& sensor, const float* reference, uint32_t rows,
               FactorWriter factors) noexcept;
  // Gives the results of an absent sensor.
  void blank(const SensorParameters& sensor) noexcept;
  // Turns the signals of the last whole frame into slopes, which the command does not have to wait for.
  void divide_signals(const SensorParameters& sensor, const float* reference) noexcept;

 private:
  SlopeTarget target(const SensorParameters& sensor, const float* reference) const noexcept {
    return {sensor.layout, reference, slopes_, flux_};
  }
  PointInput point_input(const SensorParameters& sensor) const noexcept;
  void calibrate(const SensorParameters& sensor, uint32_t rows) noexcept;
  void measure_boxes(const SensorParameters& sensor, const float* reference, uint32_t rows,
                     FactorWriter factors) noexcept;
  void prefetch_boxes(const SensorParameters& sensor, std::span<const uint32_t> boxes) const noexcept;
  void measure_points(const SensorParameters& sensor, const float* reference, uint32_t rows,
                      FactorWriter factors) noexcept;
  void store_signals(const SensorParameters& sensor, size_t first_block, size_t end_block) noexcept;
  uint32_t store_points(const SensorParameters& sensor, const float* reference, float shared_flux,
                        size_t first, size_t end) const noexcept;
  void total_light(const SensorParameters& sensor) noexcept;

  WorkerPool& pool_;
  size_t frame_bytes_;
  std::vector<std::byte> frame_;         // padded
  std::vector<float> pixels_;            // calibrated and padded; the usual centroid does without them
  std::vector<uint32_t> arrival_order_;  // box numbers, in the order in which their last rows arrive
  std::vector<uint32_t> rows_needed_;    // by each box in that order, or by each block of points
  std::vector<float> block_light_;       // for each block of points, if the sensor shares its light
  float *slopes_, *flux_;

  // The workers read the members above, so what changes with each frame has a line of its own.
  alignas(kLineBytes) uint32_t rows_done_ = 0;
  size_t items_done_ = 0;  // boxes, or blocks of points
  uint32_t lit_ = 0;
  std::optional<float> undivided_flux_;  // set while the slopes still hold the signals of a whole frame
};

}  // namespace aortc
