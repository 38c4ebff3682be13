// The base class of both GPU engines. It owns the memory that they share with the loop, and the banks of
// tables.
#pragma once

#include <array>
#include <atomic>

#include "gpu/cuda/common/device_sensor.hpp"
#include "gpu/cuda/common/doorbell.hpp"
#include "gpu/cuda/common/polled_reply.hpp"
#include "gpu/cuda/runtime/context.hpp"
#include "gpu/cuda/runtime/uploader.hpp"
#include "gpu/cuda/runtime/window.hpp"
#include "gpu/plan/stamps.hpp"
#include "gpu/plan/table_bank.hpp"
#include "gpu/plan/vector_sizes.hpp"
#include "pipeline/engine/engine.hpp"

namespace aortc {

inline bool share_matrices(const ControlParameters& one, const ControlParameters& another) {
  return one.matrix.values.data() == another.matrix.values.data() &&
         one.modes_to_commands.values.data() == another.modes_to_commands.values.data() &&
         std::ranges::all_of(kSides, [&](Side side) {
           return one.side_matrix(side).values.data() == another.side_matrix(side).values.data();
         });
}

class GpuEngine : public Engine {
 public:
  ~GpuEngine() override { clean_up_when_safe(close_abandoned_windows); }

  const EngineBuffers& buffers() const noexcept final { return buffers_; }
  bool works_apart() const noexcept final { return true; }
  bool rehearse(int64_t deadline_ns) noexcept final;
  void start() noexcept final;
  bool finish(int64_t deadline_ns) noexcept final;
  bool collect(int64_t deadline_ns) noexcept final;
  std::span<const float> side_product(Side side, std::span<const float> vector,
                                      int64_t deadline_ns) noexcept final;
  StageTimes take_stage_times() noexcept final { return std::exchange(stages_, {}); }
  void rearm() noexcept override;

 protected:
  GpuEngine(const Parameters& parameters, const GpuPlace& place);

  // `absent` has a bit for each sensor. False if the GPU could not be asked.
  virtual bool ask_for_frame(uint32_t absent) noexcept = 0;
  virtual bool ask_for_side(Side side) noexcept = 0;

  // A subclass calls this once, when it knows how many stamps it makes.
  ReplyWords make_replies(const StampLayout& stamps);
  SideWords side_words(Side side) const;
  // Names the card and any partition, for description().
  std::string place_text() const;

  // This must follow the last reservation in table_layout_.
  void allocate_tables(const float* (&banks)[2]);
  // Copies those of the TableLayout's own tables that differ from what the bank holds.
  void upload_tables(const Parameters& parameters, int bank);
  WriteTable table_writer(int bank);
  // Runs a few frames, to show that the GPU answers and so that the first real frame is not slow.
  void warm_up();

  const GpuPlace place_;
  const Context context_;  // first, so that all else is made in it
  const bool has_sides_;
  TableLayout table_layout_;
  std::vector<DeviceSensor> sensors_;
  Doorbell doorbell_;
  alignas(64) Uploader uploader_;

 private:
  struct SideBuffers {
    SideBuffers(const ControlParameters& control, Side side)
        : vector(control.side_columns(side)), result(control.side_rows(side)) {}

    PinnedArray<float> vector;
    PolledReply<float> result;
  };

  void read_stamps() noexcept;

  PinnedArray<float> carry_, feedback_;
  std::vector<uint32_t> absent_;
  PolledReply<float> correction_;
  PolledReply<uint32_t> lit_boxes_;
  PolledReply<float> slopes_, flux_, products_;
  std::array<SideBuffers, kSideCount> sides_;
  StampLayout stamp_layout_;
  std::optional<PolledReply<uint32_t>> stamps_;
  StageTimes stages_;
  int64_t asked_ns_ = 0;
  std::vector<std::span<std::byte>> frames_;
  EngineBuffers buffers_;
  std::optional<bool> asked_;               // whether start() could ask, if it has been called
  std::vector<DeviceArray<float>> tables_;  // two banks
  std::array<TableBank, 2> table_banks_;
  alignas(64) std::atomic<bool> frame_on_bus_{false};  // a hint, which publishes nothing
};

}  // namespace aortc
