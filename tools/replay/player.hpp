// Replays consecutive segments of a recording through the production loop, on the caller's thread. A gap in
// the recording needs a new Player.
#pragma once

#include "daemon/engines/engine_choice.hpp"
#include "daemon/loop/frame_cycle.hpp"
#include "telemetry/recording/reader.hpp"
#include "tools/replay/comparison.hpp"

namespace aortc::replay {

class Player {
 public:
  // Restores the recorded state at the start of `first`. The overrides act as if they were set at that
  // moment. The plug-in is the one that the user named, or null.
  Player(Recording& recording, std::vector<std::string> overrides, const Segment& first,
         std::shared_ptr<const PluginLibrary> plugin);

  void play(const Segment& segment, Comparison& comparison);
  std::string engine_text() const { return engine_->name() + " (" + description_ + ")"; }
  // Why the last segment need not match bit for bit.
  const std::optional<std::string>& inexact_because() const { return inexact_because_; }

 private:
  struct Files;

  Settings from_recorded_inputs(const Settings& settings) const;
  Settings settings_of(uint64_t generation);
  void adopt(const Settings& settings, const Step& step);
  void judge_exactness(const Segment& segment);
  Files open(const Segment& segment) const;
  void place(MirrorSet mirrors, const Files& files);
  void give_inputs(const Step& step, Files& files);
  void play_step(const Step& step, Files& files, Comparison& comparison);

  Recording& recording_;
  const std::vector<std::string> overrides_;
  bool altered_ = false;  // by the overrides, beyond the choice of engine
  std::optional<Settings> overridden_start_;
  std::optional<std::string> inexact_because_;

  std::unique_ptr<const Parameters> parameters_;
  std::unique_ptr<Engine> engine_;
  std::string description_;
  std::optional<FrameCycle> cycle_;
};

}  // namespace aortc::replay
