// One loop of the daemon with its sockets, its journals and its recorder. It is for the main thread.
#pragma once

#include "daemon/control/server.hpp"
#include "daemon/service/loop_plan.hpp"
#include "daemon/service/position_store.hpp"
#include "transport/socket/telemetry_socket.hpp"
#include "transport/socket/zap.hpp"

namespace aortc {

class LoopService {
 public:
  LoopService(LoopPlan&& plan, std::unique_ptr<ChangeStore> changes, ranks::Group* ranks);

  const std::string& name() const { return name_; }
  LoopDriver& driver() { return *driver_; }
  const RecorderRequests& recorder_requests() const { return *recorder_requests_; }
  ChangeStore& changes() { return *changes_; }

  // The socket to wait on, if there is one.
  std::optional<zmq_pollitem_t> poll_item();
  bool has_unanswered() const { return control_ && control_->has_unanswered(); }
  void serve_requests();
  // Queues a reload. The outcome goes only to the log and telemetry.
  void reload() { operations_->start({ReloadRequest{}}); }
  // Answers whoever still waits, once the loop has ended.
  void dismiss();

 private:
  void open_sinks(const Wiring& wiring, const Parameters& parameters, LoopPorts& ports);

  const std::string name_;
  const std::unique_ptr<ChangeStore> changes_;
  // Each context has an I/O thread of its own, so that no subscriber or upload delays a frame.
  zmq::context_t loop_context_, service_context_;
  ZapHandler source_access_, service_access_;
  std::optional<ControlServer> control_;
  std::optional<TelemetrySocket> telemetry_;
  std::optional<PositionStore> positions_;
  std::optional<RemoteCameras> remote_cameras_;
  std::optional<LoopDriver> driver_;
  std::optional<RecorderRequests> recorder_requests_;
  std::optional<Operations> operations_;
};

}  // namespace aortc
