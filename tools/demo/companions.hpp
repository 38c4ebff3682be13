// The dashboard and `aortc adapt`, which the demo runs beside its daemon.
#pragma once

#include "cli/child_process.hpp"
#include "simulator/observation.hpp"

namespace aortc::demo {

// The words of a command line, after "aortc".
using Words = std::vector<std::string>;

// Serves the dashboard on its default port, or on a free one if that is taken, and prints its address.
class DemoDashboard {
 public:
  DemoDashboard(Words words, std::filesystem::path log) : words_(std::move(words)), log_(std::move(log)) {}

  // Call it often. It never waits, so that the camera's frames keep coming. Returns true once it has printed
  // the address, or why there is none.
  bool poll();

 private:
  Words words_;
  const std::filesystem::path log_;
  std::optional<ChildProcess> process_;
  bool takes_free_port_ = false, has_printed_ = false;
};

// Lets the plain integrator run for a while, then starts adapt, and compares their Strehl ratios.
class AdaptComparison {
 public:
  AdaptComparison(Words words, std::filesystem::path log) : words_(std::move(words)), log_(std::move(log)) {}

  // Takes each second's frames, and the state in adapt's last report. Returns a remark for that second's
  // line.
  std::string take(const sim::Tally& second, const std::string& adapt_state);
  // Stops adapt, and prints both means.
  void finish();

 private:
  struct MeanStrehl {
    void add(const sim::Tally& tally);
    double value() const { return sum / static_cast<double>(frames); }

    double sum = 0;
    int64_t frames = 0;
  };

  const Words words_;
  const std::filesystem::path log_;
  std::optional<ChildProcess> process_;
  MeanStrehl integrator_, adapted_;
  bool has_settled_ = false, was_adapting_ = false;
};

}  // namespace aortc::demo
