// The rig for the transports that have peers: the cameras and the mirror run in a forked process.
#include <sys/prctl.h>
#include <sys/wait.h>

#include <system_error>
#include <thread>

#include "bench/interrupts.hpp"
#include "bench/packet_cameras.hpp"
#include "bench/peers.hpp"

namespace aortc::bench {
namespace {

constexpr int64_t kConnectWithinNs = 30 * kSecondNs;
constexpr auto kPeersLookEvery = std::chrono::milliseconds(1);

enum class PeersStage { starting, listening, connected, failed };

struct PeersState {
  std::atomic<PeersStage> stage;  // its release publishes the failure
  std::atomic<bool> stop;
  std::array<char, 512> failure;
};

// Set in the peers' process alone, when the loop's has ended.
volatile std::sig_atomic_t orphaned = 0;

class ProcessRig final : public Rig {
 public:
  ProcessRig(const RigParts& parts, RigLinks links, const EngineChoice& engine)
      : parts_(parts),
        links_(std::move(links)),
        spin_(engine.realtime.spin),
        open_window_(engine.window_opener(parts.workload.shape.sensors)) {
    if (links_.sends_packets) packet_cameras_.emplace(parts.workload.shape, parts.schedule.slices());
    if (links_.loop_sink->holds_newest_only()) stream_headers_.emplace(parts.schedule.frames());
    peers_pid_ = fork();
    if (peers_pid_ < 0) throw std::system_error(errno, std::generic_category(), "cannot start the camera");
    if (peers_pid_ == 0) run_peers();
  }
  ~ProcessRig() override { dismiss(); }
  ProcessRig(const ProcessRig&) = delete;
  ProcessRig& operator=(const ProcessRig&) = delete;

  LoopPorts ports() override {
    await(PeersStage::listening);
    LoopPorts ports{.observer = stream_headers_ ? &*stream_headers_ : nullptr};
    zmq::context_t& context = context_.emplace();
    for (const LinkPtr& source : links_.loop_sources)
      ports.sources.push_back(source->open_source(context, spin_, open_window_));
    for (size_t sensor = 0; packet_cameras_ && sensor < parts_.workload.shape.sensors; ++sensor)
      ports.sources.push_back(packet_cameras_->open_source(sensor));
    const auto actuators = static_cast<uint32_t>(parts_.workload.shape.actuators);
    ports.sinks.push_back(links_.loop_sink->open_sink(whole_array_header(DataType::float32, actuators, 1)));
    return ports;
  }

  void connect() override { await(PeersStage::connected); }
  void conclude(std::span<const int64_t> /*latencies_ns*/) override { dismiss(); }

  void check() override {
    if (waitpid(peers_pid_, nullptr, WNOHANG) == 0) return;
    peers_pid_ = 0;
    throw std::runtime_error(state_->stage == PeersStage::failed
                                 ? state_->failure.data()
                                 : "the process of the cameras and the mirror ended early");
  }

 private:
  // The body of the forked process. It ignores interrupts and ends just after the loop's process, so that it
  // can remove the streams which that process leaves behind.
  [[noreturn]] void run_peers() noexcept {
    for (const int signal : kInterrupts) std::signal(signal, SIG_IGN);
    std::signal(SIGUSR1, [](int) { orphaned = 1; });
    prctl(PR_SET_PDEATHSIG, SIGUSR1);
    prctl(PR_SET_TIMERSLACK, 1);
    const auto running = [&] { return orphaned == 0 && !state_->stop; };
    try {
      Peers peers(parts_, open_peer_ports(), stream_headers_ ? &*stream_headers_ : nullptr, spin_);
      state_->stage = PeersStage::listening;
      while (running() && !peers.connected()) std::this_thread::sleep_for(kPeersLookEvery);
      state_->stage = PeersStage::connected;
      while (running()) peers.step();
    } catch (const std::exception& error) {
      std::string_view(error.what()).copy(state_->failure.data(), state_->failure.size() - 1);
      state_->stage = PeersStage::failed;
    }
    if (std::error_code ignored; stream_headers_ && orphaned != 0)
      std::filesystem::remove_all(links_.folder, ignored);
    _exit(0);
  }

  std::unique_ptr<PeerPorts> open_peer_ports() const {
    const Shape& shape = parts_.workload.shape;
    auto ports =
        links_.stock_peers ? open_stock_ports(links_, shape) : open_library_ports(links_, shape, spin_);
    return packet_cameras_ ? packet_cameras_->open_ports(std::move(ports)) : std::move(ports);
  }

  void await(PeersStage stage) {
    for (const int64_t give_up_ns = steady_ns() + kConnectWithinNs; state_->stage < stage;) {
      check();
      if (steady_ns() > give_up_ns)
        throw std::runtime_error("the cameras and the mirror did not connect to the loop");
      std::this_thread::sleep_for(kPeersLookEvery);
    }
    if (state_->stage == PeersStage::failed) throw std::runtime_error(state_->failure.data());
  }

  void dismiss() noexcept {
    state_->stop = true;
    if (peers_pid_ > 0) waitpid(std::exchange(peers_pid_, 0), nullptr, 0);
  }

  const RigParts parts_;
  const RigLinks links_;
  const bool spin_;
  const OpenWindow open_window_;
  std::optional<HeaderLog> stream_headers_;
  std::optional<PacketCameras> packet_cameras_;
  Shared<PeersState> state_;
  pid_t peers_pid_ = 0;
  std::optional<zmq::context_t> context_;  // made after the fork
};

}  // namespace

std::unique_ptr<Rig> make_process_rig(const RigParts& parts, const RigLinks& links,
                                      const EngineChoice& engine) {
  return std::make_unique<ProcessRig>(parts, links, engine);
}

}  // namespace aortc::bench
