// Measures a closed loop's rejection. A disturbance that is added to the commands stays in them only as far
// as the loop fails to reject it, so the measurement assumes nothing about the sensor, the mirror or the law.
#pragma once

#include "calibration/feedback/loop_model.hpp"
#include "calibration/feedback/probe.hpp"
#include "client/live_loop.hpp"

namespace aortc::calibration::feedback {

struct ProbePlan {
  // Throws InputError.
  void check() const;

  int64_t period_frames = 512;
  int64_t frames = 16384;
  double amplitude = 0;  // the peak on any actuator; 0 chooses one
};

struct MeasuredRejection {
  std::vector<Rejection> curve;
  double amplitude = 0;
  size_t missed_frames = 0;   // by the loop or by telemetry
  size_t limited_frames = 0;  // in which the stroke or the step limit acted
};

// The disturbance is gone again when this returns or throws.
MeasuredRejection measure_rejection(const LiveLoop& loop, const Probe& probe, const ProbePlan& plan);

}  // namespace aortc::calibration::feedback
