// The running loop and a replay call an engine's frame methods only through this file. It holds the order of
// a frame's steps and decides nothing: each Step says what was decided.
#pragma once

#include <optional>
#include <utility>

#include "pipeline/command/corrector.hpp"
#include "telemetry/recording/step.hpp"

namespace aortc {

// Where pixels go into an engine. It is false while there is none, and nothing else may then be called.
class FrameInput {
 public:
  FrameInput(FrameEngine* engine) noexcept : engine_(engine) {}

  explicit operator bool() const noexcept { return engine_ != nullptr; }
  std::span<std::byte> buffer(size_t sensor) const noexcept { return engine_->buffers().frames[sensor]; }
  // Call it before a new frame overwrites the buffer.
  void begin_frame(size_t sensor) const noexcept { engine_->begin(sensor); }
  // False if the engine cannot read the frame at this address on the GPU, and needs a copy.
  bool lend_frame(const void* on_gpu) const noexcept { return engine_->take_in_place(on_gpu); }
  // Whether announce_rows() returns at once, rather than working on the rows.
  bool announces_freely() const noexcept { return engine_->works_apart(); }
  void announce_rows(size_t sensor, uint32_t rows) const noexcept { engine_->rows_ready(sensor, rows); }
  void set_absent(size_t sensor, bool absent) const noexcept {
    engine_->buffers().absent[sensor] = absent ? 1 : 0;
  }

 private:
  FrameEngine* engine_;
};

// One frame's later results and side products, from an engine that may stop answering.
class EngineSideProducts final : public SideProducts {
 public:
  EngineSideProducts(FrameEngine& engine, int64_t deadline_ns) : engine_(engine), deadline_ns_(deadline_ns) {}

  // Only the first call asks the engine. False if it is lost.
  [[nodiscard]] bool collect() noexcept {
    if (!std::exchange(collected_, true)) lost_ = !engine_.collect(deadline_ns_);
    return !lost_;
  }
  void add(Side side, std::span<const float> vector, std::span<float> sums) noexcept override {
    if (lost_) return;
    const auto product = engine_.side_product(side, vector, deadline_ns_);
    lost_ = product.empty();
    for (size_t at = 0; at < product.size(); ++at) sums[at] += product[at];
  }
  bool lost() const noexcept { return lost_; }

 private:
  FrameEngine& engine_;
  const int64_t deadline_ns_;
  bool collected_ = false, lost_ = false;
};

// Owns the Corrector, and joins it to the engine and the parameters in use. It allocates only when
// constructed.
class FrameCycle {
 public:
  enum class Outcome {
    done,
    dropped,           // the handler gave no step
    lost_before_send,  // the engine did not answer, and must not be used again
    lost_after_send,
  };

  // `positions` says where all mirrors are. The engine may be null until switch_to().
  FrameCycle(const Parameters& parameters, FrameEngine* engine, std::span<const float> positions)
      : parameters_(&parameters), engine_(engine), corrector_(parameters, positions) {
    prepare_carry();
  }

  const Parameters& parameters() const noexcept { return *parameters_; }
  const Corrector& corrector() const noexcept { return corrector_; }
  bool has_engine() const noexcept { return engine_ != nullptr; }
  bool runs_on(const FrameEngine* engine) const noexcept { return engine != nullptr && engine == engine_; }
  FrameInput input() const noexcept { return engine_; }
  RankParts* parts() const noexcept { return has_engine() ? engine_->parts() : nullptr; }
  // There must be an engine.
  const EngineBuffers& buffers() const noexcept { return engine_->buffers(); }
  StageTimes take_stage_times() noexcept { return has_engine() ? engine_->take_stage_times() : StageTimes(); }

  // Runs one frame and discards it, to warm the caches. False if the engine is lost.
  [[nodiscard]] bool rehearse(int64_t deadline_ns) noexcept {
    if (!engine_->rehearse(deadline_ns)) return false;
    prepare_carry();
    corrector_.warm_cache();
    return true;
  }

  // Turns the pixels in the engine's buffers into a command. The handler is called in this order:
  //   warm_cache()                 while an engine that works apart is busy
  //   decide()                     returns the frame's Step, or null to drop the frame
  //   send()                       the command is ready in the corrector
  //   note_law_updated()           the engine has given all its results
  //   send_offload(place, values)  for each move that is due; returns whether its sink took it
  //   inspect(finite)              the last moment at which the engine's results can be read
  template <class Handler>
  [[nodiscard]] Outcome run_frame(int64_t deadline_ns, Handler& handler) {
    if (engine_->works_apart()) {
      engine_->start();
      corrector_.warm_cache();
      handler.warm_cache();
    }
    if (!engine_->finish(deadline_ns)) return Outcome::lost_before_send;
    const Step* step = handler.decide();
    if (step == nullptr) {
      if (!engine_->collect(deadline_ns)) return Outcome::lost_before_send;
      rearm();
      return Outcome::dropped;
    }
    EngineSideProducts sides(*engine_, deadline_ns);
    const bool correction_finite = steer(*step, sides);
    handler.send();

    // The command has left, so the rest adds nothing to the latency.
    corrector_.conclude();
    if (!sides.collect()) return Outcome::lost_after_send;
    const bool law_finite = corrector_.update_law(step->frame, engine_->buffers(), sides);
    if (sides.lost()) return Outcome::lost_after_send;
    handler.note_law_updated();
    corrector_.offload(
        [&](size_t place, std::span<const float> values) { return handler.send_offload(place, values); });
    handler.inspect(correction_finite && law_finite);
    rearm();
    return Outcome::done;
  }

  // Makes a command with no frame behind it, and calls `send` when it is ready.
  template <class Send>
  void run_command(const Step& step, Send send) {
    corrector_.move(step.mirrors, step.ramp_ns);
    send();
    corrector_.conclude();
  }

  // Carries out a close, release, mark, rewind, abandon or park.
  void act(StepKind kind, MirrorSet mirrors) noexcept {
    if (kind == StepKind::close) {
      corrector_.close(mirrors);
    } else if (kind == StepKind::release) {
      corrector_.release(mirrors);
    } else if (kind == StepKind::mark) {
      corrector_.mark();
    } else if (kind == StepKind::rewind) {
      corrector_.rewind(mirrors);
    } else {
      corrector_.abandon(kind == StepKind::park);
    }
    prepare_carry();
  }

  void place(size_t mirror, std::span<const float> position) noexcept {
    corrector_.place(mirror, position);
    prepare_carry();
  }
  void place_offload(size_t offload, std::span<const float> sum) noexcept {
    corrector_.place_offload(offload, sum);
  }
  void visit_state(StateVisitor& state) { corrector_.visit_state(state); }

  // The running engine adopts what was staged on it, and any other takes its place. With no engine, the
  // parameters stay as they are.
  void switch_to(const Parameters* parameters, FrameEngine* engine, MirrorSet closed) noexcept {
    if (runs_on(engine)) engine_->adopt();
    engine_ = engine;
    if (has_engine() && parameters != parameters_) {
      corrector_.adopt(*parameters, closed);
      parameters_ = parameters;
    }
    prepare_carry();
  }
  void drop_engine() noexcept { engine_ = nullptr; }

 private:
  // Returns whether the engine's correction was fit to use.
  bool steer(const Step& step, EngineSideProducts& sides) noexcept {
    const bool all_move = MirrorSet(step.mirrors) == parameters_->all_mirrors();
    // A plug-in's state must advance only with the frames whose outputs the mirrors take.
    const bool runs_plugin = parameters_->control.plugin.is_used && step.closed != 0 && all_move &&
                             corrector_.outside_limits().none();
    const auto correction =
        runs_plugin ? plugin_correction(step.frame, sides) : engine_->buffers().correction;
    const bool finite = runs_plugin ? !correction.empty() : step.closed == 0 || all_finite(correction);
    const bool integrates = finite && all_move;
    if (step.state != LoopState::fault) corrector_.disturb(step.frame, step.mirrors);
    corrector_.move(step.mirrors, step.ramp_ns, integrates ? step.closed : 0, correction);
    return finite;
  }

  // Empty if it is not finite or the engine is lost, so that the mirrors hold.
  std::span<const float> plugin_correction(uint64_t frame, EngineSideProducts& sides) noexcept {
    if (PluginRunner::needs_collect(parameters_->control) && !sides.collect()) return {};
    const auto correction = corrector_.run_plugin(frame, engine_->buffers(), sides);
    return sides.lost() ? std::span<const float>() : correction;
  }

  void rearm() noexcept {
    engine_->rearm();
    prepare_carry();
  }

  // The engine needs the controller's state anew after anything that changes it.
  void prepare_carry() noexcept {
    if (!has_engine()) return;
    corrector_.prepare(engine_->buffers());
    engine_->feedback_ready();
  }

  const Parameters* parameters_;
  FrameEngine* engine_;  // null while it is replaced, and once it has failed
  Corrector corrector_;
};

}  // namespace aortc
