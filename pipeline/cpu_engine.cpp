#include "pipeline/cpu_engine.hpp"

#include <algorithm>
#include <numeric>

#include "pipeline/cpu_kernels.hpp"
#include "pipeline/threads.hpp"

namespace aortc {
namespace {

uint32_t rows_needed(const Box& box) { return uint32_t{box.y0} + box.height; }

struct SensorWork {
  explicit SensorWork(const SensorParameters& sensor)
      : frame(sensor.frame.padded_bytes()), arrival_order(sensor.boxes.size()) {
    std::iota(arrival_order.begin(), arrival_order.end(), 0U);
    std::ranges::stable_sort(arrival_order, {}, [&](uint32_t box) { return rows_needed(sensor.boxes[box]); });
  }

  std::vector<std::byte> frame;
  std::vector<uint32_t> arrival_order;  // box numbers, in the order in which their last rows arrive
  size_t boxes_done = 0;
};

// Reads the tables and the matrix where Parameters holds them, so staging copies nothing.
class CpuEngine final : public Engine {
 public:
  CpuEngine(const Parameters& parameters, const CpuOptions& options)
      : active_(&parameters),
        staged_(&parameters),
        sensors_(parameters.sensors.begin(), parameters.sensors.end()),
        carry_(parameters.outputs()),
        correction_(parameters.outputs()),
        slopes_(parameters.slopes()),
        lit_boxes_(parameters.sensors.size()),
        instruction_set_(instruction_set()),
        team_(options.threads, options.cores, options.spin) {
    for (size_t at = 0; at < sensors_.size(); ++at) {
      frames_.emplace_back(sensors_[at].frame.data(), parameters.sensors[at].frame.bytes());
    }
    buffers_ = {frames_, carry_, correction_, lit_boxes_, slopes_};
  }

  std::string name() const override { return "cpu"; }
  std::string description() const override {
    return std::string(instruction_set_) + ", " + std::to_string(team_.members()) + " thread(s)";
  }
  const EngineBuffers& buffers() const noexcept override { return buffers_; }

  void stage(const Parameters& parameters) override { staged_ = &parameters; }
  void adopt() noexcept override { active_ = staged_; }

  void begin() noexcept override {
    for (auto& sensor : sensors_) sensor.boxes_done = 0;
    std::ranges::fill(lit_boxes_, 0U);
  }

  void rows_ready(size_t sensor_index, uint32_t rows) noexcept override {
    const SensorParameters& sensor = active_->sensors[sensor_index];
    SensorWork& work = sensors_[sensor_index];
    const auto waiting = std::span<const uint32_t>(work.arrival_order).subspan(work.boxes_done);
    const auto ready = static_cast<size_t>(
        std::ranges::partition_point(waiting,
                                     [&](uint32_t box) { return rows_needed(sensor.boxes[box]) <= rows; }) -
        waiting.begin());
    team_.run(ready, [&](size_t first, size_t end) {
      const uint32_t lit = centroid_boxes(sensor, work.frame.data(), waiting.subspan(first, end - first),
                                          active_->reference.data(), slopes_.data());
      // Relaxed: the team's join publishes the total.
      std::atomic_ref(lit_boxes_[sensor_index]).fetch_add(lit, std::memory_order_relaxed);
    });
    work.boxes_done += ready;
  }

  bool finish(int64_t /*deadline_ns*/) noexcept override {
    team_.run((carry_.size() + kRowsPerBlock - 1) / kRowsPerBlock, [&](size_t first, size_t end) {
      correct_rows(*active_, first, end, slopes_.data(), carry_.data(), correction_.data());
    });
    return true;
  }

 private:
  const Parameters* active_;
  const Parameters* staged_;
  std::vector<SensorWork> sensors_;
  std::vector<std::span<std::byte>> frames_;
  std::vector<float> carry_, correction_, slopes_;
  std::vector<uint32_t> lit_boxes_;
  EngineBuffers buffers_;
  const char* instruction_set_;
  Team team_;
};

}  // namespace

std::unique_ptr<Engine> make_cpu_engine(const Parameters& parameters, const CpuOptions& options) {
  return std::make_unique<CpuEngine>(parameters, options);
}

}  // namespace aortc
