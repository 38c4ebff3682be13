#include "simulator/observation.hpp"

#include <spdlog/fmt/fmt.h>

#include <cstdio>

#include "base/clock.hpp"
#include "simulator/trace.hpp"

namespace aortc::sim {
namespace {

constexpr int64_t kLongestSleepNs = 20 * kMillisecondNs;
constexpr int64_t kCommandTimeoutNs = 250 * kMillisecondNs;
// A frame that has lost a packet is never answered, and the daemon must not run out of frames meanwhile.
constexpr int64_t kCommandTimeoutWithLossNs = 5 * kMillisecondNs;
constexpr int64_t kConnectingNs = 500 * kMillisecondNs;  // no need to mention so short a wait

}  // namespace

double rms_nm(const Quality& quality) { return 1e3 * std::sqrt(quality.variance_um2); }

std::string_view state_name(const DaemonLink& link) {
  const auto state = link.state();
  return state ? name_of(*state) : "unknown";
}

void say(const std::string& line) {
  fmt::print("{}\n", line);
  std::fflush(stdout);
}

void Tally::add(const Exposure& exposure, const DaemonLink& link) {
  ++frames;
  if (link.awaits_command()) ++unanswered;
  if (link.state() == LoopState::closed) ++closed;
  open_sum.variance_um2 += exposure.open.variance_um2;
  open_sum.strehl += exposure.open.strehl;
  corrected_sum.variance_um2 += exposure.corrected.variance_um2;
  corrected_sum.strehl += exposure.corrected.strehl;
}

Quality Tally::mean(const Quality& sum) const {
  return {sum.variance_um2 / static_cast<double>(frames), sum.strehl / static_cast<double>(frames)};
}

Observation::Outcome Observation::wait(int64_t until_ns, const std::function<bool()>& done) {
  while (keep_going_()) {
    link_.poll();
    if (done()) return Outcome::done;
    const int64_t now_ns = steady_ns();
    if (now_ns >= until_ns) return Outcome::timed_out;
    link_.sleep_until(std::min(until_ns, now_ns + kLongestSleepNs));
  }
  return Outcome::stopped;
}

void Observation::run(std::function<bool()> keep_going) {
  keep_going_ = std::move(keep_going);
  const auto daemon_present = [&] { return link_.daemon_present(); };
  while (true) {
    Outcome outcome = wait(steady_ns() + kConnectingNs, daemon_present);
    if (outcome == Outcome::timed_out) {
      say(link_.frames_wanted()
              ? "The daemon has sent a mirror nothing yet: `aortc ctl CONFIG status` says why"
              : "No daemon is there: waiting for `aortc run` with this configuration");
      outcome = wait(INT64_MAX, daemon_present);
    }
    if (outcome == Outcome::stopped) return;
    play_while_daemon_present();
  }
}

void Observation::play_while_daemon_present() {
  const auto daemon_gone = [&] { return !link_.daemon_present(); };
  Tally second;
  int64_t second_began_ns = steady_ns();
  for (int64_t due_ns = second_began_ns;;) {
    // Sleeping comes first, so that a daemon on the same core finishes its frame before ours is computed.
    if (wait(due_ns, daemon_gone) != Outcome::timed_out) return;
    // The schedule catches up by at most two periods, so that a stall is not followed by a burst of frames.
    due_ns = std::max(due_ns, steady_ns() - 2 * period_ns_) + period_ns_;

    const double time_s = static_cast<double>(total_.frames) * static_cast<double>(period_ns_) / 1e9;
    announce_steps(time_s);
    const Exposure& exposure = telescope_.expose(time_s, link_.command(), link_.pointing());
    link_.send_frames(exposure.frames);
    const int64_t timeout_ns = link_.loses_packets() ? kCommandTimeoutWithLossNs : kCommandTimeoutNs;
    const Outcome outcome =
        wait(steady_ns() + timeout_ns, [&] { return !link_.awaits_command() || daemon_gone(); });
    if (outcome == Outcome::stopped) return;
    for (Tally* tally : {&second, &total_}) tally->add(exposure, link_);
    if (trace_) trace_->add(exposure, link_);

    if (const int64_t duration_ns = steady_ns() - second_began_ns; duration_ns >= kSecondNs) {
      print_line(std::exchange(second, {}), duration_ns);
      second_began_ns += duration_ns;
    }
  }
}

void Observation::announce_steps(double time_s) {
  const std::vector<Night::Step>& steps = telescope_.night().steps;
  for (; steps_announced_ < steps.size() && steps[steps_announced_].at_s <= time_s; ++steps_announced_)
    say(fmt::format("From frame {}: {}", total_.frames + 1, steps[steps_announced_].description));
}

void Observation::print_line(const Tally& tally, int64_t duration_ns) {
  const std::string remark = remark_ ? remark_(tally) : "";
  say(fmt::format("{:6.0f} Hz  {:7}  residual {:5.0f} nm  Strehl {:.3f}{}{}",
                  1e9 * static_cast<double>(tally.frames) / static_cast<double>(duration_ns),
                  state_name(link_), rms_nm(tally.corrected()), tally.corrected().strehl,
                  tally.unanswered > 0 ? fmt::format("  {} unanswered", tally.unanswered) : "",
                  remark.empty() ? "" : "  " + remark));
  const bool faulted = link_.state() == LoopState::fault;
  if (faulted && !told_of_fault_) say("The daemon stays in fault until `aortc ctl CONFIG close`");
  told_of_fault_ = faulted;
}

void Observation::print_strehl(double wavelength_um) const {
  say(fmt::format("\n{} frames, {} unanswered, Strehl at {} um", total_.frames, total_.unanswered,
                  wavelength_um));
  say(fmt::format("Strehl open    {:.3f}  ({:.0f} nm rms)", total_.open().strehl, rms_nm(total_.open())));
  say(fmt::format("Strehl {}  {:.3f}  ({:.0f} nm rms)", total_.closed == total_.frames ? "closed" : "actual",
                  total_.corrected().strehl, rms_nm(total_.corrected())));
}

}  // namespace aortc::sim
