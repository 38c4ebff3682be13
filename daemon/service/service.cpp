#include "daemon/service/service.hpp"

#include <spdlog/spdlog.h>
#include <sys/signalfd.h>

#include <csignal>
#include <future>
#include <list>

#include "base/error.hpp"
#include "daemon/host/log.hpp"
#include "daemon/host/systemd.hpp"
#include "daemon/service/loop_service.hpp"

namespace aortc {
namespace {

// Threads inherit the mask, so no signal interrupts any of them.
Descriptor take_signals() {
  sigset_t signals;
  sigemptyset(&signals);
  // SIGUSR1 stops the daemon too, since mpirun passes it on without killing the ranks a second later.
  for (const int signal : {SIGTERM, SIGINT, SIGHUP, SIGUSR1}) sigaddset(&signals, signal);
  pthread_sigmask(SIG_BLOCK, &signals, nullptr);
  std::signal(SIGPIPE, SIG_IGN);  // a log whose reader has gone must not end the loop
  return Descriptor(signalfd(-1, &signals, SFD_NONBLOCK | SFD_CLOEXEC));
}

std::vector<int> cores_of(std::span<const LoopPlan> plans) {
  std::vector<int> cores;
  for (const LoopPlan& plan : plans) std::ranges::copy(plan.engine.realtime.cores, std::back_inserter(cores));
  return cores;
}

// The loops start together and end together: a GPU that fails is lost to the whole process.
class Service {
 public:
  Service(RunPlan plan, ranks::Group* ranks) : keep_off_(cores_of(plan.loops)) {
    for (size_t at = 0; at < plan.loops.size(); ++at)
      loops_.emplace_back(std::move(plan.loops[at]), std::move(plan.changes[at]), ranks);
    if (loops_.size() == 1) return;
    for (LoopService& loop : loops_) loop.driver().start();
  }

  // Returns why an engine failed, if that is what ended the loops.
  std::optional<std::string> serve(const Descriptor& signals) {
    SystemdReporter systemd;
    for (LoopService& loop : loops_) systemd.watch(loop.driver().report(), log_prefix(loop));
    for (LoopService& loop : loops_) loop.changes().begin(loop.driver().publisher());
    notify_systemd("READY=1");
    spdlog::info("ready");
    const auto finished = [](LoopService& loop) { return loop.driver().finished(); };
    while (!std::ranges::all_of(loops_, finished)) {
      await_work(signals);
      for (signalfd_siginfo signal{}; read(signals.get(), &signal, sizeof signal) > 0;) {
        if (signal.ssi_signo == SIGHUP) {
          std::ranges::for_each(loops_, &LoopService::reload);
        } else {
          systemd.stopping();
          request_exit();
        }
      }
      for (LoopService& loop : loops_) {
        loop.serve_requests();
        loop.driver().check_engine();
        if (finished(loop) && systemd.stop_watching(loop.driver().report())) request_exit();
      }
      systemd.update();
    }
    return conclude(systemd);
  }

  bool dumping() const {
    return std::ranges::any_of(loops_,
                               [](const LoopService& loop) { return loop.recorder_requests().dumping(); });
  }

 private:
  std::string log_prefix(const LoopService& loop) const {
    return loops_.size() > 1 ? loop.name() + ": " : "";
  }

  void request_exit() {
    for (LoopService& loop : loops_) loop.driver().request_exit();
  }

  std::optional<std::string> conclude(SystemdReporter& systemd) {
    std::optional<std::string> failure;
    for (LoopService& loop : loops_) {
      if (const auto why = loop.driver().engine_failure())
        failure = (failure ? *failure + "; " : "") + log_prefix(loop) + "the engine failed: " + *why;
    }
    if (!failure) {
      for (LoopService& loop : loops_) loop.changes().note_clean_exit();
    }
    // An `aortc record` that has died must not delay a requested exit, which is due within a second.
    await_recordings(systemd, failure ? 5 * kSecondNs : kSecondNs / 2);
    std::ranges::for_each(loops_, &LoopService::dismiss);
    return failure;
  }

  void await_recordings(SystemdReporter& systemd, int64_t reader_wait_ns) {
    const int64_t began_ns = steady_ns();
    const auto is_read = [](const LoopService& loop) { return loop.recorder_requests().has_readers(); };
    while (true) {
      std::ranges::for_each(loops_, &LoopService::serve_requests);
      const int64_t waited_ns = steady_ns() - began_ns;
      if (dumping() && waited_ns < kDumpWaitNs) {
        systemd.dumping();
      } else if (waited_ns >= reader_wait_ns || std::ranges::none_of(loops_, is_read)) {
        return;
      }
      await_work(Descriptor());
    }
  }

  void await_work(const Descriptor& signals) {
    std::vector<zmq_pollitem_t> items{{nullptr, signals.get(), ZMQ_POLLIN, 0}};
    for (LoopService& loop : loops_) {
      if (const auto item = loop.poll_item()) items.push_back(*item);
    }
    const bool hurry = std::ranges::any_of(loops_, &LoopService::has_unanswered);
    zmq_poll(items.data(), static_cast<int>(items.size()), hurry ? 1 : 10);
  }

  const KeepOffCores keep_off_;
  std::list<LoopService> loops_;
};

}  // namespace

int run_service(std::span<const LoadSettings> loads, ranks::Group* ranks) {
  const Descriptor signals = take_signals();
  if (loads.size() > 1) prepare_to_share_gpu();
  auto service = std::make_unique<Service>(plan_run(loads, ranks), ranks);
  const auto failure = service->serve(signals);
  if (service->dumping())
    spdlog::warn("the exit cut a dump short after {} s, so it lacks its oldest frames",
                 kDumpWaitNs / kSecondNs);
  if (failure) {
    // Whatever is inside a CUDA call, CUDA's own clean-up included, could wait for ever on a hung GPU.
    const auto stopped = std::async(std::launch::async, [&] { service.reset(); });
    stopped.wait_for(std::chrono::seconds(2));
    log_fatal(*failure);
    finish_logging(1);
    std::_Exit(1);
  }
  if (service->dumping()) {
    // The dump thread may be stuck on the disk, and must not outlive the program's statics.
    service.reset();
    if (ranks != nullptr) ranks->leave();
    finish_logging(0);
    std::_Exit(0);
  }
  return 0;
}

}  // namespace aortc
