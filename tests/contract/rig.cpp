#include "tests/contract/rig.hpp"

#include <spdlog/fmt/fmt.h>

#include <cmath>
#include <cstring>
#include <stdexcept>
#include <utility>

#include "base/clock.hpp"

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
    const bool finite = std::isfinite(found[at]);
    if (std::isnan(value) ? !finite : finite && std::abs(found[at] - value) <= tolerance) continue;
    throw std::runtime_error(fmt::format("{} {} of {}: found {}, expected {} within {:.3g}", stage, at,
                                         found.size(), found[at], value, tolerance));
  }
}

std::vector<float> copy_of(std::span<const float> values) { return {values.begin(), values.end()}; }

std::vector<Expected> exactly(std::span<const float> values) {
  std::vector<Expected> expected;
  for (const float value : values) expected.push_back({value, 0});
  return expected;
}

// A sensor with one flux may have its signals and its reference multiplied apart, so the product's tolerance
// covers the size of each.
void allow_for_late_division(const Scenario& scenario, std::span<const uint32_t> lit,
                             std::span<Expected> slopes) {
  for (size_t at = 0; at < scenario.sensors.size(); ++at) {
    const Sensor& sensor = scenario.sensors[at];
    const bool has_one_flux =
        sensor.shape.type == "intensities" || (sensor.shape.type == "pyramid" && !sensor.shape.per_pixel);
    for (size_t slope = 0; has_one_flux && lit[at] > 0 && slope < sensor.reference.size(); ++slope)
      slopes[slope].tolerance = kTolerance * std::abs(sensor.reference[slope]);
    slopes = slopes.subspan(sensor.reference.size());
  }
}

template <class T>
void write_input(const std::vector<T>& given, std::vector<T>& written, std::span<T> buffer) {
  written = given.empty() ? std::vector<T>(written.size()) : given;
  if (written.size() != buffer.size()) {
    throw std::runtime_error(
        fmt::format("found a buffer of {} inputs, expected {}", buffer.size(), written.size()));
  }
  copy_values(written, buffer.data());
}

// Copies the pixels that the camera sends in these rows.
void write_rows(const Shape& shape, const Frame& frame, size_t first_row, size_t end_row, Frame& written,
                std::byte* buffer) {
  with_value_type(shape.dtype, [&]<class Raw>(Raw) {
    for (size_t at = 0; at < frame.size(); ++at) {
      const size_t place = shape.pixel_order.empty() ? at : static_cast<size_t>(shape.pixel_order[at]);
      if (place < first_row * shape.width || place >= end_row * shape.width) continue;
      const auto raw = static_cast<Raw>(frame[at]);
      std::memcpy(buffer + place * sizeof raw, &raw, sizeof raw);
      written[at] = static_cast<double>(raw);
    }
  });
}

}  // namespace

bool same_bits(const Outputs& one, const Outputs& another) {
  const auto same = [&](std::vector<float> Outputs::*member) {
    return std::ranges::equal(as_bytes(std::span(one.*member)), as_bytes(std::span(another.*member)));
  };
  return same(&Outputs::slopes) && same(&Outputs::flux) && same(&Outputs::products) &&
         same(&Outputs::correction) && same(&Outputs::sides) && one.lit_boxes == another.lit_boxes;
}

Rig::Rig(const EngineChoice& choice, const Scenario& scenario)
    : rounds_slopes_twice_(choice.rounds_slopes_twice),
      active_(compiled(scenario, nullptr)),
      engine_(choice.make(active_->parameters)) {
  for (const Sensor& sensor : scenario.sensors) written_.frames.emplace_back(sensor.shape.pixels());
  written_.absent.resize(scenario.sensors.size());
  written_.carry.resize(scenario.law.shape.outputs);
  written_.feedback.resize(scenario.law.shape.feedback);
}

std::unique_ptr<Rig::Generation> Rig::compiled(const Scenario& scenario, const Parameters* previous) {
  return std::make_unique<Generation>(
      Generation{scenario, parameters_of(scenario, previous), stored_matrix(scenario)});
}

Outputs Rig::run(const Inputs& inputs, const Delivery& delivery) {
  const EngineBuffers& buffers = engine_->buffers();
  const auto await = [&](bool answered, const char* what) {
    if (answered) return;
    throw std::runtime_error(
        fmt::format("{} got no answer: {}", what, engine_->failure().value_or("no error")));
  };

  write_input(inputs.feedback, written_.feedback, buffers.feedback);
  write_input(inputs.carry, written_.carry, buffers.carry);
  if (delivery.announced) engine_->feedback_ready();
  deliver_all(inputs, delivery);
  write_input(inputs.absent, written_.absent, buffers.absent);

  if (delivery.announced) engine_->start();
  await(engine_->finish(steady_ns() + kPatienceNs), "finish");
  Outputs outputs{.correction = copy_of(buffers.correction),
                  .lit_boxes = {buffers.lit_boxes.begin(), buffers.lit_boxes.end()}};
  await(engine_->collect(steady_ns() + kPatienceNs), "collect");
  outputs.slopes = copy_of(buffers.slopes);
  outputs.flux = copy_of(buffers.flux);
  outputs.products = copy_of(buffers.products);
  std::vector<Expected> expected_sides;
  for (const Side side : kSides) {
    const std::vector<float>& vector = inputs.sides[index_of(side)];
    if (vector.empty()) continue;
    const auto product = engine_->side_product(side, vector, steady_ns() + kPatienceNs);
    await(!product.empty(), "a side product");
    std::ranges::copy(product, std::back_inserter(outputs.sides));
    std::ranges::copy(expected_products(scenario().law.sides[index_of(side)], exactly(vector)),
                      std::back_inserter(expected_sides));
  }
  engine_->rearm();
  compare("side product", outputs.sides, expected_sides);
  verify(outputs);
  return outputs;
}

void Rig::abandon(const Inputs& inputs, uint32_t rows) {
  write_input(inputs.feedback, written_.feedback, engine_->buffers().feedback);
  write_input(inputs.carry, written_.carry, engine_->buffers().carry);
  engine_->feedback_ready();
  for (size_t sensor = 0; sensor < inputs.frames.size(); ++sensor) deliver(inputs, sensor, 0, rows, true);
}

void Rig::stage(const Scenario& scenario) {
  auto next = compiled(scenario, &active_->parameters);
  if (!active_->parameters.same_shape(next->parameters))
    throw std::runtime_error("new values count as a new shape");
  engine_->stage(next->parameters);
  staged_ = std::move(next);
}

// The old parameters are freed, so that a sanitizer sees any later use of them.
void Rig::adopt() {
  engine_->adopt();
  engine_->retire();
  active_ = std::move(staged_);
}

void Rig::discard() {
  engine_->retire();
  staged_.reset();
}

void Rig::deliver_all(const Inputs& inputs, const Delivery& delivery) {
  std::vector<uint32_t> edges{0};
  edges.insert(edges.end(), delivery.cuts.begin(), delivery.cuts.end());
  edges.push_back(kMaxFrameSide);
  std::vector<size_t> turns = delivery.turns;
  const size_t sensors = inputs.frames.size();
  for (size_t turn = 0; turn < edges.size() * sensors; ++turn) turns.push_back(turn % sensors);
  std::vector<size_t> slices(sensors);
  for (const size_t sensor : turns) {
    if (const size_t slice = slices[sensor]++; slice + 1 < edges.size())
      deliver(inputs, sensor, edges[slice], edges[slice + 1], delivery.announced);
  }
}

void Rig::deliver(const Inputs& inputs, size_t sensor, uint32_t first_row, uint32_t end_row, bool announced) {
  const Shape& shape = scenario().sensors[sensor].shape;
  const auto height = static_cast<uint32_t>(shape.height);
  if (inputs.frames[sensor].empty() || first_row >= height) return;
  if (announced && first_row == 0) engine_->begin(sensor);
  write_rows(shape, inputs.frames[sensor], first_row, end_row, written_.frames[sensor],
             engine_->buffers().frames[sensor].data());
  if (announced) engine_->rows_ready(sensor, std::min(end_row, height));
}

// Each stage is checked on the engine's own results from the stage before.
void Rig::verify(const Outputs& outputs) const {
  Measurement joined;
  for (size_t at = 0; at < scenario().sensors.size(); ++at) {
    const Measurement own =
        expected_measurement(scenario().sensors[at], written_.frames[at], written_.absent[at] != 0);
    joined.slopes.insert(joined.slopes.end(), own.slopes.begin(), own.slopes.end());
    joined.flux.insert(joined.flux.end(), own.flux.begin(), own.flux.end());
    if (outputs.lit_boxes.at(at) != own.lit) {
      throw std::runtime_error(
          fmt::format("found {} lit in sensor {}, expected {}", outputs.lit_boxes[at], at, own.lit));
    }
  }
  compare("flux", outputs.flux, joined.flux);
  compare("slope", outputs.slopes, joined.slopes);

  std::vector<Expected> columns = exactly(outputs.slopes);
  allow_for_late_division(scenario(), outputs.lit_boxes, columns);
  for (size_t at = 0; rounds_slopes_twice_ && at < columns.size(); ++at)
    columns[at].tolerance += 2 * joined.slopes[at].tolerance;
  std::ranges::copy(exactly(written_.feedback), std::back_inserter(columns));
  compare("product", outputs.products, expected_products(active_->stored_matrix, columns));
  compare("correction", outputs.correction,
          expected_correction(scenario().law, outputs.products, written_.carry));
}

void run_on_every_engine(Random& random, const Scenario& scenario, int frames) {
  std::vector<Inputs> all(frames);
  for (Inputs& inputs : all) inputs = random_inputs(random, scenario);
  for (const auto& choice : engines()) {
    Rig rig(choice, scenario);
    for (int frame = 0; frame < frames; ++frame) {
      try {
        rig.run(all[frame]);
      } catch (const std::runtime_error& error) {
        throw std::runtime_error(fmt::format("{}, frame {}: {}", choice.label, frame, error.what()));
      }
    }
  }
}

Scenario plain_scenario(const Shape& shape, size_t outputs) {
  const size_t slopes = slopes_of(shape);
  const size_t boxes = boxes_of(shape).size();
  using Floats = std::vector<float>;
  return {.sensors = {{.shape = shape,
                       .dark = Floats(shape.pixels(), 0),
                       .flat = Floats(shape.pixels(), 1),
                       .bad_pixels = Floats(shape.pixels(), 0),
                       .reference = Floats(slopes, 0),
                       .thresholds = Floats(boxes, 0),
                       .box_weights = Floats(boxes, 1)}},
          .law = {.shape = {.outputs = outputs},
                  .matrix = Array::from({outputs, slopes}, Floats(outputs * slopes, 1)),
                  .gain = Floats(outputs, 1),
                  .limit = Floats(outputs, HUGE_VALF)}};
}

}  // namespace aortc::test
