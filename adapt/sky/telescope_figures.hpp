// The part of the report that is in physical units, and so needs the keys of `telescope`.
#pragma once

#include <nlohmann/json.hpp>

#include "adapt/sky/image_quality.hpp"
#include "adapt/sky/layout_check.hpp"

namespace aortc::adapt {

// The space must outlive it.
class TelescopeFigures {
 public:
  TelescopeFigures(const Settings& settings, const ControlSpace& space);

  // Sets those of its fields that can be known. `rate_hz` is NaN if there is none.
  void report(const BlockAnalysis& block, const ModalErrors& errors, double rate_hz, nlohmann::json& fields);

 private:
  struct Candidate {
    ImageQuality quality;
    std::optional<LayoutCheck> check;  // where the layout is a guess
  };
  // Null while none fits.
  const Candidate* choose_layout(const Eigen::MatrixXf& commands);

  const ControlSpace& space_;
  MirrorRows mirror_;           // the deformable one
  bool is_only_mirror_ = true;  // that the modes move
  std::vector<Candidate> candidates_;
};

}  // namespace aortc::adapt
