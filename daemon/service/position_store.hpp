#pragma once

#include <memory>
#include <vector>

#include "daemon/loop/loop.hpp"
#include "daemon/position/sink_claim.hpp"
#include "transport/wiring.hpp"

namespace aortc {

// A loop's claims on its mirrors and its `absolute` offloads. For the main thread, and it outlives the loop.
class PositionStore {
 public:
  // Throws InputError.
  PositionStore(const Settings& settings, const Wiring& wiring, const Parameters& parameters);

  void lend_to(LoopPorts& ports);

 private:
  std::vector<std::unique_ptr<SinkClaim>> mirrors_, offloads_;  // null for an offload with no position
  std::vector<ReportRules> report_rules_;                       // one for each mirror
};

}  // namespace aortc
