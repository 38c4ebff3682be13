#include "bench/tune/timed_run.hpp"

#include <spdlog/fmt/fmt.h>

#include <nlohmann/json.hpp>

#include "bench/figures.hpp"
#include "bench/tune/isolated.hpp"
#include "daemon/engines/engine_choice.hpp"

namespace aortc::tune {
namespace {

// The period is capped, since a slower camera would leave too few frames for a p99.
constexpr int64_t kLongestPeriodNs = kMillisecondNs;

// Spaces the frames as a camera does. Back to back, they would find the caches warmer and the workers more
// awake than real frames do.
class Pace {
 public:
  explicit Pace(const TuningInput& subject)
      : period_ns_(subject.parameters.period_ns > 0 ? std::min(subject.parameters.period_ns, kLongestPeriodNs)
                                                    : kLongestPeriodNs),
        spin_(subject.settings.flag("realtime.spin")) {}

  // Waits until the next frame is due, and returns the time.
  int64_t await_frame() {
    if (!spin_) std::this_thread::sleep_for(std::chrono::nanoseconds(last_ns_ + period_ns_ - steady_ns()));
    while (steady_ns() < last_ns_ + period_ns_) spin_pause();
    return last_ns_ = steady_ns();
  }

 private:
  const int64_t period_ns_;
  const bool spin_;
  int64_t last_ns_ = 0;
};

Outcome no_answer(Engine& engine) {
  return {Outcome::Verdict::failed, engine.failure().value_or("it did not answer within gpu.timeout_s")};
}

std::string time_in_child(const Knobs& knobs, const TuningInput& subject, const OutputChecker& judge,
                          int64_t duration_ns) {
  Settings settings = subject.settings;
  for (const auto& [key, value] : knobs) settings.set(key, value, "tune");
  const EngineChoice choice(settings);
  auto engine =
      choice.make(subject.parameters, [&](size_t member) { choice.realtime.place_this_thread(member); });
  choice.realtime.place_this_thread(0);
  const Outcome outcome = time_engine(*engine, subject, judge, duration_ns);
  // Cleaning up after a hung GPU would hang too.
  if (outcome.verdict == Outcome::Verdict::failed) std::ignore = engine.release();
  return nlohmann::json{outcome.verdict, outcome.text, outcome.p50_us, outcome.p99_us, outcome.frames}.dump();
}

}  // namespace

Outcome time_engine(Engine& engine, const TuningInput& subject, const OutputChecker& judge,
                    int64_t duration_ns) {
  const int64_t timeout_ns = seconds_to_ns(subject.settings.number("gpu.timeout_s"));
  const int64_t began_ns = steady_ns();
  Pace pace(subject);
  std::vector<int64_t> latencies_ns;
  for (uint64_t frame = 0;
       latencies_ns.size() < subject.samples.size() || steady_ns() < began_ns + duration_ns; ++frame) {
    const size_t sample = frame % subject.samples.size();
    subject.samples[sample].give_to(engine);
    const int64_t seen_ns = pace.await_frame();
    engine.start();
    if (!engine.finish(seen_ns + timeout_ns)) return no_answer(engine);
    const int64_t latency_ns = steady_ns() - seen_ns;
    if (!engine.collect(seen_ns + timeout_ns)) return no_answer(engine);
    if (const auto fault = judge.fault_in(sample, engine.buffers()))
      return {Outcome::Verdict::wrong, fmt::format("in frame {}, {}", frame, *fault)};
    engine.rearm();
    if (frame >= bench::kWarmUpFrames || seen_ns > began_ns + duration_ns / 5)
      latencies_ns.push_back(latency_ns);
  }
  const bench::Spread spread(std::move(latencies_ns));
  return {Outcome::Verdict::right, fmt::format("{} ({})", engine.name(), engine.description()), spread.p50_us,
          spread.p99_us, spread.count};
}

Outcome time_candidate(const Knobs& knobs, const TuningInput& subject, const OutputChecker& judge,
                       int64_t duration_ns, int64_t deadline_ns) {
  try {
    const auto fields = nlohmann::json::parse(
        run_isolated([&] { return time_in_child(knobs, subject, judge, duration_ns); }, deadline_ns));
    return {fields.at(0), fields.at(1), fields.at(2), fields.at(3), fields.at(4)};
  } catch (const std::runtime_error& error) {
    return {Outcome::Verdict::failed, error.what()};
  }
}

}  // namespace aortc::tune
