// Owns the memory that both GPU engines need for one sensor.
#pragma once

#include "gpu/cuda/runtime/handles.hpp"
#include "gpu/plan/table_layout.hpp"
#include "pipeline/sensor/sensor_parameters.hpp"

namespace aortc {

// The memory of one sensor: its frame, its pixels and its shape. Its values lie in the banks of tables.
class DeviceSensor {
 public:
  DeviceSensor(const SensorParameters& sensor, size_t first_flux, const SensorOffsets& offsets);

  std::span<std::byte> frame() const { return frame_.span(); }
  const SensorView& view() const { return view_; }

 private:
  PinnedArray<std::byte> frame_;
  DeviceArray<uint32_t> places_, sent_places_;
  DeviceArray<float> pixels_;
  DeviceArray<Box> boxes_;
  DeviceArray<uint32_t> indices_;
  SensorView view_{};
};

}  // namespace aortc
