#include "pipeline/cpu_engine.hpp"

#include <algorithm>

#include "pipeline/cpu_kernels.hpp"
#include "pipeline/sensor/cpu_sensor.hpp"
#include "pipeline/threads.hpp"

namespace aortc {
namespace {

// Reads the tables and the matrix where Parameters holds them, so staging copies nothing.
class CpuEngine final : public Engine {
 public:
  CpuEngine(const Parameters& parameters, const CpuOptions& options)
      : active_(&parameters),
        staged_(&parameters),
        carry_(parameters.control.outputs()),
        columns_(std::max(parameters.slopes(), parameters.control.columns())),
        flux_(parameters.fluxes()),
        products_(parameters.control.rows()),
        outputs_(parameters.control.outputs()),
        mapped_(parameters.control.modal() ? parameters.actuators() : 0),
        absent_(parameters.sensors.size()),
        lit_boxes_(parameters.sensors.size()),
        instruction_set_(instruction_set()),
        team_(options.threads, options.cores, options.spin) {
    sensors_.reserve(parameters.sensors.size());
    float* flux = flux_.data();
    for (const SensorParameters& sensor : parameters.sensors) {
      frames_.push_back(sensors_.emplace_back(sensor, columns_.data(), flux).frame());
      flux += sensor.fluxes();
    }
    buffers_ = {.frames = frames_,
                .absent = absent_,
                .feedback = std::span(columns_).subspan(parameters.slopes()),
                .carry = carry_,
                .correction = parameters.control.modal() ? mapped_ : outputs_,
                .lit_boxes = lit_boxes_,
                .slopes = std::span(columns_).first(parameters.slopes()),
                .flux = flux_,
                .products = products_};
  }

  std::string name() const override { return "cpu"; }
  std::string description() const override {
    return std::string(instruction_set_) + ", " + std::to_string(team_.members()) + " thread(s)";
  }
  const EngineBuffers& buffers() const noexcept override { return buffers_; }

  void stage(const Parameters& parameters) override { staged_ = &parameters; }
  void adopt() noexcept override {
    active_ = staged_;
    for (size_t sensor = 0; sensor < sensors_.size(); ++sensor) begin(sensor);
  }

  void begin(size_t sensor) noexcept override { sensors_[sensor].restart(); }

  void rows_ready(size_t sensor, uint32_t rows) noexcept override {
    sensors_[sensor].advance(active_->sensors[sensor], active_->reference.data(), rows, team_);
  }

  bool finish(int64_t /*deadline_ns*/) noexcept override {
    for (size_t at = 0; at < sensors_.size(); ++at) {
      const SensorParameters& sensor = active_->sensors[at];
      if (absent_[at] != 0) {
        sensors_[at].blank(sensor);
      } else {
        rows_ready(at, sensor.frame.height);
      }
      lit_boxes_[at] = sensors_[at].lit();
      sensors_[at].restart();  // the next frame may come with no begin()
    }
    const ControlParameters& control = active_->control;
    multiply(control.matrix, columns_, products_);
    for (size_t at = 0; at < outputs_.size(); ++at) {
      outputs_[at] = command_stage(carry_[at], control.gain[at], products_[at], control.limit[at]);
    }
    multiply(control.modes_to_commands, outputs_, mapped_);
    return true;
  }

 private:
  void multiply(const Array& matrix, std::span<const float> vector, std::span<float> products) noexcept {
    if (products.empty()) return;
    team_.run((products.size() + kRowsPerBlock - 1) / kRowsPerBlock, [&](size_t first, size_t end) {
      multiply_rows(matrix.values.data(), vector, first, end, products);
    });
  }

  const Parameters* active_;
  const Parameters* staged_;
  std::vector<CpuSensor> sensors_;
  std::vector<std::span<std::byte>> frames_;
  std::vector<float> carry_, columns_, flux_, products_, outputs_, mapped_;
  std::vector<uint32_t> absent_, lit_boxes_;
  EngineBuffers buffers_;
  const char* instruction_set_;
  Team team_;
};

}  // namespace

std::unique_ptr<Engine> make_cpu_engine(const Parameters& parameters, const CpuOptions& options) {
  return std::make_unique<CpuEngine>(parameters, options);
}

}  // namespace aortc
