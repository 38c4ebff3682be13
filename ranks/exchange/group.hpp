// Group, rank 0's hold on the other ranks, which do nothing but obey its orders.
#pragma once

#include <atomic>
#include <deque>
#include <optional>

#include "base/clock.hpp"
#include "ranks/exchange/orders.hpp"

namespace aortc::ranks {

// One thread at a time may give orders.
class Group {
 public:
  // Without a loop no heartbeats are followed, and a rank may be slow to start CUDA or to take gigabytes.
  static constexpr int64_t kSlowOrderNs = 600 * kSecondNs;
  // For the orders of an exit, which must not wait long for a rank that has just hung.
  static constexpr int64_t kQuickOrderNs = 10 * kSecondNs;

  explicit Group(std::unique_ptr<World> world);
  // Dismisses the ranks. If one has failed, that is left to the launcher, which ends them with this process.
  ~Group();
  Group(const Group&) = delete;
  Group& operator=(const Group&) = delete;

  // Does the same sooner, and throws if a rank has failed.
  void leave();

  World& world() noexcept { return *world_; }
  size_t size() const noexcept { return world_->size(); }
  // "rank 2 on node-b"
  std::string name_of(size_t rank) const;

  // These throw what the rank threw, with its name, or else if any rank has failed.
  void send(size_t rank, const Order& order, int64_t patience_ns = kSlowOrderNs);
  void send_with_block(size_t rank, const Order& order, const Array& matrix, const Share& share);
  // `meanwhile` is called while the reply is awaited.
  nlohmann::json reply_from(size_t rank, const std::function<void()>& meanwhile = {});
  // Gives each other rank its order, and then awaits all replies, even if some refuse. A rank with no order
  // has a null reply, as has rank 0.
  std::vector<nlohmann::json> ask_each(const std::function<bool(size_t rank)>& give_order);
  std::vector<nlohmann::json> ask_all(const nlohmann::json& order, int64_t patience_ns = kSlowOrderNs);

  // An order that is under way gets no more than kQuickOrderNs from now. Any thread may call it.
  void cut_waits_short() noexcept { give_up_ns_ = std::min(give_up_ns_.load(), steady_ns() + kQuickOrderNs); }
  // The first failure is kept. Any thread may call these two.
  void note_failure(size_t rank, std::string_view why) noexcept;
  std::optional<std::string> failure() const;

 private:
  void keep_waiting(size_t rank);

  std::unique_ptr<World> world_;
  std::unique_ptr<std::deque<OrderLine>> lines_ = std::make_unique<std::deque<OrderLine>>();  // from rank 1
  std::function<void()> meanwhile_;
  std::atomic<int64_t> give_up_ns_{0};

  std::atomic<bool> is_failure_claimed_{false};
  std::atomic<bool> has_failed_{false};  // its release publishes the two below
  size_t failed_rank_ = 0;
  std::array<char, 256> failure_text_{};
};

}  // namespace aortc::ranks
