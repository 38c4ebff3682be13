#include "gpu/cuda/common/gpu_engine.hpp"
#include "gpu/cuda/graph/device_matrix.hpp"
#include "gpu/cuda/runtime/device.hpp"

namespace aortc {
namespace {

// The host launches each kernel of a `stream` pass after the frame is whole, so more of them would only delay
// it.
size_t band_bytes(const GraphOptions& options) {
  return options.launch == Launch::stream ? SIZE_MAX : options.band_bytes;
}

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
      : GpuEngine(parameters, options.place),
        launch_(options.launch),
        bands_(parameters, band_bytes(options), options.group_boxes),
        state_(1),
        device_carry_(parameters.control.outputs()),
        device_columns_(bands_.vector_size()),
        device_flux_(parameters.fluxes()),
        device_products_(parameters.control.rows()),
        device_modes_(parameters.control.outputs()),
        device_mapped_(mapped_count(parameters)),
        slope_places_(parameters.slopes()),
        matrix_(parameters.control.matrix, bands_.all()),
        modes_to_commands_(parameters.control.modes_to_commands),
        device_sides_{{{parameters.control, Side::modes}, {parameters.control, Side::states}}},
        rows_(parameters.sensors.size()) {
    slope_places_.assign(bands_.slope_places());
    PassPlan plan = plan_pass(parameters);
    // Both banks are filled now, so that even the first change copies only what differs.
    for (const int bank : {0, 1}) upload_tables(parameters, bank);
    upload_matrices(parameters.control, 0);
    active_ = staged_ = {&parameters, 0};
    launcher_.emplace(std::move(plan), doorbell_, context_, launch_);
  }

  void launch() override {
    launcher_->start();
    warm_up();
  }

  std::string name() const override { return "graph"; }
  std::string description() const override {
    return place_text() + ", launch " + std::string(name_of(launch_)) + ", " +
           std::to_string(bands_.all().size()) + " band(s)";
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

  // A persistent graph changes matrix now, ahead of the next frame.
  void adopt() noexcept override {
    active_ = staged_;
    start_afresh();
  }

  void feedback_ready() noexcept override {
    if (released_bands_ > 0) void_attempt();
    feedback_ready_ = true;
    release_bands();
  }

  void begin(size_t sensor) noexcept override {
    rows_[sensor] = 0;
    in_place_bit_ = 0;
    if (has_begun(sensor)) void_attempt();
  }

  void rows_ready(size_t sensor, uint32_t rows) noexcept override {
    rows_[sensor] = rows;
    release_bands();
  }

  bool take_in_place(const void* frame) noexcept override {
    if (rows_.size() > 1) return false;
    doorbell_.set_detail(reinterpret_cast<uintptr_t>(frame));
    in_place_bit_ = kInPlaceBit;
    return true;
  }

  // The new attempt also tells a pass that is waiting for a side product that none will be asked for.
  void rearm() noexcept override {
    GpuEngine::rearm();
    in_place_bit_ = 0;
    start_afresh();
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
    for (uint32_t left = absent; left != 0; left &= left - 1) {
      if (has_begun(std::countr_zero(left))) void_attempt();
    }
    ring(kFinalBit | absent * kFirstAbsentBit | (has_sides_ ? kSidesOpenBit : 0) | crash_bit_);
    return launcher_->launch_frame(bank_in(active_.banks, kMatrixBankBit));
  }

  bool ask_for_side(Side side) noexcept override {
    ring(kSidesOpenBit | kSideAskedBit | side_bit(side));
    return launcher_->launch_side(side, bank_in(active_.banks, kMatrixBankBit));
  }

  void ring(uint32_t bits) noexcept { doorbell_.ring(bits | active_.banks | in_place_bit_); }

  bool has_begun(size_t sensor) const noexcept {
    return released_bands_ > 0 && bands_.all()[released_bands_ - 1].parts[sensor].rows > 0;
  }

  void void_attempt() noexcept {
    doorbell_.next_attempt();
    released_bands_ = 0;
    ring(0);
  }

  void start_afresh() noexcept {
    std::ranges::fill(rows_, 0);
    feedback_ready_ = false;
    void_attempt();
  }

  // Whole frames are left to finish(), which follows at once and spares the later bands their polls.
  void release_bands() noexcept {
    const auto is_whole = [](uint32_t rows, const SensorParameters& sensor) {
      return rows == sensor.frame.height;
    };
    if (!feedback_ready_ || std::ranges::equal(rows_, active_.parameters->sensors, is_whole)) return;
    const uint32_t ready = bands_.ready(rows_);
    if (std::exchange(released_bands_, ready) != ready) ring(ready * kReleasedBand);
  }

  PassView view_of_pass(const Parameters& parameters) {
    const ControlParameters& control = parameters.control;
    PassView view{.doorbell = doorbell_.on_gpu(),
                  .state = state_.data(),
                  .offsets = table_layout_.law(),
                  .sensor_count = static_cast<uint32_t>(parameters.sensors.size()),
                  .slope_count = static_cast<uint32_t>(parameters.slopes()),
                  .flux_count = static_cast<uint32_t>(parameters.fluxes()),
                  .feedback_count = static_cast<uint32_t>(feedback_count(parameters)),
                  .row_count = static_cast<uint32_t>(control.rows()),
                  .output_count = static_cast<uint32_t>(control.outputs()),
                  .mapped_count = static_cast<uint32_t>(mapped_count(parameters)),
                  .last_band = static_cast<uint32_t>(bands_.all().size() - 1),
                  .host_carry = buffers().carry.data(),
                  .host_feedback = buffers().feedback.data(),
                  .columns = device_columns_.data(),
                  .slope_places = slope_places_.data(),
                  .carry = device_carry_.data(),
                  .flux = device_flux_.data(),
                  .products = device_products_.data(),
                  .modes = device_modes_.data(),
                  .mapped = device_mapped_.data(),
                  .replies = make_replies({})};
    allocate_tables(view.tables);
    return view;
  }

  BandView view_of_band(uint32_t number) {
    BandView view{.number = number};
    for (size_t at = 0; at < sensors_.size(); ++at) {
      const BandPart& part = bands_.all()[number].parts[at];
      const DeviceArray<uint32_t>& slots = slots_.emplace_back(part.slots.size());
      slots.assign(part.slots);
      view.sensors[at] = {sensors_[at].view(), slots.data(), static_cast<uint32_t>(part.slots.size()),
                          part.first_word, part.end_word};
      view.sensors[at].point_count = part.points;
      view.has_boxes |= !part.slots.empty();
    }
    return view;
  }

  PassPlan plan_pass(const Parameters& parameters) {
    PassPlan plan{.view = view_of_pass(parameters), .modes_to_commands = modes_to_commands_.banks()};
    for (uint32_t at = 0; at < bands_.all().size(); ++at)
      plan.bands.push_back(
          {view_of_band(at), matrix_.banks(at), device_columns_.data() + bands_.all()[at].first_column});
    for (const Side side : kSides) {
      const DeviceSide& own = device_sides_[index_of(side)];
      plan.sides[index_of(side)] = {{side_words(side), side_bit(side), own.vector.data(), own.result.data()},
                                    own.matrix.banks()};
    }
    return plan;
  }

  void upload_matrices(const ControlParameters& control, int bank) {
    matrix_.upload(uploader_, control.matrix, bank);
    modes_to_commands_.upload(uploader_, control.modes_to_commands, bank);
    for (const Side side : kSides)
      device_sides_[index_of(side)].matrix.upload(uploader_, control.side_matrix(side), bank);
  }

  const Launch launch_;
  const Bands bands_;
  DeviceArray<PassState> state_;
  DeviceArray<float> device_carry_, device_columns_, device_flux_, device_products_, device_modes_,
      device_mapped_;
  DeviceArray<uint32_t> slope_places_;
  std::vector<DeviceArray<uint32_t>> slots_;
  DeviceMatrix matrix_, modes_to_commands_;
  std::array<DeviceSide, kSideCount> device_sides_;

  Generation active_{}, staged_{};
  std::vector<uint32_t> rows_;  // that have arrived of each sensor
  bool feedback_ready_ = false;
  uint32_t released_bands_ = 0;
  uint32_t in_place_bit_ = 0, crash_bit_ = 0;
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
