// Computes what the commands should be, in float64 and with none of the pipeline's code.
#pragma once

#include <vector>

#include "bench/workload.hpp"

namespace aortc::bench {

// The allowed error, as a fraction of gain * |matrix| @ |slopes|.
inline constexpr double kTolerance = 1e-5;

// Rounds to float16's 11 significant bits, ties to even.
float shortened(float value);

// Returns the slopes of all sensors as one vector.
std::vector<double> slopes_of(const Workload& workload, size_t input);

class Reference {
 public:
  Reference(const Workload& workload, double gain, double leak, bool float16);

  // Returns the largest error of one step of the integrator, as a fraction of gain * |matrix| @ |slopes|, or
  // infinity if the command is not finite. `swaps` selects the matrix, since each swap moves on to the next.
  double error_of(std::span<const float> previous, std::span<const float> command, uint64_t frame,
                  uint64_t swaps) const noexcept;

 private:
  struct Step {
    double change;
    double inverse_scale;
  };

  double retention_;
  std::vector<std::array<std::vector<Step>, kInputs>> steps_;  // by matrix, input and actuator
};

}  // namespace aortc::bench
