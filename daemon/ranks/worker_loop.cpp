#include "daemon/ranks/worker_loop.hpp"

#include <spdlog/spdlog.h>

#include <csignal>
#include <mutex>

#include "daemon/engines/engine_choice.hpp"
#include "daemon/host/log.hpp"
#include "daemon/ranks/worker_frames.hpp"
#include "ranks/exchange/worker.hpp"
#include "transport/common/source_control.hpp"
#include "transport/socket/zap.hpp"
#include "transport/wiring.hpp"

namespace aortc {
namespace {

// The cameras of one run of a loop.
class OpenCameras {
 public:
  OpenCameras(const ranks::Order& order, WorkerCameras* made_up, WorkerNews& news)
      : settings_(ranks::settings_in(order)), realtime_(settings_), keep_off_(realtime_.cores) {
    const WorkerFrames::Options options{
        .spin = realtime_.spin,
        .wakes_ahead = !realtime_.cores.empty(),
        .engine_timeout_ns = seconds_to_ns(settings_.number("gpu.timeout_s"))};
    frames_.emplace(made_up != nullptr ? made_up->open(order) : open_sources(), options, news);
  }

  WorkerFrames& frames() { return *frames_; }
  void for_each_control(const std::function<void(SourceControl&)>& action) {
    for (const auto& source : frames_->sources()) {
      if (SourceControl* control = source->control()) action(*control);
    }
  }

 private:
  std::vector<std::unique_ptr<Source>> open_sources() {
    const Wiring wiring(settings_);
    access_.emplace(context_, wiring.bound_sources());
    std::vector<std::unique_ptr<Source>> sources;
    for (const LinkPtr& link : wiring.sources)
      sources.push_back(link->open_source(context_, realtime_.spin, {}));
    return sources;
  }

  const Settings settings_;
  const Realtime realtime_;
  const KeepOffCores keep_off_;
  zmq::context_t context_;
  std::optional<ZapHandler> access_;
  std::optional<WorkerFrames> frames_;
};

class Host final : public ranks::WorkerHost {
 public:
  Host(ranks::World& world, WorkerCameras* made_up) : world_(world), made_up_(made_up) {}

  std::unique_ptr<Engine> make_engine(const Settings& settings, const Parameters& parameters,
                                      nlohmann::json& reply) override {
    choice_.emplace(settings, &parameters);
    placement_ = {.threads = std::vector<ThreadPlacement>(choice_->threads())};
    auto engine = choice_->make(parameters, [this](size_t member) { place(member); });
    reply.update(
        {{"engine", engine->name()}, {"description", engine->description()}, {"reason", choice_->reason}});
    return engine;
  }

  std::vector<std::string> place_thread() override {
    choice_->realtime.prepare_process(placement_.refusals);
    place(0);
    return placement_.all_refusals();
  }

  void run_frames(ranks::PartSender& sender, const std::atomic<bool>& stops) noexcept override {
    cameras_->frames().run(sender, stops);
  }

  void try_settings(const Settings& settings) override {
    cameras_->for_each_control([&](SourceControl& control) { control.try_settings(settings); });
  }

  void follow_settings(const Settings& settings) override {
    cameras_->for_each_control([&](SourceControl& control) { control.follow_settings(settings); });
  }

  void tend(Engine* engine) override {
    const int64_t now_ns = steady_ns();
    if (now_ns < next_look_ns_) return;
    next_look_ns_ = now_ns + ranks::kHeartbeatNs;
    sigset_t pending;
    sigpending(&pending);
    for (const int signal : {SIGTERM, SIGINT, SIGUSR1}) {
      if (sigismember(&pending, signal) == 1) news_.asks_to_stop = true;
    }
    if (engine == nullptr || news_.has_failed) return;
    if (const auto why = engine->failure()) {
      why->copy(news_.failure.data(), news_.failure.size() - 1);
      news_.has_failed.store(true, std::memory_order_release);
    }
  }

  nlohmann::json obey(const ranks::Order& order) override {
    const std::string op = order.json.at("op");
    if (op != "open" && op != "close") {
      if (made_up_ == nullptr) throw std::runtime_error("it was started with another command than rank 0");
      return made_up_->obey(order, world_);
    }
    cameras_.reset();
    if (op == "close") return nlohmann::json::object();
    cameras_.emplace(order, made_up_, news_);
    cameras_->for_each_control(
        [&](SourceControl& control) { control.start(std::bind_front(&Host::pass_on, this)); });
    return nlohmann::json::object();
  }

 private:
  // Each camera's keeper has a thread of its own.
  void pass_on(const SourceControl::Notice& notice) {
    CameraNotice copy{.is_problem = notice.is_problem};
    notice.cause.copy(copy.cause.data(), copy.cause.size() - 1);
    notice.message.copy(copy.message.data(), copy.message.size() - 1);
    const std::lock_guard lock(notices_mutex_);
    if (!news_.camera_notices.try_push(copy)) spdlog::warn("rank {}: {}", world_.rank(), notice.message);
  }

  void place(size_t member) {
    placement_.threads[member] = choice_->realtime.place_this_thread(member);
    pthread_setname_np(pthread_self(), placement_.threads[member].name.c_str());
  }

  ranks::World& world_;
  WorkerCameras* const made_up_;
  WorkerNews news_;
  std::mutex notices_mutex_;
  std::optional<OpenCameras> cameras_;
  std::optional<EngineChoice> choice_;
  Placement placement_;
  int64_t next_look_ns_ = 0;
};

}  // namespace

void run_worker(ranks::World& world, WorkerCameras* cameras) {
  if (cameras == nullptr) log_as_service();
  std::signal(SIGPIPE, SIG_IGN);
  Host host(world, cameras);
  ranks::serve_rank_zero(world, host);
}

}  // namespace aortc
