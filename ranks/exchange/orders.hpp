// The orders that rank 0 gives another rank outside the frames, and their replies. Each is JSON, followed by
// the arrays that it refers to.
#pragma once

#include <functional>

#include "client/protocol.hpp"
#include "ranks/plan/rank_plan.hpp"
#include "ranks/world/world.hpp"

namespace aortc::ranks {

using Order = Outgoing;

// The line between two ranks, for one thread at a time.
class OrderLine {
 public:
  // `keep_waiting` is called while the peer is awaited, and throws to give up. The line is then unusable.
  OrderLine(World& world, size_t peer, std::function<void()> keep_waiting)
      : world_(world), peer_(peer), keep_waiting_(std::move(keep_waiting)) {}

  void send(const Order& order);
  // Sends the share's block of the matrix as the order's last array, under "block".
  void send_with_block(Order order, const Array& matrix, const Share& share);
  Order receive();

 private:
  // MPI may have a frame's thread copy a piece, so that must take only microseconds.
  static constexpr size_t kPieceBytes = 64 << 10;

  void send_head(const Order& order, const std::vector<std::vector<size_t>>& shapes);
  void send_bytes(std::span<const std::byte> bytes);
  void receive_bytes(std::span<std::byte> bytes);
  void await();

  World& world_;
  const size_t peer_;
  const std::function<void()> keep_waiting_;
  Transfer transfer_;
  // Pieces pass through this, since MPI may go on using them after a wait has been given up.
  std::vector<std::byte> buffer_ = std::vector<std::byte>(kPieceBytes);
};

void put_settings(const Settings& settings, Order& order);
Settings settings_in(const Order& order);
// The array that this part of the order's JSON refers to.
const Array& array_in(const Order& order, const nlohmann::json& reference);

}  // namespace aortc::ranks
