// The simulator's main loop: it sends a Telescope's frames to a daemon, applies the commands that come back,
// and prints the Strehl ratio.
#pragma once

#include <functional>
#include <string>

#include "simulator/daemon_link.hpp"
#include "simulator/telescope.hpp"

namespace aortc::sim {

class Trace;

// Sums over a run of frames.
struct Tally {
  int64_t frames = 0;
  int64_t unanswered = 0;
  int64_t closed = 0;
  Quality open_sum, corrected_sum;

  void add(const Exposure& exposure, const DaemonLink& link);
  Quality open() const { return mean(open_sum); }
  Quality corrected() const { return mean(corrected_sum); }

 private:
  Quality mean(const Quality& sum) const;
};

// Simulated time advances by one period a frame, and each frame waits a bounded time for the command of the
// one before. A slow machine therefore lowers the rate, and leaves the result as it is.
class Observation {
 public:
  Observation(Telescope& telescope, DaemonLink& link, int64_t period_ns, Trace* trace = nullptr)
      : telescope_(telescope), link_(link), period_ns_(period_ns), trace_(trace) {}

  // Prints a line each second. `keep_going` is asked before each frame, and 50 times a second in any wait.
  void run(std::function<bool()> keep_going);

  // `remark` is given each second's frames, and what it returns ends that second's line.
  void annotate(std::function<std::string(const Tally&)> remark) { remark_ = std::move(remark); }

  const Tally& total() const { return total_; }
  void print_strehl(double wavelength_um) const;

 private:
  enum class Outcome { done, timed_out, stopped };
  Outcome wait(int64_t until_ns, const std::function<bool()>& done);
  void play_while_daemon_present();
  void announce_steps(double time_s);
  void print_line(const Tally& tally, int64_t duration_ns);

  Telescope& telescope_;
  DaemonLink& link_;
  const int64_t period_ns_;
  Trace* const trace_;
  std::function<bool()> keep_going_;
  std::function<std::string(const Tally&)> remark_;
  Tally total_;
  bool told_of_fault_ = false;
  size_t steps_announced_ = 0;
};

double rms_nm(const Quality& quality);
// The state that the daemon's commands show, or "unknown".
std::string_view state_name(const DaemonLink& link);

// Prints a line at once, even to a pipe.
void say(const std::string& line);

}  // namespace aortc::sim
