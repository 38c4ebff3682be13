#include "bench/tune/judge.hpp"

#include <algorithm>
#include <cfloat>
#include <cmath>

#include "base/error.hpp"
#include "pipeline/cpu/cpu_engine.hpp"

namespace aortc::tune {
namespace {

constexpr double kSlopeTolerance = 1e-4;  // of a sensor's range; two engines may each be off by 1e-5
constexpr float kNudge = 1e-6F;           // a few roundings of a pixel
constexpr double kStageRounding = 4 * FLT_EPSILON;

using Vectors = std::vector<std::vector<double>>;

// Returns each sample's slopes from the single-threaded cpu engine, with every pixel scaled by `brightness`.
Vectors plain_slopes(const TuningInput& subject, float brightness) {
  Parameters sensing{.reference = subject.parameters.reference};
  for (SensorParameters sensor : subject.parameters.sensors) {
    for (float& flat : sensor.flat) flat *= brightness;
    sensing.sensors.push_back(std::move(sensor));
  }
  const auto engine = make_cpu_engine(sensing, {});
  Vectors slopes;
  for (const Sample& sample : subject.samples) {
    Sample{sample.frames, sample.absent}.give_to(*engine);
    std::ignore = engine->finish(INT64_MAX) && engine->collect(INT64_MAX);
    slopes.emplace_back(engine->buffers().slopes.begin(), engine->buffers().slopes.end());
  }
  return slopes;
}

std::vector<double> range_tolerances(const Parameters& parameters, std::span<const double> slopes) {
  std::vector<double> tolerances;
  for (const SensorParameters& sensor : parameters.sensors) {
    double range = sensor.type == SensorType::pyramid ? 1 : 0;
    for (const Box& box : sensor.boxes) range = std::max<double>(range, std::max(box.width, box.height));
    for (size_t at = 0; at < sensor.slopes(); ++at)
      range = std::max(range, std::abs(slopes[tolerances.size() + at]) + std::abs(sensor.reference[at]));
    tolerances.insert(tolerances.end(), sensor.slopes(), kSlopeTolerance * range);
  }
  return tolerances;
}

template <class Slopes>
std::vector<double> columns_of(const Slopes& slopes, const Sample& sample) {
  std::vector<double> columns(slopes.begin(), slopes.end());
  columns.insert(columns.end(), sample.feedback.begin(), sample.feedback.end());
  return columns;
}

template <class Products>
std::vector<double> outputs_of(const Products& products, const Sample& sample,
                               const ControlParameters& control) {
  std::vector<double> outputs(control.outputs());
  for (size_t at = 0; at < outputs.size(); ++at) {
    outputs[at] = std::clamp<double>(sample.carry[at] - double{control.gain[at]} * products[at],
                                     -control.limit[at], control.limit[at]);
  }
  return outputs;
}

}  // namespace

OutputChecker::OutputChecker(const TuningInput& subject) : subject_(subject) {
  const ControlParameters& control = subject.parameters.control;
  const size_t half_columns = control.precision == Precision::float16 ? subject.parameters.slopes() : 0;
  const Vectors plain = plain_slopes(subject, 1);
  const Vectors dimmer = plain_slopes(subject, 1 - kNudge), brighter = plain_slopes(subject, 1 + kNudge);
  bool lit = subject.parameters.slopes() == 0;
  for (size_t number = 0; number < subject.samples.size(); ++number) {
    const Sample& sample = subject.samples[number];
    const std::vector<double>& slopes = sample.known_slopes.empty() ? plain[number] : sample.known_slopes;
    std::vector<double> tolerances = range_tolerances(subject.parameters, slopes);
    // Rounding may put a pixel on either side of its threshold, and both are right.
    for (size_t at = 0; at < slopes.size(); ++at) {
      tolerances[at] += std::abs(dimmer[number][at] - plain[number][at]) +
                        std::abs(brighter[number][at] - plain[number][at]);
      lit = lit || slopes[at] != 0;
    }
    ExpectedProduct products(control.matrix, columns_of(slopes, sample), half_columns);
    ExpectedProduct mapped(control.modes_to_commands, outputs_of(products.values(), sample, control), 0);
    answers_.push_back({slopes, std::move(tolerances), std::move(products), std::move(mapped)});
  }
  if (!lit)
    throw InputError("", "",
                     "found only slopes of 0, expected frames with light, on which a wrong product shows");
}

std::optional<std::string> OutputChecker::fault_in(size_t sample, const EngineBuffers& buffers) const {
  const ControlParameters& control = subject_.parameters.control;
  const Sample& inputs = subject_.samples[sample];
  const Answer& answer = answers_[sample];
  for (size_t at = 0; at < answer.slopes.size(); ++at) {
    if (auto fault =
            fault_in_value("slope", at, buffers.slopes[at], answer.slopes[at], answer.slope_tolerances[at]))
      return fault;
  }
  if (auto fault = answer.products.fault_in("product", columns_of(buffers.slopes, inputs), buffers.products))
    return fault;
  const std::vector<double> outputs = outputs_of(buffers.products, inputs, control);
  if (control.modal()) return answer.mapped.fault_in("correction", outputs, buffers.correction);
  for (size_t at = 0; at < outputs.size(); ++at) {
    const double size = std::abs(inputs.carry[at]) + std::abs(control.gain[at] * buffers.products[at]);
    if (auto fault =
            fault_in_value("correction", at, buffers.correction[at], outputs[at], kStageRounding * size))
      return fault;
  }
  return std::nullopt;
}

}  // namespace aortc::tune
