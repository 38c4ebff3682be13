#include "daemon/loop/tape_writer.hpp"

#include <charconv>

namespace aortc {
namespace {

class StateRecorder final : public StateVisitor {
 public:
  explicit StateRecorder(Tape& tape) : tape_(tape) {}

 private:
  void visit(const Name& name, DataType dtype, std::span<std::byte> values) override {
    std::array<char, 64> text{};
    char* end = std::ranges::copy(name.owner, text.data()).out;
    if (name.place) end = std::to_chars(end, end + 2, *name.place).ptr;
    *end++ = '.';
    end = std::ranges::copy(name.part, end).out;
    tape_.append({RecordKind::state_name}, std::as_bytes(std::span(text.data(), end)));
    tape_.append({.kind = RecordKind::state_values, .dtype = dtype}, values);
  }

  Tape& tape_;
};

}  // namespace

RowShapes row_shapes(const Parameters& parameters, bool with_pixels) noexcept {
  RowShapes shapes{
      .slopes = static_cast<uint32_t>(parameters.slopes()),
      .modes = static_cast<uint32_t>(parameters.control.has_basis() ? parameters.control.outputs() : 0),
      .actuators = static_cast<uint32_t>(parameters.actuators())};
  for (size_t at = 0; with_pixels && at < parameters.sensors.size(); ++at) {
    const FrameFormat& frame = parameters.sensors[at].frame;
    shapes.pixels[at] = {frame.width, frame.height, frame.dtype};
  }
  return shapes;
}

void TapeWriter::frame(Step step, const Arrival& arrival, const FrameCycle& cycle,
                       Gatherer& gatherer) noexcept {
  if (tape_ == nullptr) return;
  const Parameters& parameters = cycle.parameters();
  const EngineBuffers& buffers = cycle.buffers();
  for (size_t at = 0; at < parameters.sensors.size(); ++at) {
    if (buffers.absent[at] != 0) {
      step.absent |= static_cast<uint16_t>(1U << at);
    } else if (keeps_pixels_) {
      tape_->append({RecordKind::pixels, static_cast<uint8_t>(at)},
                    arrival.lent.empty() ? buffers.frames[at] : arrival.lent);
    }
  }
  if (!gatherer.still_whole(arrival)) return frame_lost();
  append_floats(RecordKind::slopes, 0, buffers.slopes);
  if (parameters.control.has_basis())
    append_floats(RecordKind::modes, 0, buffers.products.first(parameters.control.outputs()));
  close_group(step, cycle);
}

void TapeWriter::event(Step step, const FrameCycle& cycle) noexcept {
  if (tape_ == nullptr) return;
  step.utc_ns = utc_ns();
  close_group(step, cycle);
  snapshot_due_ = snapshot_due_ || step.adopts();
  if (step.kind == StepKind::state) mark_trouble(step);
}

void TapeWriter::placement(const Step& step, FrameCycle& cycle) noexcept {
  if (tape_ == nullptr) return;
  snapshot(cycle, /*begins_segment=*/true);
  event(step, cycle);
}

void TapeWriter::mark_trouble(const Step& step) noexcept {
  if (step.state == LoopState::fault) {
    if (step.cause != Cause::unclean_exit && step.cause != Cause::earlier_fault &&
        step.cause != Cause::position_unknown)
      tape_->mark_fault(step.cause);
  } else if (step.state != LoopState::hold || step.cause == Cause::request) {
    tape_->mark_onset(0);
  } else if (tape_->onset() == 0) {
    tape_->mark_onset(tape_->end());
  }
}

void TapeWriter::frame_lost() noexcept {
  if (tape_ == nullptr) return;
  tape_->discard();
  tape_->append({RecordKind::frame_lost}, {});
  tape_->commit();
  snapshot_due_ = true;
}

void TapeWriter::snapshot_if_due(FrameCycle& cycle) noexcept {
  if (tape_ == nullptr) return;
  const bool asked = tape_->take_snapshot_request();
  if (asked || snapshot_due_ || tape_->end() - snapshot_end_ >= tape_->capacity() / kSnapshotsPerTape)
    snapshot(cycle, /*begins_segment=*/false);
}

void TapeWriter::snapshot(FrameCycle& cycle, bool begins_segment) noexcept {
  const uint64_t position = tape_->end();
  snapshot_due_ = false;
  const Snapshot snapshot{tape_->newest_snapshot(), report_.generation.get(), report_.sequence.get(),
                          row_shapes(cycle.parameters(), keeps_pixels_), begins_segment ? 1U : 0U};
  tape_->append({RecordKind::snapshot}, std::as_bytes(std::span(&snapshot, 1)));
  StateRecorder taper(*tape_);
  cycle.visit_state(taper);
  tape_->append({RecordKind::state_end}, {});
  if (tape_->commit()) tape_->mark_snapshot(position);
  snapshot_end_ = tape_->end();
}

void TapeWriter::append_floats(RecordKind kind, size_t place, std::span<const float> values) noexcept {
  if (!values.empty())
    tape_->append({kind, static_cast<uint8_t>(place), DataType::float32}, std::as_bytes(values));
}

void TapeWriter::close_group(Step step, const FrameCycle& cycle) noexcept {
  for (size_t at = 0; step.sends() && at < cycle.parameters().mirrors.size(); ++at)
    append_floats(RecordKind::commands, at, cycle.corrector().command(at));
  step.sequence = report_.sequence.get();
  step.generation = report_.generation.get();
  tape_->append({RecordKind::step}, std::as_bytes(std::span(&step, 1)));
  if (!tape_->commit()) frame_lost();
}

}  // namespace aortc
