#include "bench/trial.hpp"

#include <spdlog/fmt/fmt.h>

#include "base/scratch_folder.hpp"
#include "bench/aggressor.hpp"
#include "bench/bare_exchange.hpp"
#include "bench/interrupts.hpp"
#include "bench/law.hpp"
#include "bench/rank_cameras.hpp"
#include "bench/recording_side.hpp"
#include "daemon/driver/loop_driver.hpp"
#include "transport/socket/telemetry_socket.hpp"
#include "transport/wiring.hpp"

namespace aortc::bench {
namespace {

constexpr int64_t kPatienceNs = 30 * kSecondNs;

// Without its arithmetic, the loop sends the mirror its flat shape for every frame. The resident engine keeps
// its settings and skips the arithmetic itself, since it must know which bytes to move.
void remove_arithmetic(const EngineChoice& engine, Settings& settings) {
  settings.set("start", std::string("open"));
  if (engine.resident.floor) return;
  for (const auto& name : settings.names("sensors")) {
    for (const char* key : {".type", ".pupils", ".subapertures", ".centroid"})
      settings.erase("sensors." + name + key);
  }
  settings.erase("reconstructor");
}

class Run {
 public:
  Run(const Trial& trial, const Workload& workload, const Reference* reference)
      : trial_(trial),
        workload_(workload),
        keep_off_(trial.ranks != nullptr ? Realtime(trial.settings).cores : trial.engine.realtime.cores),
        settings_(whole_settings()),
        schedule_(kWarmUpFrames + trial.frames, settings_.number("rate_hz"), trial.slices),
        checker_(reference, workload.shape.actuators, schedule_.frames()) {
    auto parameters = std::make_shared<const Parameters>(compile_loading_plugin(settings_));
    period_ns_ = parameters->period_ns;
    deadline_ns_ = parameters->deadline_ns;
    const Wiring wiring(settings_);
    // Ranks that never slept would keep each other off a few cores.
    const bool wakes = trial.ranks != nullptr && !trial.engine.realtime.spin;
    const RigParts parts{workload, schedule_, checker_};
    rig_ = trial.transport->has_peers() ? make_process_rig(parts, rig_links(), trial.engine)
                                        : make_memory_rig(parts, wakes);
    LoopPorts ports = rig_->ports();
    if (trial.ranks != nullptr) {
      remote_
          .emplace(*trial.ranks, *parameters, schedule_, std::bind_front(reel_of, std::cref(workload)), wakes)
          .join(ports);
      plan_.emplace(settings_, *parameters, trial.ranks->size());
    }
    ports.journals = {&journal_.emplace(wiring.journal_folder / "command", parameters->mirrors.at(0).wire)};
    telemetry_.emplace(telemetry_context_, wiring.telemetry.value());
    if (!trial.record_in.empty()) recording_.emplace(telemetry_context_, settings_, trial.record_in);
    if (trial.against != nullptr)
      aggressor_ = trial.against->make(
          {settings_, trial.engine, settings_.text("telemetry.zmq"), all_cores_, schedule_.frames()});
    driver_.emplace(settings_, std::move(parameters), trial.engine, std::move(ports), &*telemetry_);
    traces_.latencies_ns.reserve(schedule_.frames());
    driver_->publisher().copy_latencies_to(&traces_.latencies_ns);
  }

  Figures measure(Progress& progress) {
    rig_->connect();
    if (recording_) recording_->attach(settings_, *driver_);
    if (aggressor_) aggressor_->start();
    // Connected sockets and mapped files no longer need their names. They are removed now, so that an
    // interrupted run leaves nothing behind.
    sockets_.remove();
    if (!holds_newest_only(*trial_.transport)) state_.remove();
    set_up_.reset();
    remote_ ? remote_->start(schedule_) : schedule_.start(steady_ns() + kLeadNs + period_ns_ / 2);
    watch(progress);
    const uint64_t rounds = aggressor_ ? aggressor_->stop() : 0;
    driver_->request_exit();
    driver_->wait();
    driver_->publisher().copy_latencies_to(nullptr);
    if (const auto why = driver_->engine_failure()) throw std::runtime_error("the engine failed: " + *why);
    check_frame_counts();
    rig_->conclude(traces_.latencies_ns);
    Figures figures(traces_, checker_, schedule_, deadline_ns_);
    figures.aggressor_rounds = rounds;
    if (recording_) figures.recorded = recording_->finish();
    if (remote_) figures.ranks = measure_ranks();
    return figures;
  }

 private:
  // It ends the loop's engines, whose threads would disturb the bare exchange.
  RankFigures measure_ranks() {
    const auto percentile_us = [](const Histogram& histogram, double fraction) {
      return static_cast<double>(histogram.percentile_ns(fraction)) / 1e3;
    };
    const std::vector<Histogram> totals = driver_->publisher().total_rank_latencies();
    RankFigures figures{.exchange_p50_us = percentile_us(totals.back(), 0.5),
                        .exchange_p99_us = percentile_us(totals.back(), 0.99)};
    for (size_t rank = 0; rank + 1 < totals.size(); ++rank)
      figures.parts_p50_us.push_back(percentile_us(totals[rank], 0.5));
    driver_.reset();
    figures.bare = time_bare_exchange(*trial_.ranks, *plan_, trial_.engine.realtime.spin,
                                      /*evicts=*/trial_.engine.kind == EngineKind::cpu);
    return figures;
  }

  Settings whole_settings() const {
    Settings settings = trial_.settings;
    workload_.add_to(settings);
    set_equivalent_law(*trial_.law, workload_.shape, settings);
    if (trial_.floor) remove_arithmetic(trial_.engine, settings);
    const std::string folder = "ipc://" + sockets_.path().string();
    for (const auto& name : settings.names("sensors"))
      settings.set("sensors." + name + ".source.zmq", folder + "/" + name);
    settings.set("mirrors.dm.sink.zmq", folder + "/dm");
    // Every frame must get its command, even if the mirror's reports are held up by a busy machine.
    settings.set("mirrors.dm.sink.commands_ahead", double{kMaxCommandsAhead});
    if (!settings.has("telemetry.zmq")) settings.set("telemetry.zmq", folder + "/telemetry");
    if (!trial_.record_in.empty()) settings.set("control.zmq", folder + "/control");
    settings.set("state_dir", state_.path().string());
    return settings;
  }

  RigLinks rig_links() const {
    const ScratchFolder& folder = holds_newest_only(*trial_.transport) ? state_ : sockets_;
    return {*trial_.transport, settings_.names("sensors"), folder.path()};
  }

  // Supervises the loop as the daemon's main thread does, until the last command arrives or commands stop.
  void watch(Progress& progress) {
    int64_t swap_ns = schedule_.due_ns(kWarmUpFrames) + kSecondNs / 2;
    int64_t progress_ns = steady_ns();
    for (size_t commands = 0; !checker_.complete() && !driver_->finished();) {
      if (recording_) {
        recording_->serve(kLookEvery);
      } else {
        std::this_thread::sleep_for(kLookEvery);
      }
      driver_->check_engine();
      rig_->check();
      progress.show(schedule_.share_due());
      const int64_t now_ns = steady_ns();
      if (const size_t count = checker_.count(); std::exchange(commands, count) != count)
        progress_ns = now_ns;
      if (now_ns - progress_ns > kPatienceNs + period_ns_) return;
      if (trial_.swap && commands > 0 && now_ns >= swap_ns) {
        swap_ns += kSecondNs;
        swap_matrix();
      }
    }
  }

  // The matrix is a fresh copy, as one from a client is: an engine would recognise an array that it has
  // uploaded before.
  void swap_matrix() {
    const Array& next = workload_.matrices[(traces_.swaps_began_ns.size() + 1) % workload_.matrices.size()];
    Array matrix = Array::from(next.shape, {next.values.begin(), next.values.end()});
    traces_.swaps_began_ns.push_back(steady_ns());
    Settings changed = settings_;
    changed.set("reconstructor.matrix", std::move(matrix));
    const Refusal refusal = driver_->change(
        changed, std::make_shared<const Parameters>(compile(changed, &driver_->parameters())));
    if (refusal != Refusal::none && refusal != Refusal::stopping) {
      throw std::runtime_error("the loop refused a new matrix");
    }
  }

  void check_frame_counts() {
    const auto expect = [](const char* what, uint64_t found, uint64_t expected) {
      if (found == expected) return;
      throw std::runtime_error(fmt::format("found {} {}, expected {}", found, what, expected));
    };
    const LoopReport& report = driver_->report();
    const uint64_t processed = report.sensors[0].processed.get();
    uint64_t counted = processed + report.sensors[0].skipped.get() + report.sensors[0].lost.get();
    if (holds_newest_only(*trial_.transport) && checker_.count() > 0) {
      // A stream can also lose frames by tearing. Frames before the first that the loop saw are in no
      // counter.
      counted += report.sensors[0].rejected[static_cast<size_t>(Rejection::partial)].get();
      counted = std::max(counted, std::min(counted + checker_.entries()[0].frame, schedule_.frames()));
    }
    // A full socket drops packets, and the loop cannot count the last frames if it never sees them.
    if (trial_.transport->sends_packets) counted = std::max(counted, schedule_.frames());
    expect("frames processed, skipped or lost", counted, schedule_.frames());
    expect("commands at the mirror", checker_.count(), processed);
    expect("latencies in telemetry", traces_.latencies_ns.size(), processed);
  }

  const Trial& trial_;
  const Workload& workload_;
  const std::vector<int> all_cores_ = allowed_cores();
  const KeepOffCores keep_off_;
  std::optional<DeferredInterrupts> set_up_{std::in_place};
  const ScratchFolder sockets_, state_{"/dev/shm"};
  const Settings settings_;
  int64_t period_ns_ = 0, deadline_ns_ = 0;
  Schedule schedule_;
  CommandChecker checker_;
  Traces traces_;

  std::unique_ptr<Rig> rig_;
  zmq::context_t telemetry_context_;
  std::optional<TelemetrySocket> telemetry_;
  std::optional<Journal> journal_;
  std::unique_ptr<Aggressor> aggressor_;
  std::optional<RemoteGrabbers> remote_;
  std::optional<ranks::RankPlan> plan_;
  std::optional<LoopDriver> driver_;
  std::optional<RecordingSide> recording_;
};

}  // namespace

Figures run_trial(const Trial& trial, const Workload& workload, const Reference* reference,
                  Progress& progress) {
  return std::make_unique<Run>(trial, workload, reference)->measure(progress);  // the loop's rings are large
}

}  // namespace aortc::bench
