#include "bench/dry_loop.hpp"

#include <spdlog/fmt/fmt.h>

#include <cstring>
#include <nlohmann/json.hpp>

#include "bench/figures.hpp"
#include "cli/reduced_settings.hpp"

namespace aortc::bench {
namespace {

Settings made_dry(Settings settings, const std::filesystem::path& sockets) {
  configure_offline_closed_loop(settings);
  settings.set("telemetry.zmq", "ipc://" + (sockets / "telemetry").string());
  return settings;
}

// The warm-up consists of whole rounds of the inputs, and takes at most 0.1 s even with a slow camera.
uint64_t warm_up_frames_at(double rate_hz, uint64_t kinds) {
  return std::min(static_cast<uint64_t>(rate_hz / 10) / kinds * kinds, kWarmUpFrames / kinds * kinds);
}

bool same_bits(std::span<const std::byte> one, std::span<const std::byte> another) {
  return one.empty() || std::memcmp(one.data(), another.data(), one.size()) == 0;
}

}  // namespace

DryLoop::DryLoop(Settings settings, EngineChoice engine, uint64_t frames, bool may_sleep, ranks::Group* ranks)
    : settings_(made_dry(std::move(settings), sockets_.path())),
      parameters_(std::make_shared<const Parameters>(compile_loading_plugin(settings_))),
      inputs_(*parameters_),
      warm_up_frames_(warm_up_frames_at(settings_.number("rate_hz"), inputs_.kinds().size())),
      schedule_(warm_up_frames_ + frames, settings_.number("rate_hz"), 1),
      answered_(inputs_.kinds().size()),
      answers_(schedule_.frames()),
      telemetry_(context_, ServerLink{{settings_, "telemetry", true}}) {
  for (const MirrorParameters& mirror : parameters_->mirrors) commands_.emplace_back(mirror.wire.bytes());
  for (const Input input : inputs_.kinds())
    run_.inputs.push_back(
        {.input = input, .slopes = std::vector<float>(parameters_->slopes()), .command = commands_.at(0)});
  engine.share_process(engine.place().first_sm);
  LoopPorts own_ports = ports(*parameters_, may_sleep);
  if (ranks != nullptr)
    remote_
        .emplace(*ranks, *parameters_, schedule_, std::bind_front(&HardInputs::reel_for, &inputs_), may_sleep)
        .join(own_ports);
  driver_.emplace(settings_, parameters_, std::move(engine), std::move(own_ports), &telemetry_,
                  /*supervised=*/false);
  latencies_ns_.reserve(schedule_.frames());
  driver_->publisher().copy_latencies_to(&latencies_ns_);
}

LoopPorts DryLoop::ports(const Parameters& parameters, bool may_sleep) {
  LoopPorts ports{.observer = this};
  for (const MirrorParameters& mirror : parameters.mirrors)
    ports.journals.push_back(&journals_.emplace_back(state_.path() / mirror.name, mirror.wire));
  for (size_t sensor = 0; sensor < parameters.sensors.size(); ++sensor)
    ports.sources.push_back(
        std::make_unique<Grabber>(schedule_, inputs_.reel_for(sensor), seen_ns_, may_sleep));
  for (auto& command : commands_) ports.sinks.push_back(std::make_unique<CopyingSink>(command));
  for (const OffloadParameters& offload : parameters.offloads)
    ports.offload_sinks.push_back(offload.to ? nullptr
                                             : std::make_unique<CopyingSink>(std::span<std::byte>()));
  return ports;
}

void DryLoop::start() {
  sockets_.remove();
  state_.remove();
  set_up_.reset();
  if (remote_) return remote_->start(schedule_);
  schedule_.start(steady_ns() + 3 * kLeadNs);  // a sleeping loop wakes within one kLeadNs
}

DryRun DryLoop::finish(Progress* progress) {
  while (!driver_->finished()) {
    std::this_thread::sleep_for(kLookEvery);
    driver_->check_engine();
    if (progress != nullptr) progress->show(schedule_.share_due());
  }
  driver_->wait();
  Publisher& publisher = driver_->publisher();
  publisher.copy_latencies_to(nullptr);
  if (const auto why = driver_->engine_failure()) throw std::runtime_error("the engine failed: " + *why);
  if (latencies_ns_.size() != answer_count_)
    throw std::runtime_error(
        fmt::format("found {} latencies in telemetry, expected {}", latencies_ns_.size(), answer_count_));
  sort_answers();
  const auto status = publisher.status_with_events();
  run_.deadline_ns = parameters_->deadline_ns;
  run_.stages = publisher.total_stages();
  run_.engine_description = driver_->engine_description();
  run_.refusals = status.at("realtime").at("refused");
  if (const auto& count = status.at("gpu_neighbours"); !count.is_null())
    run_.gpu_neighbours = count.get<size_t>();
  return std::move(run_);
}

void DryLoop::observe(const MessageHeader& header, std::span<const float> slopes) noexcept {
  answers_[answer_count_++] = {header.frame, seen_ns_};
  const size_t turn = inputs_.turn_of(header.frame);
  InputTrace& trace = run_.inputs[turn];
  if (!answered_[turn]) {
    answered_[turn] = true;
    copy_values(slopes, trace.slopes.data());
    copy_values(commands_[0], trace.command.data());
  }
  trace.other_slopes += same_bits(std::as_bytes(slopes), std::as_bytes(std::span(trace.slopes))) ? 0 : 1;
  trace.other_commands += same_bits(commands_[0], trace.command) ? 0 : 1;
}

void DryLoop::sort_answers() {
  for (uint64_t frame = warm_up_frames_; frame < schedule_.frames(); ++frame)
    ++run_.inputs[inputs_.turn_of(frame)].skipped;
  for (size_t at = 0; at < answer_count_; ++at) {
    const auto [frame, seen_ns] = answers_[at];
    if (frame < warm_up_frames_) continue;
    InputTrace& trace = run_.inputs[inputs_.turn_of(frame)];
    --trace.skipped;
    trace.latencies_ns.push_back(latencies_ns_[at]);
    trace.delays_ns.push_back(seen_ns + latencies_ns_[at] - schedule_.due_ns(frame));
  }
}

}  // namespace aortc::bench
