// Turns the rows that have arrived of each frame into the progress that an order may release. The loop thread
// uses it.
#pragma once

#include <vector>

#include "gpu/plan/plan.hpp"

namespace aortc::resident {

// How far each sensor's frame has come, as the progress that an order may release.
class Readout {
 public:
  Readout(const Plan& plan, const Parameters& parameters);

  void restart() noexcept;
  void set_rows(size_t sensor, uint32_t rows) noexcept;
  bool whole() const noexcept;

  struct Progress {
    uint32_t sum = 0;
    uint64_t fields = 0;  // the plan's progress_bits for each sensor
  };
  Progress progress() const noexcept;
  bool has_begun(const Progress& progress, size_t sensor) const noexcept;

 private:
  struct Sensor {
    uint32_t height;
    bool whole_image;  // its jobs wait for one another
    uint32_t rows = 0, progress = 0;
  };

  uint32_t most_progress() const noexcept { return (1U << plan_.view.progress_bits) - 1; }

  const Plan& plan_;
  std::vector<Sensor> sensors_;
};

}  // namespace aortc::resident
