#include "gpu/cuda/common/gpu_engine.hpp"
#include "gpu/cuda/resident/kernel.hpp"
#include "gpu/cuda/runtime/device.hpp"
#include "gpu/plan/box_records.hpp"
#include "gpu/plan/readout.hpp"
#include "gpu/plan/tiles.hpp"
#include "pipeline/product/reference_products.hpp"

namespace aortc {
namespace resident {
namespace {

DeviceFigures figures_of(int device, uint32_t multiprocessors) {
  return {
      .multiprocessors = multiprocessors,
      .shared_bytes = device_attribute(cudaDevAttrMaxSharedMemoryPerBlockOptin, device) - kFixedSharedBytes,
      .l2_bytes = static_cast<size_t>(device_attribute(cudaDevAttrL2CacheSize, device))};
}

class ResidentEngine final : public GpuEngine {
 public:
  ResidentEngine(const Parameters& parameters, const ResidentOptions& options)
      : GpuEngine(parameters, options.place),
        device_(figures_of(options.place.device, context_.multiprocessors())),
        plan_(parameters, device_, options, table_layout_),
        mailboxes_(plan_.blocks()),
        exchange_(plan_.exchange_size),
        jobs_(plan_.jobs.size()),
        point_slopes_(parameters.slopes()),
        point_flux_(parameters.fluxes()),
        parked_sums_(lone_sensor() ? 0
                                   : parameters.sensors.size() * plan_.view.product_blocks * kParkedQuads *
                                         kBlockThreads),
        matrices_{DeviceArray<uint4>(plan_.bank_words), DeviceArray<uint4>(plan_.bank_words)},
        stream_(make_stream()),
        readout_(plan_, parameters) {
    jobs_.assign(plan_.jobs.jobs());
    view_ = whole_view();
    active_ = staged_ = upload(parameters, 0, true);
    // The idle bank of tables is filled too, so that even the first change copies only what differs.
    upload(parameters, kTableBank, false);
    // A kernel's first launch may wait for all others to end, so it is made now, with an order to stop at
    // once.
    ring(kStop);
    enqueue_kernel();
    AORTC_CHECK_CUDA(cudaStreamSynchronize(stream_.get()), "run the resident kernel");
    AORTC_CHECK_CUDA(cudaMemset(mailboxes_.data(), 0, plan_.blocks() * sizeof(Mailbox)), "clear memory");
    AORTC_CHECK_CUDA(cudaStreamSynchronize(nullptr), "clear memory");
    start_afresh();
  }

  ~ResidentEngine() override {
    void_attempt();
    ring(kStop);
    context_.select();
    cudaStreamSynchronize(stream_.get());
  }

  void launch() override {
    kernel_scope_.emplace();
    context_.select();
    enqueue_kernel();
    warm_up();
  }

  std::string name() const override { return "resident"; }
  std::string description() const override { return place_text() + ", " + plan_.description(); }

  void stage(const Parameters& parameters) override {
    context_.select();
    staged_ = active_;
    const uint32_t banks = active_.banks ^ kTableBank;
    const bool new_matrices = !share_matrices(parameters.control, active_.parameters->control);
    staged_ = upload(parameters, new_matrices ? banks + kMatrixCount : banks, new_matrices);
  }

  std::optional<std::string> failure() override {
    context_.select();
    const cudaError_t status = cudaStreamQuery(stream_.get());
    if (status == cudaErrorNotReady) return std::nullopt;
    if (status != cudaSuccess) return error_text(status, AORTC_CALL_SITE(cudaStreamQuery));
    return "the resident kernel has ended";
  }

  // The kernel takes a new matrix in now, ahead of the next frame.
  void adopt() noexcept override {
    active_ = staged_;
    start_afresh();
  }

  void feedback_ready() noexcept override {
    if (released_) void_attempt();
    feedback_ready_ = true;
    release_jobs();
  }

  void begin(size_t sensor) noexcept override {
    readout_.set_rows(sensor, 0);
    if (lone_sensor()) doorbell_.set_detail(0);
    if (!has_begun(sensor)) return;
    void_attempt();
    release_jobs();
  }

  void rows_ready(size_t sensor, uint32_t rows) noexcept override {
    readout_.set_rows(sensor, rows);
    release_jobs();
  }

  bool take_in_place(const void* frame) noexcept override {
    if (lone_sensor()) doorbell_.set_detail(reinterpret_cast<uintptr_t>(frame));
    return lone_sensor();
  }

  void rearm() noexcept override {
    GpuEngine::rearm();
    doorbell_.set_detail(0);
    start_afresh();
  }

  bool crash_for_drill() noexcept override {
    crash_bit_ = kCrash;
    return true;
  }

 private:
  struct Generation {
    const Parameters* parameters;
    uint32_t banks;  // as bits of an order
  };

  static int bank_of(uint32_t banks, uint32_t bit) { return (banks & bit) != 0 ? 1 : 0; }

  bool lone_sensor() const noexcept { return plan_.view.sensor_count == 1; }

  void enqueue_kernel() const {
    AORTC_CHECK_CUDA(launch_kernel(view_, plan_.blocks(), device_.shared_bytes, stream_.get()),
                     "launch the resident kernel");
  }

  bool ask_for_frame(uint32_t absent) noexcept override {
    for (uint32_t left = absent; left != 0; left &= left - 1) {
      if (has_begun(std::countr_zero(left))) void_attempt();
    }
    ring(kFinal | absent | crash_bit_);
    return true;
  }

  bool ask_for_side(Side side) noexcept override {
    void_attempt();
    ring(kSideProduct | (side == kSides[0] ? 0 : kSecondSide) | kFinal);
    return true;
  }

  void ring(uint32_t bits) noexcept {
    doorbell_.ring(bits | active_.banks);
    rung_ = true;
  }

  bool has_begun(size_t sensor) const noexcept { return released_ && readout_.has_begun(*released_, sensor); }

  void void_attempt() noexcept {
    doorbell_.next_attempt();
    released_.reset();
    if (!lone_sensor()) doorbell_.set_detail(0);
    rung_ = false;
  }

  void start_afresh() noexcept {
    void_attempt();
    readout_.restart();
    feedback_ready_ = false;
    ring(0);
  }

  // Whole frames are left to finish(), which follows at once and would otherwise wait for a second poll.
  void release_jobs() noexcept {
    if (feedback_ready_ && !readout_.whole()) {
      const Readout::Progress progress = readout_.progress();
      if (released_ && released_->sum == progress.sum) return;
      released_ = progress;
      if (!lone_sensor()) doorbell_.set_detail(progress.fields);
      ring(1 + progress.sum);
    } else if (!rung_) {
      ring(0);
    }
  }

  View whole_view() {
    View view = plan_.view;
    view.doorbell = doorbell_.on_gpu();
    view.mailboxes = mailboxes_.data();
    view.exchange = exchange_.data();
    view.jobs = jobs_.data();
    allocate_tables(view.tables);
    view.offsets = table_layout_.law();
    std::ranges::transform(matrices_, view.matrices, &DeviceArray<uint4>::data);
    view.host_carry = buffers().carry.data();
    view.host_feedback = buffers().feedback.data();
    view.replies = make_replies(view.stamps());
    view.point_slopes = point_slopes_.data();
    view.point_flux = point_flux_.data();
    view.parked_sums = parked_sums_.data();
    for (const Side side : kSides) view.sides[index_of(side)].host = side_words(side);
    for (size_t at = 0; at < sensors_.size(); ++at) view.sensors[at].view = sensors_[at].view();
    return view;
  }

  TileSink tile_sink(int bank) {
    return {uploader_.piece(), [this, bank](size_t first_word, size_t bytes) {
              uploader_.send_piece(matrices_[bank].data() + first_word, bytes);
            }};
  }

  Generation upload(const Parameters& parameters, uint32_t banks, bool with_matrices) {
    const int matrix_bank = bank_of(banks, kMatrixCount);
    const int table_bank = bank_of(banks, kTableBank);
    TileBank& tiles = tile_banks_[matrix_bank];
    if (with_matrices) tiles.update(plan_, parameters, tile_sink(matrix_bank));
    upload_tables(parameters, table_bank);
    record_banks_[table_bank].update(plan_, parameters, tiles.scales(), reference_products_.of(parameters),
                                     table_writer(table_bank));
    return {&parameters, banks};
  }

  const DeviceFigures device_;
  const Plan plan_;
  DeviceArray<Mailbox> mailboxes_;
  DeviceArray<Tagged> exchange_;
  DeviceArray<Job> jobs_;
  DeviceArray<float> point_slopes_, point_flux_;
  DeviceArray<float4> parked_sums_;
  std::array<DeviceArray<uint4>, 2> matrices_;
  std::array<TileBank, 2> tile_banks_;
  std::array<RecordBank, 2> record_banks_;
  ReferenceProducts reference_products_;
  Stream stream_;
  View view_{};
  Generation active_{}, staged_{};

  std::optional<Readout::Progress> released_;  // empty until the feedback has been released
  bool rung_ = false;                          // for this attempt
  bool feedback_ready_ = false;
  Readout readout_;
  uint32_t crash_bit_ = 0;

  std::optional<PersistentKernelScope> kernel_scope_;
};

}  // namespace
}  // namespace resident

static_assert(kFewestSms >= resident::kFewestBlocks);

std::optional<std::string> resident_obstacle(const ResidentOptions& options) {
  const int device = options.place.device;
  if (auto why = kernel_obstacle(device, true)) return why;
  if (device_attribute(cudaDevAttrCooperativeLaunch, device) == 0) return "the GPU has no cooperative launch";
  if (device_attribute(cudaDevAttrMultiProcessorCount, device) < resident::kFewestBlocks)
    return "the GPU has too few multiprocessors";
  return std::nullopt;
}

std::unique_ptr<Engine> make_resident_engine(const Parameters& parameters, const ResidentOptions& options) {
  if (const auto why = resident_obstacle(options)) throw std::runtime_error(*why);
  auto engine = std::make_unique<resident::ResidentEngine>(parameters, options);
  if (!options.place.launch_later) engine->launch();
  return engine;
}

}  // namespace aortc
