// Adapts one loop for as long as its operator's law and matrices stay the same. It collects a block, has it
// fitted on another thread, installs the result, and watches the residual all the while.
#pragma once

#include "adapt/block_collector.hpp"
#include "adapt/law_lease.hpp"
#include "adapt/reporter.hpp"
#include "adapt/residual_watch.hpp"
#include "adapt/sky/control_space.hpp"

namespace aortc::adapt {

class Pilot {
 public:
  // The references must outlive it. Throws InputError if the lease's settings do not suit adapt.
  Pilot(LawLease& lease, Reporter& reporter, TunerOptions options, bool may_change_laws, uint64_t& fallbacks);

  // Takes each frame's products and applied modes. This and poll() may give the lease new values to send.
  void take(const Sample& sample);
  void poll();
  void read_ncpa();

 private:
  void start_over();
  void retire_laws(bool residual_rose);
  void take_held_frame();
  void start_refit();
  void install(const std::shared_ptr<const Refit>& refit);
  void move_held_modes();
  Eigen::ArrayXf products_of_held_shape() const;
  void lay(Overlay overlay);
  void note_fallback(const std::string& message);
  void announce_laws(const Proposal& proposal);

  LawLease& lease_;
  Reporter& reporter_;
  const LoopModel model_;
  TunerOptions options_;
  const bool may_change_laws_;
  uint64_t& fallbacks_;

  BlockCollector collector_{model_};
  ResidualWatch watch_{model_.rate_hz};
  Overlay overlay_;
  Eigen::ArrayXf held_products_;  // what the sensor should see of the held shape
  std::vector<float> probe_sizes_in_fallback_;
  Series ncpa_modes_, held_stride_;
  std::shared_future<ControlSpace> space_;  // studied only for an NCPA shape, since that can take a minute
  int strides_left_ = 0;
  size_t frames_since_laid_ = 0, held_frames_ = 0;
  int64_t last_residual_ns_ = 0;
  bool has_fallen_back_ = false, has_announced_ = false;

  std::shared_ptr<Tuner> tuner_;
  // Set if the laws were retired since the last refit began, to whether the residual rose.
  std::optional<bool> interruption_;
  std::future<std::shared_ptr<const Refit>> refit_;
};

}  // namespace aortc::adapt
