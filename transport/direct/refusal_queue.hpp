// Keeps the refusals of one link until its thread takes them, and limits their rate.
#pragma once

#include <bitset>

#include "base/peer_refusal.hpp"

namespace aortc::direct {

class RefusalQueue {
 public:
  // Adds who is behind `socket`, if that is connected. Drops a refusal whose cause was noted a short time
  // ago.
  void note(const PeerRefusal& refusal, int socket, int64_t now_ns) noexcept;
  // See Source::take_refusal.
  const PeerRefusal* take() noexcept;

 private:
  std::bitset<PeerRefusal::kCauses> waiting_;
  std::array<int64_t, PeerRefusal::kCauses> quiet_until_ns_{};
  std::array<PeerRefusal, PeerRefusal::kCauses> refusals_;
};

}  // namespace aortc::direct
