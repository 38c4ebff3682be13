// Owns the SinkClaims of a loop's mirrors and `absolute` offloads. It is for the main thread, and must
// outlive the loop.
#pragma once

#include <memory>
#include <vector>

#include "daemon/loop/loop.hpp"
#include "daemon/position/sink_claim.hpp"
#include "transport/wiring.hpp"

namespace aortc {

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
