// The rig writes every sensor's pixels on rank 0. They are passed on from there, in place of cameras.
#include "tests/contract/on_ranks.hpp"

#include <hwy/targets.h>

#include <cstdlib>

#include "pipeline/cpu/cpu_engine.hpp"
#include "ranks/exchange/rank_engine.hpp"
#include "ranks/exchange/rank_parts.hpp"
#include "ranks/exchange/worker.hpp"
#include "ranks/world/pause.hpp"

namespace aortc::test {
namespace {

using ranks::Channel;

// A frame is passed on as a byte for each sensor's absence, and then all pixels.
class PassedFrames final : public ranks::WorkerHost {
 public:
  explicit PassedFrames(ranks::World& world) : world_(world) {}

  std::unique_ptr<Engine> make_engine(const Settings&, const Parameters& parameters,
                                      nlohmann::json&) override {
    return make_cpu_engine(parameters, {});
  }
  nlohmann::json obey(const ranks::Order&) override { throw std::logic_error("no such order"); }

  void run_frames(ranks::PartSender& sender, const std::atomic<bool>& stops) noexcept override {
    size_t bytes = 0;
    for (const SensorParameters& sensor : sender.parameters().sensors) bytes += 1 + sensor.frame.bytes();
    std::vector<std::byte> message(bytes);
    ranks::Transfer transfer;
    const auto has_come = [&] {
      sender.serve();
      return sender.may_send() && world_.poll(transfer);
    };
    for (uint64_t frame = 1;; ++frame) {
      world_.receive(transfer, 0, Channel::trials, message);
      if (!ranks::poll_until(has_come, [&] { return stops.load(); })) break;
      const EngineBuffers& buffers = sender.engine()->buffers();
      const std::byte* next = message.data();
      for (uint32_t& absent : buffers.absent) absent = static_cast<uint32_t>(*next++);
      for (size_t at = 0; at < buffers.frames.size(); next += buffers.frames[at++].size()) {
        sender.engine()->begin(at);
        std::copy_n(next, buffers.frames[at].size(), buffers.frames[at].data());
      }
      // As in the daemon, a part that a change has overtaken is computed again.
      for (bool is_used = false; !is_used && !stops;) {
        if (!sender.send_part({.frame = frame}, INT64_MAX)) std::abort();
        ranks::poll_until(
            [&] {
              sender.serve();
              is_used = sender.take_used();
              return is_used || (sender.may_send() && sender.is_outdated());
            },
            [&] { return stops.load(); });
      }
    }
    world_.cancel(transfer);
  }

 private:
  ranks::World& world_;
};

class PassingEngine final : public Engine {
 public:
  PassingEngine(ranks::Group& group, std::string split, const Parameters& parameters, const EngineChoice& own)
      : world_(group.world()),
        split_(std::move(split)),
        active_(with_ranks_keys(parameters)),
        engine_(ranks::make_rank_engine(group, *active_, own.make).engine) {}

  std::string name() const override { return engine_->name(); }
  std::string description() const override { return engine_->description(); }
  std::optional<std::string> failure() override { return engine_->failure(); }
  const EngineBuffers& buffers() const noexcept override { return engine_->buffers(); }
  void feedback_ready() noexcept override { engine_->feedback_ready(); }
  void begin(size_t sensor) noexcept override { engine_->begin(sensor); }
  void rows_ready(size_t sensor, uint32_t rows) noexcept override { engine_->rows_ready(sensor, rows); }
  bool collect(int64_t deadline_ns) noexcept override { return engine_->collect(deadline_ns); }
  std::span<const float> side_product(Side side, std::span<const float> vector,
                                      int64_t deadline_ns) noexcept override {
    return engine_->side_product(side, vector, deadline_ns);
  }
  void rearm() noexcept override { engine_->rearm(); }

  void stage(const Parameters& parameters) override {
    auto next = with_ranks_keys(parameters);
    engine_->stage(*next);
    spare_ = std::move(next);
  }
  void adopt() noexcept override {
    engine_->adopt();
    active_.swap(spare_);
  }
  void retire() noexcept override {
    engine_->retire();
    spare_.reset();
  }

  bool finish(int64_t deadline_ns) noexcept override {
    RankParts& parts = *engine_->parts();
    const auto is_overdue = [&] { return steady_ns() > deadline_ns; };
    ++frame_;
    for (size_t rank = 1; rank < world_.size(); ++rank) {
      const std::vector<size_t>& sensors = parts.plan().shares[rank].sensors;
      if (sensors.empty()) continue;
      std::vector<std::byte> message;
      for (const size_t at : sensors) message.push_back(static_cast<std::byte>(buffers().absent[at]));
      for (const size_t at : sensors)
        message.insert(message.end(), buffers().frames[at].begin(), buffers().frames[at].end());
      ranks::Transfer transfer;
      world_.send(transfer, rank, Channel::trials, message);
      const auto is_sent = [&] {
        parts.send_turns();
        return world_.poll(transfer);
      };
      if (!ranks::poll_until(is_sent, is_overdue)) std::abort();
    }
    if (!parts.compute_own_part()) return false;
    for (size_t rank = 1; rank < world_.size(); ++rank) {
      const auto has_part = [&] {
        parts.send_turns();
        const ranks::PartHead* head = parts.receiver(rank).poll_part();
        return head != nullptr && head->stamp.frame == frame_;
      };
      if (!parts.plan().shares[rank].sensors.empty() && !ranks::poll_until(has_part, is_overdue))
        return false;
    }
    return engine_->finish(deadline_ns);
  }

 private:
  std::unique_ptr<Parameters> with_ranks_keys(const Parameters& parameters) const {
    Settings settings = *parameters.compiled_from;
    settings.set("ranks.split", split_);
    settings.set("ranks.shares", std::vector<double>{3, 1, 2});
    settings.set("gpu.timeout_s", 60.0);
    auto copy = std::make_unique<Parameters>(parameters);
    copy->compiled_from = std::make_shared<const Settings>(std::move(settings));
    return copy;
  }

  ranks::World& world_;
  const std::string split_;
  std::unique_ptr<Parameters> active_, spare_;
  std::unique_ptr<Engine> engine_;
  uint64_t frame_ = 0;
};

}  // namespace

EngineChoice on_ranks(const std::string& split, const EngineChoice& own) {
  std::unique_ptr<ranks::World> world = ranks::join_mpi();
  if (world->rank() > 0) {
    hwy::SetSupportedTargetsForTest(0);  // as for the first of the CPU's variants
    PassedFrames host(*world);
    ranks::serve_rank_zero(*world, host);
    world.reset();
    std::exit(EXIT_SUCCESS);
  }
  static ranks::Group group(std::move(world));
  EngineChoice choice = own;
  choice.rounds_slopes_twice = own.on_gpu && split == "rows";
  choice.label += ", with ranks that share the " + split;
  choice.make = [=](const Parameters& parameters) {
    return std::make_unique<PassingEngine>(group, split, parameters, own);
  };
  return choice;
}

}  // namespace aortc::test
