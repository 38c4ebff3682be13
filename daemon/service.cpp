#include "daemon/service.hpp"

#include <spdlog/spdlog.h>
#include <sys/signalfd.h>

#include <csignal>
#include <future>

#include "config/error.hpp"
#include "daemon/control/server.hpp"
#include "daemon/log.hpp"
#include "daemon/loop_driver.hpp"
#include "daemon/systemd.hpp"
#include "daemon/transport/telemetry_socket.hpp"

namespace aortc {
namespace {

// Threads inherit the mask, so no signal interrupts any of them.
Descriptor take_signals() {
  sigset_t signals;
  sigemptyset(&signals);
  for (const int signal : {SIGTERM, SIGINT, SIGHUP}) sigaddset(&signals, signal);
  pthread_sigmask(SIG_BLOCK, &signals, nullptr);
  std::signal(SIGPIPE, SIG_IGN);  // a log whose reader has gone must not end the loop
  return Descriptor(signalfd(-1, &signals, SFD_NONBLOCK | SFD_CLOEXEC));
}

std::vector<CurveServer> curve_servers(const Wiring& wiring) {
  std::vector<CurveServer> servers;
  for (const auto& link : {wiring.control, wiring.telemetry}) {
    if (link && link->curve) servers.push_back(*link->curve);
  }
  return servers;
}

// After a clean exit the mirror is where that left it, even if the offset has been edited since. A park
// shape in the configuration overrules that, since it says where the mirror is at the start.
void check_remains(Journal& journal, const Settings& settings, const Parameters& parameters) {
  auto remains = journal.read();
  if (!remains) return;
  for (const MirrorParameters& mirror : parameters.mirrors) {
    const auto command = mirror.part_of(remains->command);
    const auto breach = mirror.first_breach(command);
    if (remains->ending == Journal::Ending::clean &&
        (breach || settings.has("mirrors." + mirror.name + ".park"))) {
      if (!std::ranges::equal(command, mirror.park))
        spdlog::warn("mirror {} is taken to be at park, though the last run left it elsewhere", mirror.name);
      copy_values(mirror.park, command.data());
    } else if (breach) {
      throw InputError(journal.file().string(), "mirrors." + mirror.name + ".limits",
                       fmt::format("found that the last run left {}, expected limits that include it; widen "
                                   "them, or park the mirror and remove this file",
                                   breach->text()));
    }
  }
  journal.record(remains->command);
}

class Service {
 public:
  Service(Settings settings, std::shared_ptr<const Parameters> parameters, const Wiring& wiring,
          LoadSettings load)
      : keep_off_(Realtime(settings).cores), doorkeeper_(service_context_, curve_servers(wiring)) {
    // The endpoints are claimed first, so that a second daemon fails before it disturbs the first.
    LoopPorts ports;
    open_sinks(wiring, *parameters, ports);
    if (wiring.control)
      control_.emplace(service_context_, *wiring.control, settings.integer("control.max_message_mb") << 20);
    Outlet* outlet = wiring.telemetry ? &telemetry_.emplace(service_context_, *wiring.telemetry) : nullptr;
    if (!wiring.journal_file.empty()) {
      ports.journal = &journal_.emplace(wiring.journal_file, parameters->actuators());
      check_remains(*journal_, settings, *parameters);
    }
    const EngineChoice engine(settings, parameters.get());
    for (const auto& source : wiring.sources) {
      ports.sources.push_back(make_source(loop_context_, source, engine.realtime.spin,
                                          engine.window_opener(wiring.sources.size())));
    }
    log_as_service();
    driver_.emplace(settings, std::move(parameters), engine, std::move(ports), outlet);
    desk_.emplace(settings, *driver_);
    operations_.emplace(std::move(settings), std::move(load), *driver_, *desk_);
  }

  // Returns why the engine failed, if that is what ended the loop.
  std::optional<std::string> serve(const Descriptor& signals) {
    SystemdReporter systemd(driver_->report());
    notify_systemd("READY=1");
    spdlog::info("ready");
    while (!driver_->finished()) {
      await_work(signals);
      for (signalfd_siginfo signal{}; read(signals.get(), &signal, sizeof signal) > 0;) {
        if (signal.ssi_signo == SIGHUP) {
          operations_->start({ReloadRequest{}});  // its outcome goes to the log and telemetry
        } else {
          systemd.stopping();
          driver_->request_exit();
        }
      }
      serve_requests();
      driver_->check_engine();
      systemd.update();
    }
    auto failure = driver_->engine_failure();
    // An exit on request is due within a second. After a failure, the dump is worth more than that.
    const int64_t until_ns = steady_ns() + (failure ? 5 * kSecondNs : kSecondNs / 2);
    for (serve_requests(); (dumping() || desk_->has_readers()) && steady_ns() < until_ns; serve_requests())
      await_work(Descriptor());
    if (control_) control_->dismiss(driver_->report());
    return failure;
  }

  bool dumping() const { return desk_->dumping(); }

 private:
  void serve_requests() {
    desk_->tend();
    if (control_) control_->serve(*operations_, driver_->report());
  }

  void open_sinks(const Wiring& wiring, const Parameters& parameters, LoopPorts& ports) {
    for (size_t at = 0; at < wiring.sinks.size(); ++at) {
      const WireFormat& wire = parameters.mirrors[at].wire;
      ports.sinks.push_back(make_sink(loop_context_, wiring.sinks[at],
                                      whole_array_header(wire.dtype, wire.width, wire.height)));
    }
    for (size_t at = 0; at < wiring.offload_sinks.size(); ++at) {
      const auto& sink = wiring.offload_sinks[at];
      const auto outputs = static_cast<uint32_t>(parameters.offloads[at].outputs());
      ports.offload_sinks.push_back(
          sink ? make_sink(loop_context_, *sink, whole_array_header(DataType::float32, outputs, 1))
               : nullptr);
    }
  }

  void await_work(const Descriptor& signals) {
    zmq_pollitem_t items[] = {{nullptr, signals.get(), ZMQ_POLLIN, 0},
                              {control_ ? control_->socket().handle() : nullptr, -1, ZMQ_POLLIN, 0}};
    zmq_poll(items, control_ ? 2 : 1, control_ && control_->has_unanswered() ? 1 : 10);
  }

  const KeepOffCores keep_off_;
  // Each context has an I/O thread of its own, so that no subscriber or upload delays a frame.
  zmq::context_t loop_context_, service_context_;
  Doorkeeper doorkeeper_;
  std::optional<ControlServer> control_;
  std::optional<TelemetrySocket> telemetry_;
  std::optional<Journal> journal_;
  std::optional<LoopDriver> driver_;
  std::optional<RecorderDesk> desk_;
  std::optional<Operations> operations_;
};

std::unique_ptr<Service> start_service(const LoadSettings& load) {
  Settings settings = load();
  auto parameters = std::make_shared<const Parameters>(compile(settings));
  const Wiring wiring(settings);
  return std::make_unique<Service>(std::move(settings), std::move(parameters), wiring, load);
}

}  // namespace

int run_service(const LoadSettings& load) {
  const Descriptor signals = take_signals();
  auto service = start_service(load);
  const auto failure = service->serve(signals);
  if (failure) {
    // Whatever is inside a CUDA call, CUDA's own clean-up included, could wait for ever on a hung GPU.
    const auto stopped = std::async(std::launch::async, [&] { service.reset(); });
    stopped.wait_for(std::chrono::seconds(2));
    log_fatal("the engine failed: " + *failure);
    finish_logging(1);
    std::_Exit(1);
  }
  if (service->dumping()) {
    // Its thread may be stuck on the disk, and must not outlive the program's statics.
    service.reset();
    spdlog::warn("the exit cut a dump short");
    finish_logging(0);
    std::_Exit(0);
  }
  return 0;
}

}  // namespace aortc
