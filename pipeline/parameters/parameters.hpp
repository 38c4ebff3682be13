// Parameters, the checked and immutable data that the loop computes with, and `compile`, which makes them
// from the settings.
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "base/shared_list.hpp"
#include "config/schema.hpp"
#include "pipeline/control/control_parameters.hpp"
#include "pipeline/control/offload.hpp"
#include "pipeline/mirror/mirror_parameters.hpp"
#include "pipeline/sensor/sensor_parameters.hpp"

namespace aortc {

// How a sensor's frames pair with those of the first.
struct SyncParameters {
  enum class Kind { frame, time, async } kind = Kind::frame;
  bool reuse = false;
  int64_t max_age_ns = 0;
};

// The share of a mirror's actuators that may be saturated, or swinging, before a check trips.
struct ActuatorShare {
  double fraction = 1;
  size_t fewest = 1;  // actuators that count, unless the mirror has fewer

  bool is_exceeded(size_t found, size_t actuators) const noexcept {
    return static_cast<double>(found) / static_cast<double>(actuators) > fraction &&
           found >= std::min(fewest, actuators);
  }
};

// An empty value turns its check off.
struct SafetyParameters {
  int64_t ramp_ns = 0;
  int64_t frame_timeout_ns = 0;
  int64_t hold_ns = 0;
  int64_t resume_frames = 0;
  double min_lit = 0;
  ActuatorShare max_saturated, max_swinging;
  std::optional<double> min_flux_ratio, frozen_frames, max_growth;
  std::optional<int64_t> stale_ns, slow_mirror_ns;
};

// Everything that the loop computes with. It never changes: a new one takes its place between two frames.
// The loop thread only borrows it, so that neither it nor a part that it shares is ever freed there.
struct Parameters {
  int64_t period_ns = 0;  // 0 where no rate is given
  int64_t deadline_ns = 0;
  bool reverts = false;  // these come from the end of a lease, not from a request

  SharedList<SensorParameters> sensors;
  std::vector<SyncParameters> syncs;  // one for each sensor
  std::vector<float> reference;       // the sensors', joined
  ControlParameters control;
  std::shared_ptr<const PluginLibrary> plugin_library;  // the same in every generation; may be null
  SharedList<MirrorParameters> mirrors;
  std::vector<OffloadParameters> offloads;
  SafetyParameters safety;
  std::shared_ptr<const Settings> compiled_from;  // for the next compile() to compare with; may be null

  size_t slopes() const { return reference.size(); }
  size_t fluxes() const;
  size_t actuators() const { return mirrors.empty() ? 0 : mirrors.back().first + mirrors.back().actuators; }
  bool can_close() const { return control.outputs() > 0; }
  MirrorSet all_mirrors() const { return (1U << mirrors.size()) - 1; }
  // One shape of every mirror, such as &MirrorParameters::park, as one vector.
  std::vector<float> joined(std::vector<float> MirrorParameters::*shape) const;

  // Whether an engine built for these can stage `other`.
  bool same_shape(const Parameters& other) const;
  // The key by which `other` would change the meaning of what a sink is sent.
  std::optional<std::string> rewired_by(const Parameters& other) const;
};

// Checks that the settings fit together and turns them into data. Throws InputError. The result shares with
// `previous` each sensor, mirror and derived matrix that would come out the same. It never loads a plug-in,
// and has only the one that `previous` has.
Parameters compile(const Settings& settings, const Parameters* previous = nullptr);

// The same with a plug-in that has been loaded, which may be null.
Parameters compile_with_plugin(const Settings& settings, std::shared_ptr<const PluginLibrary> library);
// The same, loading any `controller.library`. The settings must be from a file that the user has named.
Parameters compile_loading_plugin(const Settings& settings);

// Reads and checks the keys as compile() does, but leaves out its slow work on the matrices.
void check_without_algebra(const Settings& settings);

}  // namespace aortc
