// The files from which a driver learns where the last one left a mirror whose shape cannot be read. The
// record is mapped from /dev/shm: it holds the shape, is the lock, and survives a crash. The mark is on a
// disk: it survives a reboot, and takes an operator's answer. Both exist only while the mirror may be away
// from zero.
#pragma once

#include <filesystem>
#include <span>
#include <string>
#include <vector>

#include "base/descriptor.hpp"
#include "client/driver/aortc.h"

namespace aortc::driver {

class ShapeRecord {
 public:
  // Throws InputError if the mirror has another driver.
  explicit ShapeRecord(const std::string& serial);
  ~ShapeRecord();
  ShapeRecord(const ShapeRecord&) = delete;
  ShapeRecord& operator=(const ShapeRecord&) = delete;

  // Throws InputError unless the mirror was left at zero, or the mark says where it is.
  std::vector<float> starting_shape(size_t actuators, const aortc_sdk& sdk) const;
  // Call it before the mirror is first written to. It uses up the mark's answer. Throws InputError.
  void begin(std::span<const float> shape);
  void note_applied(std::span<const float> shape) noexcept;

 private:
  // Empty if no driver has begun since the boot, or since the last one ended at zero.
  std::vector<float> recorded_shape() const;

  const std::string serial_;
  const std::filesystem::path record_file_, mark_file_;
  const Descriptor record_;
  std::span<float> mapped_;
};

}  // namespace aortc::driver
