#pragma once

#include <optional>
#include <utility>

#include "gpu/cuda/handles.hpp"
#include "gpu/cuda/sensor_view.hpp"
#include "gpu/cuda/uploader.hpp"
#include "pipeline/sensor/sensor_parameters.hpp"

namespace aortc {

// Rounds up to a multiple of the 16 bytes that kernels move at a time.
constexpr size_t whole_words(size_t floats) { return (floats + 3) / 4 * 4; }

// Hands out the places in a bank of tables.
class TableLayout {
 public:
  uint32_t reserve(size_t floats) {
    return static_cast<uint32_t>(std::exchange(floats_, floats_ + whole_words(floats)));
  }
  size_t floats() const { return floats_; }

 private:
  size_t floats_ = 0;
};

// The memory of one sensor: its frame, its pixels and its shape. Its values lie in the banks of tables.
class DeviceSensor {
 public:
  DeviceSensor(const SensorParameters& sensor, size_t first_flux, bool group_boxes, TableLayout& layout);

  std::span<std::byte> frame() const { return frame_.span(); }
  const SensorView& view() const { return view_; }
  void upload(Uploader& uploader, const SensorParameters& sensor, float* tables) const;

 private:
  PinnedArray<std::byte> frame_;
  DeviceArray<uint32_t> places_;
  DeviceArray<float> pixels_;
  DeviceArray<Box> boxes_;
  DeviceArray<uint32_t> indices_;
  std::optional<DeviceArray<uint32_t>> slots_;
  SensorView view_{};
};

}  // namespace aortc
