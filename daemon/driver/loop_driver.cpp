#include "daemon/driver/loop_driver.hpp"

#include <pthread.h>
#include <spdlog/spdlog.h>
#include <sys/eventfd.h>

#include <future>
#include <random>

#include "daemon/driver/profile.hpp"
#include "daemon/engines/drill.hpp"
#include "daemon/ranks/job.hpp"
#include "pipeline/control/plugin_library.hpp"

namespace aortc {
namespace {

// With fewer cores, a loop that polls for a frame would hold up the camera's driver that is to send it.
bool has_core_to_spare(const EngineChoice& choice) {
  constexpr size_t kCoresForOthers = 3;
  return !choice.realtime.cores.empty() || allowed_cores().size() >= choice.threads() + kCoresForOthers;
}

}  // namespace

LoopDriver::LoopDriver(const Settings& settings, std::shared_ptr<const Parameters> parameters,
                       EngineChoice choice, LoopPorts ports, Outlet* outlet, bool supervised)
    : shares_process_(choice.place().launch_later),
      watches_gpu_(outlet != nullptr || supervised),
      ranks_(ports.ranks),
      choice_(std::move(choice)),
      profile_(profile_of(settings, *parameters, choice_.name(), shares_process_)),
      report_{.run = std::max(1U, std::random_device()())},
      inbox_{.wake = Descriptor(eventfd(0, EFD_NONBLOCK | EFD_CLOEXEC))},
      publisher_(report_, profile_, outlet),
      parameters_(std::move(parameters)),
      engine_(make_engine(*parameters_)) {
  if (settings.flag("recorder.enabled")) {
    recorder_ =
        std::make_shared<Recorder>(settings, *parameters_, report_.run, /*keeps_pixels=*/ranks_ == nullptr);
    ports.tape = &recorder_->tape();
  }
  tell_recorder(0, settings);
  for (const auto& source : ports.sources) {
    if (SourceControl* control = source->control()) source_controls_.push_back(control);
  }
  loop_.emplace(*parameters_, *engine_, std::move(ports),
                LoopOptions{.start_closed = settings.text("start") == "closed",
                            .supervised = supervised,
                            .spin = choice_.realtime.spin,
                            .wakes_ahead = has_core_to_spare(choice_),
                            .engine_timeout_ns = seconds_to_ns(settings.number("gpu.timeout_s")),
                            .ranks = ranks_ != nullptr ? ranks_->size() : 1},
                inbox_, report_);
  if (!shares_process_) start();
}

// A constructor that throws gets no destructor, so a loop that has begun is stopped here.
void LoopDriver::start() {
  try {
    launch_loop();
    start_cameras();
    fail_start_in_drill(report_.sensors[0].processed);
    follow_gpu();
  } catch (const std::exception& error) {
    stop();
    throw std::runtime_error(
        fmt::format("{}the loop could not start: {}", profile_.log_prefix(), error.what()));
  }
}

void LoopDriver::launch_loop() {
  if (shares_process_) engine_->launch();
  placement_.memory_locked = choice_.realtime.prepare_process(placement_.refusals);
  std::ranges::copy(rank_refusals_, std::back_inserter(placement_.refusals));
  publish_profile();  // The loop's first event may name a rank.
  std::promise<void> placing;
  const auto placed = placing.get_future();
  thread_ = std::thread([this, done = std::move(placing)]() mutable {
    place_this_thread(0);
    done.set_value();
    loop_->run();
    finished_ = true;
  });
  placed.wait();
  publish_profile();
  for (std::string& refusal : placement_.all_refusals())
    publisher_.announce(Severity::warning, "realtime", "refused", std::move(refusal));
}

void LoopDriver::start_cameras() {
  for (SourceControl* control : source_controls_) {
    control->start([this](SourceControl::Notice notice) {
      publisher_.announce(notice.is_problem ? Severity::warning : Severity::info, "camera", notice.cause,
                          std::move(notice.message));
    });
  }
}

// The loop can run without a GpuWatch, so a failure to start one is only a warning.
void LoopDriver::follow_gpu() {
  if (!watches_gpu_ || choice_.kind == EngineChoice::Kind::cpu) return gpu_watch_.reset();
  if (gpu_watch_) return;
  try {
    const auto gpu = gpu_info(choice_.place().device);
    if (!gpu) throw std::runtime_error("the driver does not describe it");
    gpu_watch_.emplace(std::bind_front(gpu_processes, *gpu), publisher_);
  } catch (const std::runtime_error& error) {
    GpuWatch::warn_of_failure(error);
  }
}

LoopDriver::~LoopDriver() { stop(); }

void LoopDriver::stop() {
  request_exit();
  wait();
  // The other ranks still have their engines then, and are left to the launcher.
  if (inbox_.engine_failed && ranks_ != nullptr) ranks_->note_failure(0, "its engine failed");
  // Cleaning up after a hung GPU would hang too. The process is about to end.
  if (inbox_.engine_failed && (choice_.kind != EngineChoice::Kind::cpu || ranks_ != nullptr))
    std::ignore = engine_.release();
}

Refusal LoopDriver::order(const MirrorOrder& order) {
  const int64_t give_up_ns = steady_ns() + 5 * kSecondNs;
  const auto answer = inbox_.orders.ask(
      order, [&] { wake(); }, [&] { return finished() || steady_ns() > give_up_ns; });
  return answer.value_or(finished() ? Refusal::stopping : Refusal::stalled);
}

Refusal LoopDriver::change(const Settings& settings, std::shared_ptr<const Parameters> parameters) {
  const std::lock_guard lock(engine_mutex_);
  if (inbox_.engine_failed || !engine_) return Refusal::stopping;
  if (ranks_ != nullptr) ranks::check_change(*parameters_, *parameters, ranks_->size());
  Refusal refusal = Refusal::none;
  if (parameters_->same_shape(*parameters)) {
    engine_->stage(*parameters);
    refusal = adopt(settings, *parameters);
    engine_->retire();
  } else {
    refusal = replace_engine(settings, *parameters);
  }
  if (refusal != Refusal::none) return refusal;
  parameters_ = std::move(parameters);
  profile_ = profile_of(settings, *parameters_, choice_.name(), shares_process_);
  publish_profile();
  follow_gpu();
  return Refusal::none;
}

void LoopDriver::request_exit() noexcept {
  inbox_.exit_requested = true;
  if (ranks_ != nullptr) ranks_->cut_waits_short();
  wake();
}

void LoopDriver::wait() {
  if (thread_.joinable()) thread_.join();
}

void LoopDriver::check_engine() {
  const std::unique_lock lock(engine_mutex_, std::try_to_lock);
  if (!lock || !engine_ || !engine_->failure()) return;
  inbox_.engine_failed = true;
  wake();
}

std::optional<std::string> LoopDriver::engine_failure() {
  if (!inbox_.engine_failed) return std::nullopt;
  const std::unique_lock lock(engine_mutex_, std::try_to_lock);
  if (!lock) return "it stopped answering during a change";
  if (!engine_) return "it could not be rebuilt";
  return engine_->failure().value_or("it did not answer within gpu.timeout_s");
}

Refusal LoopDriver::hand_over(const Parameters& parameters, Engine* engine) {
  return inbox_.handovers
      .ask(
          {&parameters, engine}, [&] { wake(); }, [&] { return finished(); })
      .value_or(Refusal::stopping);
}

// The old engine is destroyed first, because a GPU cannot set up a new one beside a persistent kernel.
Refusal LoopDriver::replace_engine(const Settings& settings, const Parameters& parameters) {
  EngineChoice::refuse_misfit(settings);
  constexpr auto kCpu = EngineChoice::Kind::cpu;
  if (shares_process_ && (choice_.kind != kCpu || EngineChoice(settings, &parameters).kind != kCpu))
    return Refusal::shares_gpu;
  if (const Refusal refusal = hand_over(parameters, nullptr); refusal != Refusal::none) return refusal;
  const auto restore = [&, earlier = choice_] {
    try {
      choice_ = earlier;
      engine_.reset();
      engine_ = make_engine(*parameters_);
      if (hand_over(*parameters_, engine_.get()) != Refusal::none) engine_.reset();
    } catch (const std::exception& error) {
      spdlog::error("{}", error.what());
      inbox_.engine_failed = true;
    }
  };
  try {
    engine_.reset();
    choice_ = EngineChoice(settings_of_rank_zero(settings, ranks_), &parameters);
    engine_ = make_engine(parameters);
    const Refusal refusal = adopt(settings, parameters);
    if (refusal == Refusal::stopping) engine_.reset();
    if (refusal == Refusal::limits_exclude_command) restore();
    return refusal;
  } catch (...) {
    restore();
    throw;
  }
}

Refusal LoopDriver::adopt(const Settings& settings, const Parameters& parameters) {
  const uint64_t generation = report_.generation.get() + 1;
  tell_recorder(generation, settings);
  const Refusal refusal = hand_over(parameters, engine_.get());
  if (recorder_ && refusal != Refusal::none) recorder_->withdraw(generation);
  if (recorder_) recorder_->forget_old(report_.generation.get());
  return refusal;
}

void LoopDriver::tell_recorder(uint64_t generation, const Settings& settings) {
  if (!recorder_) return;
  Settings pinned = choice_.pinned(settings);
  if (const auto& library = parameters_->plugin_library) pinned.set(kPluginHashKey, library->sha256);
  recorder_->add(generation, {std::move(pinned), engine_->name(), engine_description_});
}

std::unique_ptr<Engine> LoopDriver::make_engine(const Parameters& parameters) {
  placement_.threads.resize(choice_.threads());
  const auto make = [&](const Parameters& own) {
    return choice_.make(own, std::bind_front(&LoopDriver::place_this_thread, this));
  };
  auto engine = ranks_ != nullptr ? make_rank_engine(parameters, make) : make(parameters);
  engine_description_ = engine->description();
  const bool misses_gpu =
      choice_.kind == EngineKind::cpu && !choice_.is_named && gpu_setup_fault(choice_.place().device);
  spdlog::log(misses_gpu ? spdlog::level::warn : spdlog::level::info, "{}engine {} ({}), {}",
              profile_.log_prefix(), engine->name(), engine_description_, choice_.reason);
  return engine;
}

std::unique_ptr<Engine> LoopDriver::make_rank_engine(const Parameters& parameters,
                                                     const ranks::MakeEngine& make_own) {
  auto [engine, others] = ranks::make_rank_engine(*ranks_, parameters, make_own);
  const std::vector<std::string>& hosts = ranks_->world().hosts();
  rank_profiles_ = {{hosts[0], engine->name()}};
  rank_refusals_.clear();
  for (size_t rank = 1; rank < others.size(); ++rank) {
    const auto text = [&reply = others[rank]](const char* key) { return reply.at(key).get<std::string>(); };
    spdlog::info("{}: engine {} ({}), {}", ranks_->name_of(rank), text("engine"), text("description"),
                 text("reason"));
    rank_profiles_.push_back({hosts[rank], text("engine")});
    for (const std::string refusal : others[rank].at("refusals"))
      rank_refusals_.push_back(ranks_->name_of(rank) + ": " + refusal);
  }
  return std::move(engine);
}

void LoopDriver::publish_profile() {
  profile_.ranks = rank_profiles_;
  profile_.placement = placement_;
  publisher_.set_profile(profile_);
}

// The thread is named last, so that a thread with this name is known to allocate nothing more.
void LoopDriver::place_this_thread(size_t member) {
  placement_.threads[member] = choice_.realtime.place_this_thread(member);
  pthread_setname_np(pthread_self(), placement_.threads[member].name.c_str());
}

void LoopDriver::wake() const noexcept { eventfd_write(inbox_.wake.get(), 1); }

}  // namespace aortc
