#include <atomic>

#include "config/clock.hpp"
#include "gpu/cuda/device_sensor.hpp"
#include "gpu/cuda/launcher.hpp"
#include "gpu/cuda/reply.hpp"
#include "gpu/cuda/uploader.hpp"

namespace aortc {
namespace {

// Both banks of a matrix, which may have no values.
class DeviceMatrix {
 public:
  explicit DeviceMatrix(const Array& matrix)
      : rows_(matrix.values.empty() ? 0 : matrix.shape[0]),
        columns_(matrix.values.empty() ? 0 : matrix.shape[1]),
        pitch_(whole_words(columns_)),
        banks_{DeviceArray<float>(rows_ * pitch_), DeviceArray<float>(rows_ * pitch_)} {}

  void upload(Uploader& uploader, const Array& matrix, int bank) const {
    uploader.copy_rows(banks_[bank].data(), pitch_, matrix.values, columns_);
  }
  MatrixBanks banks() const {
    return {{banks_[0].data(), banks_[1].data()},
            static_cast<int>(rows_),
            static_cast<int>(columns_),
            static_cast<int>(pitch_)};
  }

 private:
  size_t rows_, columns_, pitch_;
  std::array<DeviceArray<float>, 2> banks_;
};

size_t feedback_count(const Parameters& parameters) {
  return parameters.can_close() ? parameters.control.columns() - parameters.slopes() : 0;
}

size_t mapped_count(const Parameters& parameters) {
  return parameters.control.modal() ? parameters.actuators() : 0;
}

bool share_matrices(const ControlParameters& one, const ControlParameters& another) {
  return one.matrix.values.data() == another.matrix.values.data() &&
         one.modes_to_commands.values.data() == another.modes_to_commands.values.data();
}

class GraphEngine final : public Engine {
 public:
  GraphEngine(const Parameters& parameters, const GraphOptions& options)
      : options_(options),
        doorbell_(1),
        carry_(parameters.control.outputs()),
        feedback_(feedback_count(parameters)),
        absent_(parameters.sensors.size()),
        correction_(parameters.control.modal() ? mapped_count(parameters) : parameters.control.outputs()),
        lit_boxes_(parameters.sensors.size()),
        slopes_(parameters.slopes()),
        flux_(parameters.fluxes()),
        products_(parameters.control.rows()),
        state_(1),
        device_carry_(parameters.control.outputs()),
        device_columns_(parameters.slopes() + feedback_count(parameters)),
        device_flux_(parameters.fluxes()),
        device_products_(parameters.control.rows()),
        device_modes_(parameters.control.outputs()),
        device_mapped_(mapped_count(parameters)),
        matrix_(parameters.control.matrix),
        modes_to_commands_(parameters.control.modes_to_commands),
        uploader_(frame_on_bus_) {
    describe_pass(parameters);
    SensorViews views{};
    size_t first_flux = 0;
    for (size_t at = 0; at < parameters.sensors.size(); ++at) {
      const DeviceSensor& sensor = sensors_.emplace_back(parameters.sensors[at], first_flux, table_layout_);
      views.at[at] = sensor.view();
      frames_.push_back(sensor.frame());
      first_flux += parameters.sensors[at].fluxes();
    }
    for (auto& bank : view_.tables) bank = tables_.emplace_back(table_layout_.floats()).data();
    upload_tables(parameters, 0);
    upload_matrices(parameters.control, 0);
    active_ = staged_ = {&parameters, 0};
    buffers_ = {.frames = frames_,
                .absent = absent_,
                .feedback = feedback_.span(),
                .carry = carry_.span(),
                .correction = correction_.values(),
                .lit_boxes = lit_boxes_.values(),
                .slopes = slopes_.values(),
                .flux = flux_.values(),
                .products = products_.values()};
    launcher_.emplace(view_, views, matrix_.banks(), modes_to_commands_.banks(), options);
    warm_up();
  }

  std::string name() const override { return "graph"; }
  std::string description() const override {
    return gpu_info(options_.device).value_or(GpuInfo{}).name + ", launch " +
           std::string(name_of(options_.launch));
  }
  const EngineBuffers& buffers() const noexcept override { return buffers_; }

  void stage(const Parameters& parameters) override {
    check(cudaSetDevice(options_.device), "be selected");
    staged_ = active_;
    uint32_t banks = active_.banks ^ kTableBankBit;
    upload_tables(parameters, bank_in(banks, kTableBankBit));
    // One capture holds the pointers to both matrices, so they change banks together.
    if (!share_matrices(parameters.control, active_.parameters->control)) {
      banks ^= kMatrixBankBit;
      upload_matrices(parameters.control, bank_in(banks, kMatrixBankBit));
    }
    staged_ = {&parameters, banks};
  }

  std::optional<std::string> failure() override { return launcher_->failure(); }

  // Ringing with the old ticket lets a persistent graph change matrix now, ahead of the next frame.
  void adopt() noexcept override {
    active_ = staged_;
    ring(0);
  }

  bool finish(int64_t deadline_ns) noexcept override {
    ticket_ = (ticket_ + 1) & kTicketBits;
    uint32_t absent_bits = 0;
    for (size_t at = 0; at < absent_.size(); ++at)
      absent_bits |= absent_[at] != 0 ? kFirstAbsentBit << at : 0;
    ring(absent_bits);
    frame_on_bus_.store(true, std::memory_order_relaxed);
    return launcher_->launch_frame(bank_in(active_.banks, kMatrixBankBit)) &&
           correction_.await(deadline_ns) && lit_boxes_.await(deadline_ns);
  }

  bool collect(int64_t deadline_ns) noexcept override {
    const bool arrived =
        slopes_.await(deadline_ns) && flux_.await(deadline_ns) && products_.await(deadline_ns);
    frame_on_bus_.store(false, std::memory_order_relaxed);
    return arrived;
  }

  void rearm() noexcept override {
    correction_.expect();
    lit_boxes_.expect();
    slopes_.expect();
    flux_.expect();
    products_.expect();
  }

  bool crash_for_drill() noexcept override {
    crash_bit_ = kCrashBit;
    return true;
  }

 private:
  struct Generation {
    const Parameters* parameters;
    uint32_t banks;  // as doorbell bits
  };

  // Releases the inputs and the rearmed replies to the pull kernel.
  void ring(uint32_t absent_bits) noexcept {
    std::atomic_ref(*doorbell_.data())
        .store(ticket_ | absent_bits | active_.banks | crash_bit_, std::memory_order_release);
  }

  void describe_pass(const Parameters& parameters) {
    const ControlParameters& control = parameters.control;
    view_ = {.doorbell = doorbell_.data(),
             .state = state_.data(),
             .reference_offset = table_layout_.reserve(parameters.slopes()),
             .gain_offset = table_layout_.reserve(control.outputs()),
             .limit_offset = table_layout_.reserve(control.outputs()),
             .sensor_count = static_cast<uint32_t>(parameters.sensors.size()),
             .slope_count = static_cast<uint32_t>(parameters.slopes()),
             .flux_count = static_cast<uint32_t>(parameters.fluxes()),
             .feedback_count = static_cast<uint32_t>(feedback_count(parameters)),
             .row_count = static_cast<uint32_t>(control.rows()),
             .output_count = static_cast<uint32_t>(control.outputs()),
             .mapped_count = static_cast<uint32_t>(mapped_count(parameters)),
             .host_carry = carry_.data(),
             .host_feedback = feedback_.data(),
             .columns = device_columns_.data(),
             .carry = device_carry_.data(),
             .flux = device_flux_.data(),
             .products = device_products_.data(),
             .modes = device_modes_.data(),
             .mapped = device_mapped_.data(),
             .host_correction = correction_.words(),
             .host_lit_boxes = lit_boxes_.words(),
             .host_slopes = slopes_.words(),
             .host_flux = flux_.words(),
             .host_products = products_.words()};
  }

  void upload_tables(const Parameters& parameters, int bank) {
    float* tables = tables_[bank].data();
    uploader_.copy(tables + view_.reference_offset, parameters.reference);
    uploader_.copy(tables + view_.gain_offset, parameters.control.gain);
    uploader_.copy(tables + view_.limit_offset, parameters.control.limit);
    for (size_t at = 0; at < sensors_.size(); ++at)
      sensors_[at].upload(uploader_, parameters.sensors[at], tables);
  }

  void upload_matrices(const ControlParameters& control, int bank) {
    matrix_.upload(uploader_, control.matrix, bank);
    modes_to_commands_.upload(uploader_, control.modes_to_commands, bank);
  }

  // Shows that the launch works, and spares the first real frame from being the first.
  void warm_up() {
    const int64_t deadline_ns = steady_ns() + 30 * kSecondNs;
    for (int frame = 0; frame < 3; ++frame) {
      if (!finish(deadline_ns) || !collect(deadline_ns)) {
        throw std::runtime_error("the GPU does not answer: " + failure().value_or("no reply in 30 s"));
      }
      rearm();
    }
  }

  const GraphOptions options_;
  PinnedArray<uint32_t> doorbell_;
  PinnedArray<float> carry_, feedback_;
  std::vector<uint32_t> absent_;
  Reply<float> correction_;
  Reply<uint32_t> lit_boxes_;
  Reply<float> slopes_, flux_, products_;
  std::vector<DeviceSensor> sensors_;
  std::vector<std::span<std::byte>> frames_;
  EngineBuffers buffers_;

  DeviceArray<PassState> state_;
  DeviceArray<float> device_carry_, device_columns_, device_flux_, device_products_, device_modes_,
      device_mapped_;
  DeviceMatrix matrix_, modes_to_commands_;
  TableLayout table_layout_;
  std::vector<DeviceArray<float>> tables_;  // two banks
  PassView view_{};

  Generation active_{}, staged_{};
  uint32_t ticket_ = 0;
  uint32_t crash_bit_ = 0;
  alignas(64) std::atomic<bool> frame_on_bus_{false};  // a hint, which publishes nothing
  alignas(64) Uploader uploader_;
  std::optional<Launcher> launcher_;  // last, so that the graph stops before any memory is freed
};

}  // namespace

std::unique_ptr<Engine> make_graph_engine(const Parameters& parameters, const GraphOptions& options) {
  if (const auto why = graph_obstacle(options)) throw std::runtime_error(*why);
  check(cudaSetDevice(options.device), "be selected");
  return std::make_unique<GraphEngine>(parameters, options);
}

}  // namespace aortc
