#pragma once

#include <optional>

#include "daemon/loop/loop.hpp"
#include "daemon/wiring.hpp"

namespace aortc {

// What a loop's mirrors were last sent, kept from one run to the next. For the main thread.
class PositionStore {
 public:
  PositionStore(const Settings& settings, const Wiring& wiring, const Parameters& parameters);

  void lend_to(LoopPorts& ports) { ports.journal = journal_ ? &*journal_ : nullptr; }

 private:
  std::optional<Journal> journal_;
};

}  // namespace aortc
