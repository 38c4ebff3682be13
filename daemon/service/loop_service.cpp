#include "daemon/service/loop_service.hpp"

#include <spdlog/spdlog.h>

#include "base/error.hpp"
#include "daemon/host/log.hpp"
#include "pipeline/control/plugin_library.hpp"

namespace aortc {

LoopService::LoopService(LoopPlan&& plan, std::unique_ptr<ChangeStore> changes, ranks::Group* ranks)
    : name_(plan.settings.text("name")),
      changes_(std::move(changes)),
      source_access_(loop_context_, plan.wiring.bound_sources()),
      service_access_(service_context_, plan.wiring.services()) {
  auto& [load, settings, parameters, wiring, engine] = plan;
  // The endpoints are claimed first, so that a second daemon fails before it disturbs the first.
  LoopPorts ports;
  open_sinks(wiring, *parameters, ports);
  if (wiring.control)
    control_.emplace(service_context_, *wiring.control, settings.integer("control.max_message_mb") << 20);
  Outlet* outlet = wiring.telemetry ? &telemetry_.emplace(service_context_, *wiring.telemetry) : nullptr;
  positions_.emplace(settings, wiring, *parameters).lend_to(ports);
  ports.ranks = ranks;
  if (ranks != nullptr) remote_cameras_.emplace(*ranks, *parameters);
  // A frame that waits for other ranks is copied, before its camera can overwrite it.
  const OpenWindow open_window =
      ranks != nullptr ? OpenWindow() : engine.window_opener(wiring.sources.size());
  for (size_t at = 0; at < wiring.sources.size(); ++at) {
    ports.sources.push_back(
        remote_cameras_ && remote_cameras_->is_remote(at)
            ? std::make_unique<RemoteSource>()
            : wiring.sources[at]->open_source(loop_context_, engine.realtime.spin, open_window));
  }
  log_as_service();
  if (const auto& library = parameters->plugin_library)
    spdlog::info("plug-in {}, SHA-256 {}", printable(library->file.string()), library->sha256);
  driver_.emplace(settings, std::move(parameters), engine, std::move(ports), outlet);
  recorder_requests_.emplace(settings, *driver_);
  // Operations gets the store's settings, which keep the file's `start` even if the plan overruled it.
  operations_.emplace(changes_->starting_settings(), std::move(load), *driver_, *recorder_requests_,
                      changes_.get());
}

std::optional<zmq_pollitem_t> LoopService::poll_item() {
  if (!control_) return std::nullopt;
  return zmq_pollitem_t{control_->socket().handle(), -1, ZMQ_POLLIN, 0};
}

void LoopService::serve_requests() {
  recorder_requests_->tend();
  if (control_) control_->serve(*operations_, driver_->report());
}

void LoopService::dismiss() {
  if (control_) control_->dismiss(driver_->report());
}

void LoopService::open_sinks(const Wiring& wiring, const Parameters& parameters, LoopPorts& ports) {
  const auto open = [](const LinkPtr& link, const WireFormat& wire) {
    return link ? link->open_sink(whole_array_header(wire.dtype, wire.width, wire.height)) : nullptr;
  };
  for (size_t at = 0; at < wiring.sinks.size(); ++at)
    ports.sinks.push_back(open(wiring.sinks[at], parameters.mirrors[at].wire));
  for (size_t at = 0; at < wiring.offload_sinks.size(); ++at)
    ports.offload_sinks.push_back(open(wiring.offload_sinks[at], parameters.offloads[at].wire()));
}

}  // namespace aortc
