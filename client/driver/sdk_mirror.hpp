// What is behind an aortc_sdk_mirror: a Mirror that starts from the shape in a ShapeRecord, and ends with a
// ramp to zero. See "Makers' mirrors" in docs/drivers.md.
#pragma once

#include <optional>

#include "client/driver/mirror.hpp"
#include "client/driver/shape_record.hpp"

namespace aortc::driver {

// The methods are those of aortc.h, and throw InputError.
class SdkMirror {
 public:
  SdkMirror(MirrorSetup setup, const aortc_sdk& sdk);

  void connect(uint32_t actuators);
  aortc_result receive(const double*& shape, int64_t deadline_ns);
  void stop() noexcept { stopping_ = true; }

 private:
  aortc_result next_shape(int64_t deadline_ns);
  aortc_result next_step_to_zero(int64_t deadline_ns);
  void begin_ramp();
  aortc_result hand_over(const void* values) noexcept;

  MirrorSetup setup_;
  const int64_t ramp_period_ns_;
  ShapeRecord record_;
  std::vector<float> shape_;  // the starting shape, and then the last that was handed over
  std::vector<double> shape_for_sdk_;
  std::optional<Mirror> link_;       // from connect() until the ramp
  std::optional<SlewLimiter> ramp_;  // from then on
  int64_t next_step_ns_ = 0;
  bool started_ = false, unrecorded_ = false, stopping_ = false;
};

}  // namespace aortc::driver
