// Divides a loop's work and matrices among the resident kernel's blocks, and places the matrices in
// registers, shared memory and the L2 cache.
#pragma once

#include "gpu/gpu.hpp"
#include "gpu/plan/jobs.hpp"
#include "gpu/plan/table_layout.hpp"

namespace aortc::resident {

// What the plan needs to know of a GPU, or of a partition of one.
struct DeviceFigures {
  uint32_t multiprocessors;
  size_t shared_bytes;  // that a launch may ask for, for each block
  size_t l2_bytes;
};

// Which block does what, and where everything lies. It depends only on the shape of the Parameters.
class Plan {
 public:
  Plan(const Parameters& parameters, const DeviceFigures& device, const ResidentOptions& options,
       TableLayout& tables);

  uint32_t blocks() const { return kFirstSensorBlock + view.sensor_blocks + view.product_blocks; }
  // The share of the matrices that lies in registers and shared memory.
  double share_on_chip() const;
  // It includes the rows of a block, which decide the order of a sum.
  std::string description() const;

  View view;  // all but its pointers, LawOffsets, SideWords and SensorViews
  JobList jobs;
  std::vector<std::vector<uint32_t>> record_boxes;  // for each sensor, as JobList::add_sensor gives them
  uint32_t exchange_size = 0;
  size_t bank_words = 0;
  uint32_t scales_offset = 0, scale_count = 0;  // where the tables hold the sensors' scales

 private:
  void add_sensors(const Parameters& parameters, TableLayout& tables);
  void add_sides(const ControlParameters& control);
  Part make_part(const Spread& spread, size_t columns, bool half);
  void place_on_chip(const DeviceFigures& device, uint32_t l2_percent);
  uint32_t reserve_in_exchange(size_t values);
  size_t streamed_words() const;

  size_t frame_words_ = 0;  // of a bank, without the side products'
};

}  // namespace aortc::resident
