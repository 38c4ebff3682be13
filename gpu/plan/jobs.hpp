// Divides the fetching and measuring of frames into jobs for the resident kernel's sensor blocks.
#pragma once

#include <span>
#include <vector>

#include "gpu/plan/layout.hpp"
#include "pipeline/sensor/sensor_parameters.hpp"

namespace aortc::resident {

bool has_costly_centroider(const SensorParameters& sensor);
// The size of what a box has in SensorParameters::box_images.
uint32_t image_floats(const SensorParameters& sensor, uint32_t box);

// The work of the sensor blocks, sensor by sensor, each in the order in which it can be done.
class JobList {
 public:
  JobList(uint32_t blocks, size_t shared_bytes, bool group_boxes)
      : blocks_(blocks), shared_bytes_(shared_bytes), group_boxes_(group_boxes) {}

  void add_values(Job::Kind kind, size_t count);
  // Returns the box of each of the sensor's records, or kNoBox.
  std::vector<uint32_t> add_sensor(const SensorParameters& sensor, size_t number, uint32_t progress_columns);

  uint32_t size() const noexcept { return static_cast<uint32_t>(jobs_.size()); }
  const std::vector<Job>& jobs() const noexcept { return jobs_; }
  // For each job, how many rows of its sensor's frame must have arrived.
  std::span<const uint32_t> rows_needed() const noexcept { return rows_needed_; }

 private:
  bool add_bands(const SensorParameters& sensor, Job common);
  void add_whole_image(const SensorParameters& sensor, Job common);
  void add_points(const SensorParameters& sensor, Job common);
  std::vector<uint32_t> assign_records(const SensorParameters& sensor, size_t first_job);
  uint32_t image_stride(const SensorParameters& sensor, const Job& band,
                        std::span<const uint32_t> records) const;
  // Shares [0, count) among the blocks, in multiples of `unit`.
  void add_shares(Job job, uint32_t Job::*first, uint32_t Job::*end, size_t count, uint32_t unit,
                  uint32_t rows);

  uint32_t blocks_;
  size_t shared_bytes_;
  bool group_boxes_;
  std::vector<Job> jobs_;
  std::vector<uint32_t> rows_needed_;
};

}  // namespace aortc::resident
