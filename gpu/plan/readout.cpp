#include "gpu/plan/readout.hpp"

#include <algorithm>

namespace aortc::resident {

Readout::Readout(const Plan& plan, const Parameters& parameters) : plan_(plan) {
  for (size_t at = 0; at < parameters.sensors.size(); ++at) {
    const SensorPlace& place = plan.view.sensors[at];
    const bool whole_image =
        place.part.columns > 0 && plan.jobs.jobs()[place.end_job - 1].kind == Job::Kind::boxes;
    sensors_.push_back({parameters.sensors[at].frame.height, whole_image});
  }
}

void Readout::restart() noexcept {
  for (Sensor& sensor : sensors_) sensor.rows = sensor.progress = 0;
}

// The progress stops just short of the first job whose rows have not all arrived.
void Readout::set_rows(size_t sensor, uint32_t rows) noexcept {
  const SensorPlace& place = plan_.view.sensors[sensor];
  sensors_[sensor].rows = rows;
  if (place.part.columns == 0) return;
  const auto needed = plan_.jobs.rows_needed().subspan(place.first_job, place.end_job - place.first_job);
  const size_t job = place.first_job + (std::ranges::upper_bound(needed, rows) - needed.begin());
  const uint32_t next = job < place.end_job ? plan_.jobs.jobs()[job].progress : kOnlyWhenFinal;
  sensors_[sensor].progress = std::min(next - 1, most_progress());
}

bool Readout::whole() const noexcept {
  return std::ranges::all_of(sensors_, [](const Sensor& sensor) { return sensor.rows == sensor.height; });
}

// A whole image waits for every earlier sensor whose jobs also wait for one another, since blocks that began
// with different ones would wait for ever.
Readout::Progress Readout::progress() const noexcept {
  Progress all;
  bool image_missing = false;
  for (size_t at = 0; at < sensors_.size(); ++at) {
    const Sensor& sensor = sensors_[at];
    image_missing |=
        (sensor.whole_image || plan_.view.sensors[at].divided) && sensor.progress < most_progress();
    if (sensor.whole_image && image_missing) continue;
    all.sum += sensor.progress;
    all.fields |= uint64_t{sensor.progress} << at * plan_.view.progress_bits;
  }
  return all;
}

bool Readout::has_begun(const Progress& progress, size_t sensor) const noexcept {
  return (progress.fields >> sensor * plan_.view.progress_bits & most_progress()) != 0;
}

}  // namespace aortc::resident
