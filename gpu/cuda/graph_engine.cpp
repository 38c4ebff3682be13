#include <atomic>
#include <bit>
#include <cwchar>
#include <utility>

#include "config/clock.hpp"
#include "gpu/cuda/launcher.hpp"
#include "gpu/cuda/uploader.hpp"
#include "pipeline/threads.hpp"

namespace aortc {
namespace {

constexpr size_t whole_words(size_t floats) { return (floats + 3) / 4 * 4; }

// Host memory that the GPU answers into. Each word announces itself by no longer being kAwaited.
template <class T>
class Reply {
 public:
  explicit Reply(size_t count) : memory_(count) { expect(); }

  uint32_t* words() const noexcept { return reinterpret_cast<uint32_t*>(memory_.data()); }
  std::span<const T> values() const noexcept { return memory_.span(); }

  void expect() noexcept { std::memset(memory_.data(), 0xff, values().size_bytes()); }

  bool await(int64_t deadline_ns) const noexcept {
    static_assert(sizeof(wchar_t) == sizeof(T) &&
                  kAwaited == ~0U);  // wmemchr is libc's vector search for a word
    const auto* next = reinterpret_cast<const wchar_t*>(memory_.data());
    const auto* end = next + values().size();
    for (unsigned polls = 1, rounds_overdue = 0; rounds_overdue < kGraceRounds; ++polls) {
      next = std::wmemchr(next, static_cast<wchar_t>(kAwaited), end - next);
      // Makes the next search read memory again, and keeps reads of the values after the last one.
      std::atomic_thread_fence(std::memory_order_acquire);
      if (next == nullptr) return true;
      spin_pause();
      if (polls % 1024 == 0 && steady_ns() > deadline_ns) ++rounds_overdue;
    }
    return false;
  }

 private:
  // Some milliseconds of polling past the deadline, since it may be this thread that stalled, not the GPU.
  static constexpr unsigned kGraceRounds = 256;

  PinnedArray<T> memory_;
};

struct SensorMemory {
  explicit SensorMemory(const SensorParameters& sensor)
      : frame(sensor.frame.padded_bytes()), pixels(sensor.dark.size()), boxes(sensor.boxes.size()) {
    boxes.assign(sensor.boxes);
  }

  PinnedArray<std::byte> frame;
  DeviceArray<float> pixels;
  DeviceArray<Box> boxes;
};

class GraphEngine final : public Engine {
 public:
  GraphEngine(const Parameters& parameters, const GraphOptions& options)
      : options_(options),
        doorbell_(1),
        carry_(parameters.outputs()),
        correction_(parameters.outputs()),
        lit_boxes_(parameters.sensors.size()),
        slopes_(parameters.slopes()),
        state_(1),
        device_carry_(parameters.outputs()),
        device_slopes_(parameters.slopes()),
        product_(parameters.outputs()),
        matrix_pitch_(whole_words(parameters.slopes())),
        uploader_(frame_on_bus_) {
    describe_pass(parameters);
    for (int bank = 0; bank < 2; ++bank) {
      view_.tables[bank] = tables_.emplace_back(table_floats_).data();
      matrices_.emplace_back(parameters.outputs() * matrix_pitch_);
    }
    upload_tables(parameters, 0);
    upload_matrix(parameters, 0);
    active_ = staged_ = {&parameters, 0};
    buffers_ = {frames_, carry_.span(), correction_.values(), lit_boxes_.values(), slopes_.values()};
    launcher_.emplace(
        view_, MatrixBanks{{matrices_[0].data(), matrices_[1].data()}, static_cast<int>(matrix_pitch_)},
        options);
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
    if (parameters.matrix.values.data() != active_.parameters->matrix.values.data()) {
      banks ^= kMatrixBankBit;
      upload_matrix(parameters, bank_in(banks, kMatrixBankBit));
    }
    staged_ = {&parameters, banks};
  }

  std::optional<std::string> failure() override { return launcher_->failure(); }

  // Ringing with the old ticket lets a persistent graph change matrix now, ahead of the next frame.
  void adopt() noexcept override {
    active_ = staged_;
    ring();
  }

  bool finish(int64_t deadline_ns) noexcept override {
    ticket_ = (ticket_ + 1) & kTicketBits;
    ring();
    frame_on_bus_.store(true, std::memory_order_relaxed);
    return launcher_->launch_frame(bank_in(active_.banks, kMatrixBankBit)) &&
           correction_.await(deadline_ns) && lit_boxes_.await(deadline_ns);
  }

  bool collect(int64_t deadline_ns) noexcept override {
    const bool arrived = slopes_.await(deadline_ns);
    frame_on_bus_.store(false, std::memory_order_relaxed);
    return arrived;
  }

  void rearm() noexcept override {
    correction_.expect();
    lit_boxes_.expect();
    slopes_.expect();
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

  // Releases the frame, the carry and the rearmed replies to the pull kernel.
  void ring() noexcept {
    std::atomic_ref(*doorbell_.data()).store(ticket_ | active_.banks | crash_bit_, std::memory_order_release);
  }

  uint32_t reserve_table(size_t floats) {
    return static_cast<uint32_t>(std::exchange(table_floats_, table_floats_ + whole_words(floats)));
  }

  void describe_pass(const Parameters& parameters) {
    view_ = {.doorbell = doorbell_.data(),
             .state = state_.data(),
             .reference_offset = reserve_table(parameters.slopes()),
             .gain_offset = reserve_table(parameters.outputs()),
             .slope_count = static_cast<uint32_t>(parameters.slopes()),
             .output_count = static_cast<uint32_t>(parameters.outputs()),
             .host_carry = carry_.data(),
             .carry = device_carry_.data(),
             .slopes = device_slopes_.data(),
             .product = product_.data(),
             .host_correction = correction_.words(),
             .host_lit_boxes = lit_boxes_.words(),
             .host_slopes = slopes_.words()};
    for (const auto& sensor : parameters.sensors) {
      const SensorMemory& memory = sensors_.emplace_back(sensor);
      frames_.push_back(memory.frame.span().first(sensor.frame.bytes()));
      uint32_t lanes = 1;
      for (const Box& box : sensor.boxes) lanes = std::clamp<uint32_t>(box.width, lanes, 32);
      view_.sensors[view_.sensor_count++] = {
          .frame = memory.frame.data(),
          .pixels = memory.pixels.data(),
          .boxes = memory.boxes.data(),
          .frame_words = static_cast<uint32_t>((sensor.frame.bytes() + 15) / 16),
          .width = sensor.frame.width,
          .box_count = static_cast<uint32_t>(sensor.boxes.size()),
          .lanes_per_box_log2 = static_cast<uint32_t>(std::bit_width(lanes - 1)),
          .dark_offset = reserve_table(sensor.dark.size()),
          .flat_offset = reserve_table(sensor.flat.size()),
          .rule_offset = reserve_table(sizeof(CentroidRule) / sizeof(float)),
          .layout = sensor.layout,
          .dtype = sensor.frame.dtype};
    }
  }

  void upload_tables(const Parameters& parameters, int bank) {
    float* tables = tables_[bank].data();
    uploader_.copy(tables + view_.reference_offset, parameters.reference);
    uploader_.copy(tables + view_.gain_offset, parameters.gain);
    for (size_t at = 0; at < parameters.sensors.size(); ++at) {
      const SensorParameters& sensor = parameters.sensors[at];
      const SensorView& view = view_.sensors[at];
      uploader_.copy(tables + view.dark_offset, sensor.dark);
      uploader_.copy(tables + view.flat_offset, sensor.flat);
      uploader_.copy(tables + view.rule_offset,
                     std::bit_cast<std::array<float, sizeof(CentroidRule) / sizeof(float)>>(sensor.rule));
    }
  }

  void upload_matrix(const Parameters& parameters, int bank) {
    uploader_.copy_rows(matrices_[bank].data(), matrix_pitch_, parameters.matrix.values, parameters.slopes());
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
  PinnedArray<float> carry_;
  Reply<float> correction_;
  Reply<uint32_t> lit_boxes_;
  Reply<float> slopes_;
  std::vector<SensorMemory> sensors_;
  std::vector<std::span<std::byte>> frames_;
  EngineBuffers buffers_;

  DeviceArray<PassState> state_;
  DeviceArray<float> device_carry_, device_slopes_, product_;
  std::vector<DeviceArray<float>> tables_, matrices_;  // two banks of each
  size_t table_floats_ = 0;
  const size_t matrix_pitch_;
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
