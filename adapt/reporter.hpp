// Sends adapt's events and its report on the sky to the daemon, which publishes them: see docs/adapt.md.
#pragma once

#include <deque>
#include <future>

#include "adapt/loop_model.hpp"
#include "adapt/sky/sky_watch.hpp"
#include "client/sample_stream.hpp"
#include "pipeline/mirror/mirror_parameters.hpp"

namespace aortc::adapt {

// One block, and all that came of it.
struct Refit {
  ModalBlock block;
  Situation situation;
  Proposal proposal;
};

class Reporter {
 public:
  // The loop and the settings must outlive it.
  Reporter(const LiveLoop& loop, const Settings& settings);

  // These keys of the settings have changed.
  void note_changes(const std::vector<std::string>& keys);
  void announce(std::string_view cause, bool is_warning, const std::string& message) const;
  // Starts on the report, unless the last is still being made.
  void report(const std::shared_ptr<const Refit>& refit, std::string_view state, uint64_t fallbacks);
  // Takes in the flux and the commands, and sends a report that is ready.
  void poll();

 private:
  struct Mean {
    double sum = 0;
    size_t count = 0;
  };

  void send(nlohmann::json args) const;
  void warn_of_silent_actuators(const nlohmann::json& report);

  const LiveLoop& loop_;
  const Settings& settings_;
  std::vector<MirrorParameters> mirrors_;
  SampleStream commands_;
  std::deque<SampleStream> fluxes_;  // one for each sensor, since they need not be in step
  std::vector<Mean> mean_fluxes_;
  std::vector<double> strokes_used_;
  nlohmann::json silent_actuators_ = nlohmann::json::array();
  bool sky_is_outdated_ = true;
  std::optional<SkyWatch> sky_;  // only the task below uses it
  std::future<nlohmann::json> report_;
};

}  // namespace aortc::adapt
