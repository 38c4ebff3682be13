#include <atomic>

#include "gpu/cuda/common/gpu_engine.hpp"
#include "gpu/cuda/graph/launcher.hpp"
#include "gpu/cuda/runtime/device.hpp"
#include "pipeline/product/held_matrix.hpp"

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

  void upload(Uploader& uploader, const Array& matrix, int bank) {
    held_[bank].update(matrix,
                       [&] { uploader.copy_rows(banks_[bank].data(), pitch_, matrix.values, columns_); });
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
  std::array<HeldMatrix, 2> held_;
};

struct DeviceSide {
  DeviceSide(const ControlParameters& control, Side side)
      : matrix(control.side_matrix(side)),
        vector(control.side_columns(side)),
        result(control.side_rows(side)) {}

  DeviceMatrix matrix;
  DeviceArray<float> vector, result;
};

class GraphEngine final : public GpuEngine {
 public:
  GraphEngine(const Parameters& parameters, const GraphOptions& options)
      : GpuEngine(parameters, options.place, options.group_boxes),
        launch_(options.launch),
        doorbell_(1),
        state_(1),
        device_carry_(parameters.control.outputs()),
        device_columns_(parameters.slopes() + feedback_count(parameters)),
        device_flux_(parameters.fluxes()),
        device_products_(parameters.control.rows()),
        device_modes_(parameters.control.outputs()),
        device_mapped_(mapped_count(parameters)),
        matrix_(parameters.control.matrix),
        modes_to_commands_(parameters.control.modes_to_commands),
        device_sides_{{{parameters.control, Side::modes}, {parameters.control, Side::states}}} {
    describe_pass(parameters);
    SensorViews views{};
    std::ranges::transform(sensors_, views.at, &DeviceSensor::view);
    allocate_tables(view_.tables);
    // Both banks are filled now, so that even the first change copies only what differs.
    for (const int bank : {0, 1}) upload_tables(parameters, bank);
    upload_matrices(parameters.control, 0);
    active_ = staged_ = {&parameters, 0};
    launcher_.emplace(view_, views, pass_matrices(), context_, launch_);
  }

  void launch() override {
    launcher_->start();
    warm_up();
  }

  std::string name() const override { return "graph"; }
  std::string description() const override {
    return place_text() + ", launch " + std::string(name_of(launch_));
  }

  void stage(const Parameters& parameters) override {
    context_.select();
    staged_ = active_;
    uint32_t banks = active_.banks ^ kTableBankBit;
    upload_tables(parameters, bank_in(banks, kTableBankBit));
    // One capture holds the pointers to all matrices, so they change banks together.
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

  // The ring tells a pass that is waiting for a side product that none will be asked for.
  void rearm() noexcept override {
    GpuEngine::rearm();
    if (has_sides_) ring(0);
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

  bool ask_for_frame(uint32_t absent) noexcept override {
    ticket_ = (ticket_ + 1) & kTicketBits;
    ring(absent * kFirstAbsentBit | (has_sides_ ? kSidesOpenBit : 0));
    return launcher_->launch_frame(bank_in(active_.banks, kMatrixBankBit));
  }

  bool ask_for_side(Side side) noexcept override {
    ring(kSidesOpenBit | kSideAskedBit | side_bit(side));
    return launcher_->launch_side(side, bank_in(active_.banks, kMatrixBankBit));
  }

  // Releases the inputs and the rearmed replies to the pull kernel.
  void ring(uint32_t bits) noexcept {
    std::atomic_ref(*doorbell_.data())
        .store(ticket_ | bits | active_.banks | crash_bit_, std::memory_order_release);
  }

  void describe_pass(const Parameters& parameters) {
    const ControlParameters& control = parameters.control;
    view_ = {.doorbell = doorbell_.data(),
             .state = state_.data(),
             .offsets = table_layout_.law(),
             .sensor_count = static_cast<uint32_t>(parameters.sensors.size()),
             .slope_count = static_cast<uint32_t>(parameters.slopes()),
             .flux_count = static_cast<uint32_t>(parameters.fluxes()),
             .feedback_count = static_cast<uint32_t>(feedback_count(parameters)),
             .row_count = static_cast<uint32_t>(control.rows()),
             .output_count = static_cast<uint32_t>(control.outputs()),
             .mapped_count = static_cast<uint32_t>(mapped_count(parameters)),
             .has_boxes = std::ranges::any_of(parameters.sensors,
                                              [](const auto& sensor) { return !sensor.boxes.empty(); }),
             .host_carry = buffers().carry.data(),
             .host_feedback = buffers().feedback.data(),
             .columns = device_columns_.data(),
             .carry = device_carry_.data(),
             .flux = device_flux_.data(),
             .products = device_products_.data(),
             .modes = device_modes_.data(),
             .mapped = device_mapped_.data(),
             .replies = make_replies({})};
  }

  PassMatrices pass_matrices() const {
    PassMatrices matrices{matrix_.banks(), modes_to_commands_.banks()};
    for (const Side side : kSides) {
      const DeviceSide& own = device_sides_[index_of(side)];
      matrices.sides[index_of(side)] = {
          {side_words(side), side_bit(side), own.vector.data(), own.result.data()}, own.matrix.banks()};
    }
    return matrices;
  }

  void upload_matrices(const ControlParameters& control, int bank) {
    matrix_.upload(uploader_, control.matrix, bank);
    modes_to_commands_.upload(uploader_, control.modes_to_commands, bank);
    for (const Side side : kSides)
      device_sides_[index_of(side)].matrix.upload(uploader_, control.side_matrix(side), bank);
  }

  const Launch launch_;
  PinnedArray<uint32_t> doorbell_;
  DeviceArray<PassState> state_;
  DeviceArray<float> device_carry_, device_columns_, device_flux_, device_products_, device_modes_,
      device_mapped_;
  DeviceMatrix matrix_, modes_to_commands_;
  std::array<DeviceSide, kSideCount> device_sides_;
  PassView view_{};

  Generation active_{}, staged_{};
  uint32_t ticket_ = 0;
  uint32_t crash_bit_ = 0;
  std::optional<Launcher> launcher_;  // last, so that the graph stops before any memory is freed
};

}  // namespace

std::optional<std::string> graph_obstacle(const GraphOptions& options) {
  if (auto why = kernel_obstacle(options.place.device, is_persistent(options.launch))) return why;
  return Blas::obstacle();
}

std::unique_ptr<Engine> make_graph_engine(const Parameters& parameters, const GraphOptions& options) {
  if (const auto why = graph_obstacle(options)) throw std::runtime_error(*why);
  auto engine = std::make_unique<GraphEngine>(parameters, options);
  if (!options.place.launch_later) engine->launch();
  return engine;
}

}  // namespace aortc
