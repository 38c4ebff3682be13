// The rules of "States" and "Faults" in docs/operating.md, on a clock that the test turns.
#include "daemon/loop/loop_state_machine.hpp"

#include "base/clock.hpp"
#include "tests/support/catch.hpp"

namespace aortc {
namespace {

constexpr MirrorSet kFirstMirror = 0b01, kSecondMirror = 0b10, kBothMirrors = 0b11;

struct TwoMirrorStates : LoopStateMachine::Effects {
  using Acts = std::vector<std::pair<StepKind, MirrorSet>>;

  explicit TwoMirrorStates(bool start_closed = true, bool supervised = true)
      : states(*this, kBothMirrors, start_closed, supervised) {}

  void act(StepKind kind, MirrorSet mirrors) noexcept override { acts.emplace_back(kind, mirrors); }
  void reset_checks() noexcept override {}
  void accept_light() noexcept override { ++lights_accepted; }
  void announce_state() noexcept override { ++announcements; }

  void start_and_close() {
    states.start({}, now_ns);
    states.close_as_configured(Refusal::none, now_ns);
    acts.clear();
  }
  Refusal order(Order kind, MirrorSet mirrors = kBothMirrors) {
    return states.obey(kind, mirrors, Refusal::none, now_ns);
  }
  // They come a millisecond apart.
  void frames(int count, const FrameHealth& health = {}) {
    while (count-- > 0) {
      now_ns += kMillisecondNs;
      states.before_command(health, now_ns);
      states.after_command(health, safety, now_ns);
      states.on_clock(safety, now_ns);
    }
  }
  void silence(int64_t duration_ns) { states.on_clock(safety, now_ns += duration_ns); }
  std::string condition() const {
    return std::string(name_of(states.state())) + " " + std::string(name_of(states.cause()));
  }

  SafetyParameters safety{.frame_timeout_ns = kSecondNs,
                          .hold_ns = 10 * kSecondNs,
                          .resume_frames = 3,
                          .slow_mirror_ns = kSecondNs};
  int64_t now_ns = 1000 * kSecondNs;
  Acts acts;
  int lights_accepted = 0, announcements = 0;
  LoopStateMachine states;
};

TEST_CASE_METHOD(TwoMirrorStates,
                 "start: closed waits for the obstacles to go, unless a request or a fault comes first") {
  states.start({}, now_ns);
  states.close_as_configured(Refusal::no_mirror, now_ns);
  CHECK(condition() == "open start");
  std::string expected = "closed start";
  SECTION("nothing") {}
  SECTION("a request") {
    order(Order::open);
    expected = "open start";
  }
  SECTION("a fault") {
    states.fault(Cause::mirror_lost, now_ns);
    expected = "fault mirror_lost";
  }
  states.close_as_configured(Refusal::none, now_ns);
  CHECK(condition() == expected);
}

TEST_CASE_METHOD(TwoMirrorStates,
                 "only a start that lacked nothing but a position goes on once it is reported") {
  const auto [last_run, at_start, once_known] =
      GENERATE(table<LoopStateMachine::LastRun, std::string, std::string>(
          {{{true, true, true}, "fault unclean_exit", "fault unclean_exit"},
           {{false, true, true}, "fault earlier_fault", "fault earlier_fault"},
           {{false, false, true}, "fault position_unknown", "closed start"}}));
  states.start(last_run, now_ns);
  CHECK(condition() == at_start);
  states.note_positions_known(now_ns);
  states.close_as_configured(Refusal::none, now_ns);
  CHECK(condition() == once_known);
}

TEST_CASE_METHOD(TwoMirrorStates, "the clock on frames starts with the first frame") {
  start_and_close();
  silence(3600 * kSecondNs);
  CHECK(condition() == "closed start");
  frames(1);
  silence(kSecondNs - 1);
  CHECK(condition() == "closed start");
  silence(1);
  CHECK(condition() == "hold frame_timeout");
  silence(10 * kSecondNs - 1);
  CHECK(condition() == "hold frame_timeout");
  CHECK(acts.empty());
  silence(1);
  CHECK(condition() == "fault frame_timeout");
  CHECK(acts == Acts{{StepKind::abandon, kBothMirrors}});
}

TEST_CASE_METHOD(TwoMirrorStates,
                 "a bad frame holds at once, and only an unbroken run of good ones resumes") {
  const auto [bad, held] = GENERATE(table<FrameHealth, std::string>({{{.fresh = false}, "hold frame_timeout"},
                                                                     {{.lit = false}, "hold low_light"},
                                                                     {{.dim = true}, "hold low_light"},
                                                                     {{.frozen = true}, "hold frozen"}}));
  start_and_close();
  frames(1, bad);
  CHECK(condition() == held);
  frames(2);
  frames(1, bad);
  frames(2);
  silence(kSecondNs);
  frames(2);
  frames(5, {.stale = true});
  CHECK(condition() == held);
  frames(1);
  CHECK(condition() == "closed resumed");
}

TEST_CASE_METHOD(TwoMirrorStates, "trouble is a fault once it has lasted a second without a break") {
  const auto [trouble, fault] = GENERATE(table<FrameHealth, std::string>(
      {{{.finite = false}, "fault non_finite"}, {{.saturated = kSecondMirror}, "fault saturation"}}));
  start_and_close();
  frames(1000, trouble);
  frames(1);
  frames(1000, trouble);
  CHECK(condition() == "closed start");
  frames(1, trouble);
  CHECK(condition() == fault);
  CHECK(states.culprits() == trouble.saturated);
  frames(100);
  CHECK(condition() == fault);
}

TEST_CASE_METHOD(TwoMirrorStates, "time in which a slow driver keeps up makes up for a tenth as much") {
  start_and_close();
  frames(1);
  frames(900, {.mirror_lagging = kSecondMirror});
  frames(1000);
  frames(199, {.mirror_lagging = kSecondMirror});
  CHECK(condition() == "closed start");
  frames(1, {.mirror_lagging = kSecondMirror});
  CHECK(condition() == "fault mirror_stalled");
  CHECK(states.culprits() == kSecondMirror);
}

TEST_CASE_METHOD(TwoMirrorStates, "an open or paused loop ignores darkness and silence") {
  const auto [stop, stopped] =
      GENERATE(table<Order, std::string>({{Order::open, "open request"}, {Order::pause, "hold request"}}));
  start_and_close();
  order(stop);
  frames(20, {.lit = false});
  frames(20);
  silence(3600 * kSecondNs);
  CHECK(condition() == stopped);
}

TEST_CASE("frames never change the state of a loop that is not supervised") {
  TwoMirrorStates loop(/*start_closed=*/true, /*supervised=*/false);
  loop.start_and_close();
  loop.frames(2000, {.lit = false, .swinging = kFirstMirror});
  loop.silence(3600 * kSecondNs);
  CHECK(loop.condition() == "closed start");
}

TEST_CASE_METHOD(TwoMirrorStates, "the loop is closed while any mirror is") {
  start_and_close();
  const int announced = announcements;
  CHECK(order(Order::pause, kFirstMirror) == Refusal::none);
  CHECK(states.closed() == kSecondMirror);
  CHECK(announcements == announced + 1);
  order(Order::flatten, kSecondMirror);
  CHECK(condition() == "hold request");
  CHECK(order(Order::resume, kSecondMirror) == Refusal::not_closed);
  order(Order::resume);
  CHECK(states.closed() == kFirstMirror);
  CHECK(lights_accepted == 0);
  order(Order::close);
  order(Order::close);
  CHECK(lights_accepted == 1);
  CHECK(acts == Acts{{StepKind::release, kSecondMirror},
                     {StepKind::close, kFirstMirror},
                     {StepKind::close, kSecondMirror}});
}

TEST_CASE_METHOD(TwoMirrorStates, "a fault keeps its first cause, and only close or flatten ends it") {
  start_and_close();
  frames(1, {.swinging = kSecondMirror});
  states.fault(Cause::mirror_lost, now_ns, kFirstMirror);
  CHECK(states.culprits() == kSecondMirror);
  for (const Order refused : {Order::open, Order::pause, Order::resume})
    CHECK(order(refused) == Refusal::faulted);
  CHECK(states.obey(Order::close, kBothMirrors, Refusal::no_mirror, now_ns) == Refusal::no_mirror);
  CHECK(condition() == "fault unstable");
  const bool closes = GENERATE(true, false);
  order(closes ? Order::close : Order::flatten);
  CHECK(condition() == (closes ? "closed request" : "open request"));
}

TEST_CASE_METHOD(TwoMirrorStates, "a stall counts from the first dropped command until one is taken") {
  states.note_delivery(kBothMirrors, kFirstMirror, {}, now_ns);
  states.note_delivery(kBothMirrors, kFirstMirror, {}, now_ns + kSecondNs / 2);
  CHECK(states.stalled() == kSecondMirror);
  CHECK(!states.stall_is_overdue(safety, now_ns + kSecondNs - 1));
  CHECK(states.stall_is_overdue(safety, now_ns + kSecondNs));
  states.note_delivery(kBothMirrors, kBothMirrors, {}, now_ns + kSecondNs);
  CHECK(!states.stall_is_overdue(safety, now_ns + 2 * kSecondNs));
}

TEST_CASE_METHOD(TwoMirrorStates,
                 "an exit parks, refuses orders, and waits half a second after the last step") {
  start_and_close();
  states.begin_exit(now_ns);
  states.begin_exit(now_ns);
  CHECK(condition() == "open exit");
  CHECK(acts == Acts{{StepKind::park, kBothMirrors}});
  CHECK(order(Order::close) == Refusal::stopping);
  CHECK(states.ends_cleanly(/*mirrors_at_park=*/false));  // Nothing has been sent yet.
  states.note_delivery(kBothMirrors, kBothMirrors, kFirstMirror, now_ns += kSecondNs);
  CHECK(!states.exit_is_overdue(now_ns + kSecondNs / 2));
  CHECK(states.exit_is_overdue(now_ns + kSecondNs / 2 + 1));
  CHECK(!states.ends_cleanly(/*mirrors_at_park=*/false));
  CHECK(states.ends_cleanly(/*mirrors_at_park=*/true));

  states.lose_engine(now_ns);
  CHECK(condition() == "fault engine_failure");
  CHECK(acts.back().first == StepKind::park);
  CHECK(!states.ends_cleanly(/*mirrors_at_park=*/true));
}

TEST_CASE_METHOD(TwoMirrorStates, "a neighbour limit that acts for a second is told of once") {
  CHECK(!states.has_been_restrained(true, now_ns));
  CHECK(!states.has_been_restrained(true, now_ns + kSecondNs - 1));
  CHECK(states.has_been_restrained(true, now_ns + kSecondNs));
  CHECK(!states.has_been_restrained(true, now_ns + 2 * kSecondNs));
}

}  // namespace
}  // namespace aortc
