// One run of `aortc tune`: engines that are wrong, crash or hang.
#include <sys/wait.h>
#include <unistd.h>

#include <cmath>
#include <csignal>
#include <cstring>

#include "base/clock.hpp"
#include "base/scratch_folder.hpp"
#include "bench/tune/isolated.hpp"
#include "bench/tune/timed_run.hpp"
#include "daemon/engines/engine_choice.hpp"
#include "tests/pipeline/small_loop.hpp"
#include "tests/support/catch.hpp"

namespace aortc::tune {
namespace {

using Output = std::span<const float> EngineBuffers::*;

// The cpu engine, but that in one frame the last value of one output is off.
class SpoiltEngine final : public Engine {
 public:
  SpoiltEngine(const Parameters& parameters, Output output, float error)
      : engine_(make_cpu_engine(parameters, {})), output_(output), error_(error) {}

  std::string name() const override { return "spoilt"; }
  std::string description() const override { return {}; }
  const EngineBuffers& buffers() const noexcept override { return engine_->buffers(); }
  void stage(const Parameters& /*parameters*/) override {}
  void adopt() noexcept override {}
  std::span<const float> side_product(Side /*side*/, std::span<const float> /*vector*/,
                                      int64_t /*deadline_ns*/) noexcept override {
    return {};
  }
  void feedback_ready() noexcept override { engine_->feedback_ready(); }
  bool finish(int64_t deadline_ns) noexcept override {
    const bool finished = engine_->finish(deadline_ns) && engine_->collect(deadline_ns);
    if (frames_++ == 7) const_cast<float&>((buffers().*output_).back()) += error_;
    return finished;
  }

 private:
  const std::unique_ptr<Engine> engine_;
  const Output output_;
  const float error_;
  int frames_ = 0;
};

Array wavy(size_t rows, size_t columns) {
  std::vector<float> values(rows * columns);
  for (size_t at = 0; at < values.size(); ++at) values[at] = 0.1F * std::sin(static_cast<float>(at * at));
  return Array::from({rows, columns}, std::move(values));
}

Settings loop_with_matrix(bool modal = false) {
  Settings settings =
      test::small_loop({{"reconstructor.matrix", wavy(modal ? 2 : 3, 12)}, {"controller.gain", 0.5}});
  if (modal) settings.set("reconstructor.modes_to_commands", wavy(3, 2));
  return settings;
}

}  // namespace

TEST_CASE("one value that is off in one frame makes an engine wrong, and names its stage") {
  const TuningInput subject = TuningInput::with_made_up_frames(loop_with_matrix(GENERATE(false, true)));
  const OutputChecker judge(subject);
  const auto outcome_with = [&](Output output, float error) {
    SpoiltEngine engine(subject.parameters, output, error);
    return time_engine(engine, subject, judge, 0);
  };
  CHECK(outcome_with(&EngineBuffers::slopes, 0).right());
  const std::tuple<Output, float, const char*> faults[] = {
      {&EngineBuffers::slopes, 1e-3F, "in frame 7, slope 11 "},
      {&EngineBuffers::products, 1e-5F, "in frame 7, product "},
      {&EngineBuffers::correction, 1e-6F, "in frame 7, correction 2 "},
      {&EngineBuffers::correction, NAN, "in frame 7, correction 2 "}};
  for (const auto& [output, error, text] : faults) {
    const Outcome outcome = outcome_with(output, error);
    CAPTURE(text, outcome.text);
    CHECK(outcome.verdict == Outcome::Verdict::wrong);
    CHECK(outcome.text.starts_with(text));
  }
}

TEST_CASE("a pixel just at its threshold may count or not") {
  Settings settings = loop_with_matrix();
  settings.set("sensors.wfs.centroid.threshold", 100.0);
  settings.set("sensors.wfs.centroid.threshold_mode", std::string("zero"));
  TuningInput subject = TuningInput::with_made_up_frames(settings);
  for (Sample& sample : subject.samples)
    std::memcpy(sample.frames[0].data(), std::array<uint16_t, 1>{100}.data(), 2);
  settings.set("sensors.wfs.centroid.threshold", double{std::nextafter(100.0F, 0.0F)});
  const Parameters rounded_otherwise = compile(settings);
  const Outcome outcome =
      time_engine(*make_cpu_engine(rounded_otherwise, {}), subject, OutputChecker(subject), 0);
  CAPTURE(outcome.text);
  CHECK(outcome.right());
}

TEST_CASE("work that crashes, throws or hangs ends only its own process") {
  const int64_t far_ns = steady_ns() + 30 * kSecondNs;
  CHECK(run_isolated([] { return std::string(100'000, 'x'); }, far_ns).size() == 100'000);
  CHECK_THROWS_WITH(run_isolated([] { return std::to_string(raise(SIGKILL)); }, far_ns),
                    "it was ended by signal 9");
  CHECK_THROWS_WITH(run_isolated([]() -> std::string { throw std::logic_error("no GPU"); }, far_ns),
                    "no GPU");
  CHECK_THROWS_WITH(run_isolated([] { return std::to_string(pause()); }, steady_ns()),
                    "it did not end in the time that it had");
  CHECK(waitpid(-1, nullptr, WNOHANG) == -1);
}

TEST_CASE("pinned settings spell out a tuning, and no longer need its file") {
  Settings settings = loop_with_matrix();
  settings.set("engine", std::string("cpu"));
  settings.set("gpu.l2_percent", 10.0);
  const Knobs knobs{{"engine", "cpu"},
                    {"gpu.launch", "tail"},
                    {"gpu.residency", false},
                    {"gpu.block_rows", 64.0},
                    {"gpu.sensor_blocks", 9.0},
                    {"gpu.l2_percent", 70.0},
                    {"cpu.threads", static_cast<double>(std::min<size_t>(2, allowed_cores().size()))}};
  REQUIRE(knobs.size() == std::size(kKnobKeys));
  const ScratchFolder folder;
  settings.set("tuning", (folder.path() / "tuning.json").string());
  Tuning{TuningTarget::here(settings, compile(settings)), knobs}.write(settings.text("tuning"));

  const Settings pinned = EngineChoice(settings).pinned(settings);
  CHECK_FALSE(pinned.has("tuning"));
  for (const auto& [key, value] : knobs) {
    CAPTURE(key);
    CHECK(pinned.value(key) == (key == "gpu.l2_percent" ? Value(10.0) : value));
  }
}

}  // namespace aortc::tune
