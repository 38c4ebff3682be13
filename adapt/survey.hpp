// Says what adapt would do, on a running loop or on a recording, and changes nothing.
#pragma once

#include <filesystem>

#include "adapt/fit/tuner.hpp"
#include "client/live_loop.hpp"

namespace aortc::adapt {

struct SurveyOptions {
  TunerOptions tuner;
  double delay_frames = 0, optical_gain = 0;  // 0 for none given
};

// Both print a table of what each law would have left.
void survey_loop(const LiveLoopArguments& link, const SurveyOptions& options);
void survey_recording(const std::filesystem::path& folder, const SurveyOptions& options);

}  // namespace aortc::adapt
