#include "daemon/engines/drill.hpp"

#include <algorithm>
#include <atomic>
#include <charconv>
#include <cstdlib>
#include <thread>

#include "base/clock.hpp"
#include "base/error.hpp"

namespace aortc {
namespace {

class DrillEngine final : public Engine {
 public:
  DrillEngine(std::unique_ptr<Engine> engine, std::string_view kind, uint64_t frames)
      : engine_(std::move(engine)), kind_(kind), frames_left_(frames) {}

  std::string name() const override { return engine_->name(); }
  std::string description() const override { return engine_->description() + ", in a " + kind_ + " drill"; }
  const EngineBuffers& buffers() const noexcept override { return engine_->buffers(); }
  bool works_apart() const noexcept override { return engine_->works_apart(); }
  void launch() override { engine_->launch(); }
  void stage(const Parameters& parameters) override { engine_->stage(parameters); }
  std::optional<std::string> failure() override { return crashed_ ? "crash drill" : engine_->failure(); }
  void retire() noexcept override { engine_->retire(); }
  void adopt() noexcept override { engine_->adopt(); }
  void feedback_ready() noexcept override { engine_->feedback_ready(); }
  void begin(size_t sensor) noexcept override { engine_->begin(sensor); }
  void rows_ready(size_t sensor, uint32_t rows) noexcept override { engine_->rows_ready(sensor, rows); }
  bool take_in_place(const void* frame) noexcept override { return engine_->take_in_place(frame); }
  bool collect(int64_t deadline_ns) noexcept override { return engine_->collect(deadline_ns); }
  std::span<const float> side_product(Side side, std::span<const float> vector,
                                      int64_t deadline_ns) noexcept override {
    return engine_->side_product(side, vector, deadline_ns);
  }
  StageTimes take_stage_times() noexcept override { return engine_->take_stage_times(); }
  void rearm() noexcept override { engine_->rearm(); }

  bool finish(int64_t deadline_ns) noexcept override {
    if (frames_left_-- > 0 || (kind_ == "crash" && engine_->crash_for_drill()))
      return engine_->finish(deadline_ns);
    crashed_ = kind_ == "crash";
    while (kind_ == "stall" || (kind_ == "hang" && steady_ns() < deadline_ns)) {
      std::this_thread::sleep_for(std::chrono::milliseconds(1));
    }
    return false;
  }

 private:
  const std::unique_ptr<Engine> engine_;
  const std::string kind_;
  uint64_t frames_left_;
  std::atomic<bool> crashed_ = false;
};

struct Drill {
  std::string_view kind;  // empty for none
  uint64_t frames = 0;
};

Drill drill_in_environment() {
  const char* variable = std::getenv("AORTC_DRILL");
  const std::string_view drill = variable != nullptr ? variable : "";
  if (drill.empty()) return {};
  const auto kind = drill.substr(0, drill.find(':'));
  const auto count = drill.substr(std::min(kind.size() + 1, drill.size()));
  uint64_t frames = 0;
  const auto [stop, error] = std::from_chars(count.data(), count.data() + count.size(), frames);
  if ((kind != "crash" && kind != "hang" && kind != "stall" && kind != "start") || error != std::errc() ||
      stop != count.data() + count.size()) {
    throw InputError("", "AORTC_DRILL",
                     "found " + std::string(drill) + ", expected crash:N, hang:N, stall:N or start:N");
  }
  return {kind, frames};
}

}  // namespace

std::unique_ptr<Engine> with_drill(std::unique_ptr<Engine> engine) {
  const auto [kind, frames] = drill_in_environment();
  if (kind.empty() || kind == "start") return engine;
  return std::make_unique<DrillEngine>(std::move(engine), kind, frames);
}

// The wait is bounded, because the daemon handles no signals until its start is over.
void fail_start_in_drill(const Counter& processed_frames) {
  const auto [kind, frames] = drill_in_environment();
  if (kind != "start") return;
  const int64_t give_up_ns = steady_ns() + 30 * kSecondNs;
  while (processed_frames.get() < frames && steady_ns() < give_up_ns)
    std::this_thread::sleep_for(std::chrono::milliseconds(1));
  throw std::runtime_error("start drill");
}

}  // namespace aortc
