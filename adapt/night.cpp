#include "adapt/night.hpp"

#include <spdlog/spdlog.h>

#include <thread>

#include "adapt/pilot.hpp"
#include "adapt/spare_cores.hpp"
#include "base/error.hpp"
#include "cli/stop_signals.hpp"
#include "daemon/host/log.hpp"
#include "pipeline/control/adapted_law.hpp"

namespace aortc::adapt {
namespace {

constexpr int64_t kRenewEveryNs = 400 * kMillisecondNs, kLongestWaitNs = 20 * kMillisecondNs;

Values operator_law(const Settings& settings) {
  Values values;
  for (const std::string_view key : kLawKeys) {
    if (settings.has(key)) values[std::string(key)] = settings.value(key);
  }
  return values;
}

bool any_starts_with(const std::vector<std::string>& keys, std::string_view start) {
  return std::ranges::any_of(keys, [&](const std::string& key) { return key.starts_with(start); });
}

class Night {
 public:
  Night(const LiveLoopArguments& link, const TunerOptions& options) : link_(link), options_(options) {}

  void run() {
    log_as_service();
    for (std::string last_trouble; !stop_.arrived();
         std::this_thread::sleep_for(std::chrono::milliseconds(250))) {
      try {
        serve(LiveLoop(link_), last_trouble);
      } catch (const std::exception& error) {
        if (is_final_ || (!has_started_ && dynamic_cast<const InputError*>(&error) != nullptr)) throw;
        if (std::exchange(last_trouble, error.what()) != error.what())
          spdlog::warn("waiting: {}", error.what());
      }
    }
  }

 private:
  // Serves one run of the daemon.
  void serve(const LiveLoop& loop, std::string& last_trouble) {
    keep_off_cores(loop.settings());
    LawLease lease(loop);
    await_rival(lease);
    if (overruled_law_ == operator_law(lease.settings())) overruled_law_.reset();
    Reporter reporter(loop, lease.settings());
    std::optional<Pilot> pilot;
    const auto start_pilot = [&] { pilot.emplace(lease, reporter, options_, !overruled_law_, fallbacks_); };
    start_pilot();
    SampleStream samples(loop, {"modes", "modes.applied"});
    has_started_ = true;
    last_trouble.clear();
    spdlog::info("watching loop {}", lease.settings().text("name"));

    for (int64_t due_ns = 0, polled_ns = 0; !stop_.arrived();) {
      if (const auto sample = samples.poll(kLongestWaitNs)) pilot->take(*sample);
      pilot->poll();
      const int64_t now_ns = steady_ns();
      if (now_ns - polled_ns > kLongestWaitNs) {
        polled_ns = now_ns;
        reporter.poll();
      }
      if (now_ns < due_ns && lease.held_since()) continue;
      due_ns = now_ns + kRenewEveryNs;
      const Settings before = lease.settings();
      const auto keys = lease.refresh();
      if (lease.has_rival()) refuse_rival();
      reporter.note_changes(keys);
      follow_operator(keys, before, lease.settings(), reporter);
      // The daemon has then dropped the overlay, as it has if the lease ran out.
      if (any_starts_with(keys, "controller.") || any_starts_with(keys, "reconstructor.") ||
          any_starts_with(keys, "rate_hz")) {
        start_pilot();
      } else if (any_starts_with(keys, "adapt.ncpa")) {
        pilot->read_ncpa();
      }
      lease.renew();
    }
  }

  // The values may be those of an adapt that has just died.
  void await_rival(LawLease& lease) {
    const int64_t give_up_ns = steady_ns() + seconds_to_ns(2 * LawLease::kLeaseS);
    while (lease.has_rival() && !stop_.arrived()) {
      if (steady_ns() > give_up_ns) refuse_rival();
      std::this_thread::sleep_for(std::chrono::milliseconds(100));
      lease.refresh();
    }
  }

  [[noreturn]] void refuse_rival() {
    is_final_ = true;
    throw InputError("", kAdaptedSection,
                     "found another aortc adapt at work on this loop, expected only one");
  }

  void follow_operator(const std::vector<std::string>& keys, const Settings& before, const Settings& after,
                       const Reporter& reporter) {
    constexpr std::string_view kBasis = "reconstructor.modes_to_commands";
    // A calibration sets the law before its basis, or with it, and does not mean to overrule adapt. Any law
    // that an operator chose was for the old modes.
    if (std::ranges::count(keys, kBasis) > 0) {
      overruled_law_.reset();
      return;
    }
    if (std::ranges::find_first_of(keys, kLawKeys) == keys.end()) return;
    if (overruled_law_) {
      if (operator_law(after) == *overruled_law_ && operator_law(before) != *overruled_law_)
        overruled_law_.reset();
      return;
    }
    overruled_law_ = operator_law(before);
    reporter.announce("operator", true,
                      "the operator has set the law, which stays until that change is undone, a basis is set "
                      "or adapt restarts");
  }

  StopSignals stop_;
  const LiveLoopArguments& link_;
  const TunerOptions& options_;
  bool has_started_ = false, is_final_ = false;
  std::optional<Values> overruled_law_;  // what the operator's law was before their change
  uint64_t fallbacks_ = 0;
};

}  // namespace

void adapt_until_stopped(const LiveLoopArguments& link, const TunerOptions& options) {
  Night(link, options).run();
}

}  // namespace aortc::adapt
