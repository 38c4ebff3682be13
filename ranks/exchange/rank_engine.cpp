#include "ranks/exchange/rank_engine.hpp"

#include <spdlog/fmt/fmt.h>

#include "base/same_bits.hpp"
#include "pipeline/common/denormals.hpp"
#include "ranks/exchange/joined_frame.hpp"
#include "ranks/exchange/rank_parts.hpp"
#include "ranks/exchange/share_keeper.hpp"
#include "ranks/world/pause.hpp"

namespace aortc::ranks {
namespace {

class RankEngine final : public Engine, RankParts {
 public:
  RankEngine(Group& group, const Parameters& parameters, const MakeEngine& make_own)
      : group_(group),
        timeout_ns_(seconds_to_ns(parameters.compiled_from->number("gpu.timeout_s"))),
        plan_(*parameters.compiled_from, parameters, group.size()),
        active_(&parameters),
        staged_(&parameters),
        own_(plan_, group.world(), parameters, make_own),
        own_buffers_(own_.engine().buffers()),
        frame_(plan_, parameters, own_buffers_),
        feedback_sent_(frame_.buffers().feedback.size()),
        is_staged_on_(group.size()),
        generations_(group.size()),
        parts_added_(group.size()),
        keeper_(group, plan_, parameters) {
    for (size_t rank = 1; rank < group.size(); ++rank) {
      const Share& share = plan_.shares[rank];
      receivers_.push_back(std::make_unique<PartReceiver>(
          group.world(), rank,
          PartReceiver::Sizes{share.rows.count, share.feedback, frame_.details_bytes(rank)}));
    }
  }

  ~RankEngine() override {
    try {
      keeper_.drop(receivers_);
    } catch (const std::exception& error) {
      group_.note_failure(0, error.what());
    }
    // MPI may yet write to the buffers of a rank that has hung.
    for (auto& receiver : receivers_) {
      if (group_.failure()) std::ignore = receiver.release();
    }
  }
  RankEngine(const RankEngine&) = delete;
  RankEngine& operator=(const RankEngine&) = delete;

  const std::vector<nlohmann::json>& engines() const { return keeper_.engines(); }
  std::string name() const override { return own_.engine().name(); }
  std::string description() const override {
    return fmt::format("{}, as rank 0 of {} that share the {}", own_.engine().description(), group_.size(),
                       plan_.split == Split::sensors ? "sensors" : "rows");
  }
  void launch() override { own_.engine().launch(); }
  std::optional<std::string> failure() override {
    const auto why = own_.engine().failure();
    return why ? why : group_.failure();
  }

  void stage(const Parameters& parameters) override {
    retire();
    try {
      is_staged_on_ = keeper_.stage(*active_, parameters);
      own_.stage(*active_, parameters);
    } catch (...) {
      retire();
      throw;
    }
    staged_ = &parameters;
  }

  void retire() noexcept override {
    own_.retire();
    staged_ = active_;
    is_staged_on_.assign(group_.size(), false);
    try {
      keeper_.retire(generations_);
    } catch (const std::exception& error) {
      group_.note_failure(0, error.what());
    }
  }

  // A part of an older generation is computed again, so the change takes effect on one frame everywhere.
  void adopt() noexcept override {
    drop_own_part();
    own_.adopt();
    active_ = staged_;
    for (size_t rank = 1; rank < group_.size(); ++rank) {
      if (!is_staged_on_[rank]) continue;
      is_staged_on_[rank] = false;
      ++generations_[rank];
      receiver(rank).note_adoption();
    }
  }

  const EngineBuffers& buffers() const noexcept override { return frame_.buffers(); }
  RankParts* parts() noexcept override { return this; }
  bool rehearse(int64_t deadline_ns) noexcept override { return own_.engine().rehearse(deadline_ns); }
  bool crash_for_drill() noexcept override { return own_.engine().crash_for_drill(); }
  StageTimes take_stage_times() noexcept override { return own_.engine().take_stage_times(); }

  void feedback_ready() noexcept override {
    follow_feedback();
    send_turns();
    if (!has_own_part_) own_.engine().feedback_ready();
  }

  void begin(size_t sensor) noexcept override {
    if (const auto own = frame_.own_place(sensor)) {
      const bool had_own_part = has_own_part_;
      drop_own_part();
      if (had_own_part && !is_lost_) own_.engine().feedback_ready();
      own_.engine().begin(*own);
    }
  }

  void rows_ready(size_t sensor, uint32_t rows) noexcept override {
    if (const auto own = frame_.own_place(sensor); own && !has_own_part_)
      own_.engine().rows_ready(*own, rows);
  }

  bool finish(int64_t /*deadline_ns*/) noexcept override {
    add_parts(group_.size());
    added_ns_ = steady_ns();
    const FlushDenormals flush;
    const ControlParameters& control = active_->control;
    const auto outputs = frame_.compute_outputs(control);
    if (!control.modal()) return true;
    const auto mapped = later_product(Later::basis, outputs);
    frame_.set_mapped(mapped);
    return !mapped.empty();
  }

  bool collect(int64_t /*deadline_ns*/) noexcept override {
    if (!collect_own()) return false;
    frame_.take_own_details();
    for (size_t rank = 1; rank < group_.size(); ++rank) {
      if (frame_.details_bytes(rank) == 0) continue;
      PartReceiver& from = receiver(rank);
      if (!poll_until([&] { return !from.poll_details().empty(); },
                      [give_up_ns = fresh_deadline_ns()] { return steady_ns() > give_up_ns; })) {
        note_failure(rank, "it stopped within a frame");
        return false;
      }
      frame_.take_details(rank, from.poll_details(), from.head().pixels_sent);
    }
    return true;
  }

  std::span<const float> side_product(Side side, std::span<const float> vector,
                                      int64_t /*deadline_ns*/) noexcept override {
    return later_product(side == kSides[0] ? Later::first_side : Later::second_side, vector);
  }

  void rearm() noexcept override {
    drop_own_part();
    for (size_t rank = 1; rank < group_.size(); ++rank) {
      if (has_work(rank)) receiver(rank).note_used();
    }
  }

 private:
  const RankPlan& plan() const noexcept override { return plan_; }
  PartReceiver& receiver(size_t rank) noexcept override { return *receivers_[rank - 1]; }
  bool has_own_part() const noexcept override { return has_own_part_; }
  int64_t added_ns() const noexcept override { return added_ns_; }
  void note_failure(size_t rank, std::string_view why) noexcept override { group_.note_failure(rank, why); }

  bool compute_own_part() noexcept override {
    follow_feedback();
    if (has_own_part_ || is_lost_) return !is_lost_;
    ranks_added_ = 0;
    frame_.give_own_absences();
    own_.engine().start();
    has_own_part_ = own_.engine().finish(fresh_deadline_ns());
    is_lost_ = !has_own_part_;
    return has_own_part_;
  }

  void add_parts(size_t ranks) noexcept override {
    if (!has_own_part_) return;
    for (size_t rank = 1; rank < ranks_added_; ++rank) {
      if (parts_added_[rank] != receiver(rank).part_number()) ranks_added_ = 0;
    }
    if (ranks_added_ >= ranks) return;
    const FlushDenormals flush;
    for (; ranks_added_ < ranks; ++ranks_added_) {
      const size_t rank = ranks_added_;
      if (rank == 0) {
        frame_.add_part(0, own_buffers_.correction, own_buffers_.lit_boxes);
      } else if (has_work(rank)) {
        frame_.add_part(rank, receiver(rank).products(), receiver(rank).head().lit_boxes);
        parts_added_[rank] = receiver(rank).part_number();
      }
    }
  }

  void send_turns() noexcept override {
    for (const auto& one : receivers_) one->send_turn(feedback_sent_);
  }

  bool has_work(size_t rank) const noexcept { return !plan_.shares[rank].sensors.empty(); }
  // The loop's deadline counts from when a frame was seen, but it may since have waited for another rank.
  int64_t fresh_deadline_ns() const noexcept { return steady_ns() + timeout_ns_; }

  void follow_feedback() noexcept {
    const std::span<const float> feedback = frame_.buffers().feedback;
    if (have_same_bits(feedback, feedback_sent_)) return;
    drop_own_part();
    copy_values(feedback, feedback_sent_.data());
    copy_values(feedback, own_buffers_.feedback.data());
    for (size_t rank = 1; rank < group_.size(); ++rank) {
      if (plan_.shares[rank].feedback > 0) receiver(rank).note_feedback();
    }
  }

  bool collect_own() noexcept {
    if (!std::exchange(is_own_collected_, true) && !is_lost_)
      is_lost_ = !own_.engine().collect(fresh_deadline_ns());
    return !is_lost_;
  }

  std::span<const float> later_product(Later later, std::span<const float> vector) noexcept {
    return collect_own() ? own_.product(later, vector, fresh_deadline_ns()) : std::span<const float>();
  }

  void drop_own_part() noexcept {
    if (!std::exchange(has_own_part_, false)) return;
    if (collect_own()) own_.engine().rearm();
    is_own_collected_ = false;
  }

  Group& group_;
  const int64_t timeout_ns_;
  const RankPlan plan_;
  const Parameters* active_;
  const Parameters* staged_;
  OwnShare own_;
  const EngineBuffers& own_buffers_;
  JoinedFrame frame_;
  std::vector<float> feedback_sent_;
  std::vector<bool> is_staged_on_;
  std::vector<uint64_t> generations_;
  std::vector<uint64_t> parts_added_;  // the number of each rank's part that is in the sum
  size_t ranks_added_ = 0;
  ShareKeeper keeper_;
  std::vector<std::unique_ptr<PartReceiver>> receivers_;  // from rank 1
  bool has_own_part_ = false, is_own_collected_ = false, is_lost_ = false;
  int64_t added_ns_ = 0;
};

}  // namespace

BuiltEngine make_rank_engine(Group& group, const Parameters& parameters, const MakeEngine& make_own) {
  auto engine = std::make_unique<RankEngine>(group, parameters, make_own);
  auto engines = engine->engines();
  return {std::move(engine), std::move(engines)};
}

}  // namespace aortc::ranks
