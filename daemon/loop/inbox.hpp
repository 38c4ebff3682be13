// The orders, parameter handovers and flags that other threads send to the loop thread, and its refusals.
#pragma once

#include <atomic>
#include <span>
#include <vector>

#include "base/descriptor.hpp"
#include "daemon/loop/mailbox.hpp"
#include "pipeline/engine/engine.hpp"

namespace aortc {

enum class Order { close, open, pause, resume, flatten };

// Where an operator says that a mirror or an offload of unknown position is.
struct StatedPosition {
  bool of_offload = false;
  size_t place = 0;
  std::vector<float> values;  // empty for the last command
};

struct MirrorOrder {
  Order order = Order::open;
  MirrorSet mirrors;
  std::span<const StatedPosition> from;  // owned by the caller, which keeps it until the answer
};

// A change of parameters or engine, made between two frames. If `engine` is the running one, the loop adopts
// the parameters staged on it. If it is null, the loop releases its engine, and the next handover brings one
// built for the new parameters.
struct Handover {
  const Parameters* parameters = nullptr;
  FrameEngine* engine = nullptr;
};

enum class Refusal {
  none,
  no_matrix,
  no_mirror,
  reshaping,
  faulted,
  not_closed,
  not_open,
  shares_gpu,
  limits_exclude_command,
  stopping,
  stalled,
  position_unknown,
  position_known,
  no_last_command,
};

struct Exclusion {
  size_t mirror = 0;
  Breach breach;
};

struct Inbox {
  Mailbox<MirrorOrder, Refusal> orders;
  Mailbox<Handover, Refusal> handovers;
  Exclusion excluded;  // published with the answer limits_exclude_command
  // These flags do not order access to any other data.
  std::atomic<bool> exit_requested{false};
  std::atomic<bool> engine_failed{false};  // also set by the loop
  Descriptor wake;                         // an eventfd
};

}  // namespace aortc
