// Adapt's side of the control socket: a copy of the daemon's settings, and the lease on `controller.adapted`.
#pragma once

#include "client/live_loop.hpp"

namespace aortc::adapt {

// Each call throws std::runtime_error if the daemon has gone or restarted.
class LawLease {
 public:
  static constexpr double kLeaseS = 2;

  // The loop must outlive it.
  explicit LawLease(const LiveLoop& loop);
  // Gives the law back to the operator, if the daemon is still there.
  ~LawLease();
  LawLease(const LawLease&) = delete;
  LawLease& operator=(const LawLease&) = delete;

  // As of the last refresh(), leased values included.
  const Settings& settings() const { return settings_; }
  // Takes in what others have changed, and returns those keys.
  std::vector<std::string> refresh();
  // Whether the daemon has adapted values that this lease did not set.
  bool has_rival() const;

  // These values replace all that are held; none ends the hold. They are sent at the next renew().
  void hold(Values values);
  // Sends the values, unless the settings have changed since refresh(). No renewal can therefore undo an
  // operator's change.
  void renew();
  // The first generation that has the values, or nothing until they have been sent.
  std::optional<uint64_t> held_since() const { return held_since_; }

 private:
  const LiveLoop& loop_;
  Settings settings_;
  uint64_t generation_ = 0;
  Values values_;
  bool daemon_has_values_ = false;
  std::optional<uint64_t> held_since_ = 0;
};

}  // namespace aortc::adapt
