#include "pipeline/cpu/cpu_engine.hpp"

#include <algorithm>
#include <array>
#include <numeric>
#include <utility>

#include "base/clock.hpp"
#include "pipeline/common/denormals.hpp"
#include "pipeline/common/threads.hpp"
#include "pipeline/cpu/cpu_kernels.hpp"
#include "pipeline/cpu/cpu_sensor.hpp"
#include "pipeline/product/parted_product.hpp"
#include "pipeline/product/reference_products.hpp"
#include "pipeline/sensor/arrival_order.hpp"

namespace aortc {
namespace {

using Parts = std::vector<PartedProduct::Part>;

PartedProduct::Part columns_from(size_t first, size_t end) {
  std::vector<uint32_t> columns(end - first);
  std::iota(columns.begin(), columns.end(), first);
  return {std::move(columns)};
}

PartedProduct whole_product(const Array& matrix, const CpuOptions& options, WorkerPool& pool) {
  return {matrix,
          {columns_from(0, matrix.values.empty() ? 0 : matrix.shape[1])},
          options.most_packed_bytes,
          pool};
}

void add_values(std::span<const float> terms, float* sums) noexcept {
  for (size_t at = 0; at < terms.size(); ++at) sums[at] += terms[at];
}

// Reads the sensors' tables where Parameters holds them.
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
        pool_(options.threads, options.enter_worker, options.spin),
        sensors_(make_sensors()),
        product_(parameters.control.matrix, matrix_parts(), options.most_packed_bytes, pool_),
        mapping_(whole_product(parameters.control.modes_to_commands, options, pool_)),
        sides_{whole_product(parameters.control.side_matrix(Side::modes), options, pool_),
               whole_product(parameters.control.side_matrix(Side::states), options, pool_)},
        references_(reference_products_.of(parameters)) {
    for (CpuSensor& sensor : sensors_) frames_.push_back(sensor.frame());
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
    return std::string(instruction_set_) + (product_.is_packed(0) ? ", packed rows, " : ", rows in place, ") +
           std::to_string(pool_.members()) + " thread(s)";
  }
  const EngineBuffers& buffers() const noexcept override { return buffers_; }

  void stage(const Parameters& parameters) override {
    product_.stage(parameters.control.matrix);
    mapping_.stage(parameters.control.modes_to_commands);
    for (const Side side : kSides) sides_[index_of(side)].stage(parameters.control.side_matrix(side));
    spare_references_ = reference_products_.of(parameters);
    has_staged_references_ = true;
    staged_ = &parameters;
  }

  void retire() noexcept override {
    product_.retire();
    mapping_.retire();
    for (PartedProduct& side : sides_) side.retire();
    has_staged_references_ = false;
    staged_ = active_;
  }

  void adopt() noexcept override {
    active_ = staged_;
    if (std::exchange(has_staged_references_, false)) references_.swap(spare_references_);
    product_.adopt();
    mapping_.adopt();
    for (PartedProduct& side : sides_) side.adopt();
    for (CpuSensor& sensor : sensors_) sensor.restart();
  }

  void feedback_ready() noexcept override {
    const FlushDenormals flush;
    product_.restart(feedback_part());
    product_.complete(feedback_part(), columns_);
  }

  void begin(size_t sensor) noexcept override {
    sensors_[sensor].restart();
    product_.restart(sensor);
  }

  void rows_ready(size_t sensor, uint32_t rows) noexcept override {
    const FlushDenormals flush;
    lap_ns_ = steady_ns();
    advance(sensor, rows);
  }

  bool finish(int64_t /*deadline_ns*/) noexcept override {
    const FlushDenormals flush;
    lap_ns_ = steady_ns();
    std::ranges::fill(products_, 0.0F);
    for (size_t at = 0; at < sensors_.size(); ++at) {
      const SensorParameters& sensor = active_->sensors[at];
      if (absent_[at] != 0) {
        sensors_[at].blank(sensor);
      } else {
        advance(at, sensor.frame.height);
        add_product(at);
      }
      lit_boxes_[at] = sensors_[at].lit();
      begin(at);  // the next frame may come with no begin()
    }
    product_.complete(feedback_part(), columns_);
    add_values(product_.take(feedback_part()), products_.data());
    end_lap(Stage::product);
    const ControlParameters& control = active_->control;
    for (size_t at = 0; at < outputs_.size(); ++at) {
      outputs_[at] = command_stage(carry_[at], control.gain[at], products_[at], control.limit[at]);
    }
    mapping_.complete(0, outputs_);
    copy_values(mapping_.take(0), mapped_.data());
    end_lap(Stage::command);
    return true;
  }

  bool collect(int64_t /*deadline_ns*/) noexcept override {
    for (size_t at = 0; at < sensors_.size(); ++at)
      sensors_[at].divide_signals(active_->sensors[at], active_->reference.data());
    return true;
  }

  std::span<const float> side_product(Side side, std::span<const float> vector,
                                      int64_t /*deadline_ns*/) noexcept override {
    const FlushDenormals flush;
    PartedProduct& product = sides_[index_of(side)];
    product.complete(0, vector);
    return product.take(0);
  }

  StageTimes take_stage_times() noexcept override { return std::exchange(stages_, {}); }

 private:
  void advance(size_t sensor, uint32_t rows) noexcept {
    const SensorParameters& parameters = active_->sensors[sensor];
    sensors_[sensor].advance(parameters, active_->reference.data(), rows, product_.writer(sensor));
    end_lap(Stage::slopes);
    product_.advance(sensor, sensors_[sensor].factors_known(parameters));
    end_lap(Stage::product);
  }

  void add_product(size_t sensor) noexcept {
    const auto terms = product_.take(sensor);
    if (!active_->sensors[sensor].shares_light()) return add_values(terms, products_.data());
    const float flux = sensors_[sensor].lit_flux();
    const float* reference = references_[sensor].values.data();
    for (size_t row = 0; row < terms.size(); ++row)
      products_[row] += divided_product(terms[row], flux, reference[row]);
  }

  void end_lap(Stage stage) noexcept {
    const int64_t now_ns = steady_ns();
    stages_[stage] += now_ns - std::exchange(lap_ns_, now_ns);
  }

  std::vector<CpuSensor> make_sensors() {
    std::vector<CpuSensor> sensors;
    float* flux = flux_.data();
    for (const SensorParameters& sensor : active_->sensors) {
      sensors.emplace_back(sensor, columns_.data(), flux, pool_);
      flux += sensor.fluxes();
    }
    return sensors;
  }

  // The feedback keeps float32, since rounding it would move the law's poles.
  Parts matrix_parts() const {
    Parts parts;
    for (const SensorParameters& sensor : active_->sensors)
      parts.push_back({slopes_in_arrival_order(sensor), active_->control.precision});
    parts.push_back(columns_from(active_->slopes(), columns_.size()));
    return parts;
  }

  size_t feedback_part() const noexcept { return sensors_.size(); }

  const Parameters* active_;
  const Parameters* staged_;
  std::vector<float> carry_, columns_, flux_, products_, outputs_, mapped_;
  std::vector<uint32_t> absent_, lit_boxes_;
  std::vector<std::span<std::byte>> frames_;
  EngineBuffers buffers_;
  StageTimes stages_;
  int64_t lap_ns_ = 0;
  const char* instruction_set_;
  WorkerPool pool_;
  std::vector<CpuSensor> sensors_;
  PartedProduct product_, mapping_;
  std::array<PartedProduct, kSideCount> sides_;
  ReferenceProducts reference_products_;
  std::vector<Array> references_, spare_references_;  // the loop thread only swaps them, and so frees nothing
  bool has_staged_references_ = false;
};

}  // namespace

std::unique_ptr<Engine> make_cpu_engine(const Parameters& parameters, const CpuOptions& options) {
  return std::make_unique<CpuEngine>(parameters, options);
}

}  // namespace aortc
