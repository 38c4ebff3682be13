#include "tests/contract/rig.hpp"

#include <spdlog/fmt/fmt.h>

#include <cmath>
#include <cstring>
#include <stdexcept>
#include <utility>

#include "config/clock.hpp"

namespace aortc::test {
namespace {

constexpr int64_t kPatienceNs = 60 * kSecondNs;

void compare(std::string_view stage, std::span<const float> found, std::span<const Expected> expected) {
  if (found.size() != expected.size()) {
    throw std::runtime_error(
        fmt::format("found {} of {}, expected {}", found.size(), stage, expected.size()));
  }
  for (size_t at = 0; at < found.size(); ++at) {
    const auto [value, tolerance] = expected[at];
    if (std::isnan(value) ? !std::isfinite(found[at]) : std::abs(found[at] - value) <= tolerance) continue;
    throw std::runtime_error(fmt::format("{} {} of {}: found {}, expected {} within {:.3g}", stage, at,
                                         found.size(), found[at], value, tolerance));
  }
}

std::vector<float> copy_of(std::span<const float> values) { return {values.begin(), values.end()}; }

}  // namespace

bool same_bits(const Outputs& one, const Outputs& another) {
  const auto same = [&](std::vector<float> Outputs::*member) {
    return std::ranges::equal(as_bytes(std::span(one.*member)), as_bytes(std::span(another.*member)));
  };
  return same(&Outputs::slopes) && same(&Outputs::correction) && same(&Outputs::command) &&
         one.lit_boxes == another.lit_boxes;
}

Rig::Rig(const EngineChoice& choice, const Scenario& scenario)
    : active_(compiled(scenario)),
      engine_(choice.make(active_->parameters)),
      controller_(active_->parameters.actuators()),
      guard_(active_->parameters, active_->parameters.actuator.offset),
      reference_(scenario) {}

std::unique_ptr<Rig::Generation> Rig::compiled(const Scenario& scenario) {
  return std::make_unique<Generation>(Generation{scenario, compile(settings_of(scenario))});
}

Outputs Rig::run(const Frame& frame, std::span<const uint32_t> cuts) {
  const EngineBuffers& buffers = engine_->buffers();
  const auto await = [&](bool answered, const char* what) {
    if (answered) return;
    throw std::runtime_error(
        fmt::format("{} got no answer: {}", what, engine_->failure().value_or("no error")));
  };

  controller_.prepare_carry(active_->parameters, buffers.carry);
  engine_->begin();
  uint32_t delivered = 0;
  for (const uint32_t cut : cuts) deliver(frame, std::exchange(delivered, cut), cut);
  deliver(frame, delivered, scenario().shape.height);
  await(engine_->finish(steady_ns() + kPatienceNs), "finish");

  Outputs outputs{.correction = copy_of(buffers.correction), .lit_boxes = buffers.lit_boxes[0]};
  const bool integrating = all_finite(buffers.correction);
  const auto correction = integrating ? buffers.correction : controller_.held();
  outputs.command = copy_of(guard_.command(correction, kMillisecondNs));
  const auto achieved = guard_.conclude(correction, integrating);
  if (integrating) controller_.follow(achieved);

  await(engine_->collect(steady_ns() + kPatienceNs), "collect");
  outputs.slopes = copy_of(buffers.slopes);
  engine_->rearm();
  verify(frame, outputs);
  return outputs;
}

void Rig::abandon(const Frame& frame, uint32_t rows) {
  engine_->begin();
  deliver(frame, 0, rows);
}

void Rig::stage(const Scenario& scenario) {
  auto next = compiled(scenario);
  engine_->stage(next->parameters);
  staged_ = std::move(next);
}

// The old parameters are freed, so that a sanitizer sees any later use of them.
void Rig::adopt() {
  engine_->adopt();
  guard_.adopt(staged_->parameters);
  active_ = std::move(staged_);
}

void Rig::deliver(const Frame& frame, uint32_t first_row, uint32_t end_row) {
  const Shape& shape = scenario().shape;
  std::byte* buffer = engine_->buffers().frames[0].data();
  const size_t width = shape.width;
  with_value_type(shape.dtype, [&]<class Raw>(Raw) {
    for (size_t at = first_row * width; at < end_row * width; ++at) {
      const auto raw = static_cast<Raw>(frame[at]);
      std::memcpy(buffer + at * sizeof raw, &raw, sizeof raw);
    }
  });
  engine_->rows_ready(0, end_row);
}

void Rig::verify(const Frame& frame, const Outputs& outputs) {
  const ExpectedSlopes expected = expected_slopes(scenario(), frame);
  compare("slope", outputs.slopes, expected.slopes);
  if (outputs.lit_boxes != expected.lit_boxes) {
    throw std::runtime_error(
        fmt::format("found {} lit boxes, expected {}", outputs.lit_boxes, expected.lit_boxes));
  }
  compare("correction", outputs.correction,
          expected_correction(scenario(), outputs.slopes, engine_->buffers().carry));
  compare("command", outputs.command, reference_.command(scenario(), outputs.slopes));
}

}  // namespace aortc::test
