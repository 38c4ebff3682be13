// World, the processes of one MPI job, with the few calls that the ranks need. Any thread may use it.
#pragma once

#include <cstddef>
#include <memory>
#include <span>
#include <string>
#include <vector>

namespace aortc::ranks {

// Messages of one channel between two ranks arrive in order. Each channel is used by one thread at a time.
enum class Channel { orders, turns, parts, details, heartbeats, trials };

// A send or a receive. Its bytes must stay in place while it is pending.
struct Transfer {
  bool is_pending() const noexcept { return request != nullptr; }

  void* request = nullptr;
};

class World {
 public:
  // Waits for every other rank to leave too.
  virtual ~World() = default;

  size_t rank() const noexcept { return rank_; }
  size_t size() const noexcept { return hosts_.size(); }
  const std::vector<std::string>& hosts() const noexcept { return hosts_; }

  // None of these waits. After an error the transfer stays pending, so its peer counts as silent.
  virtual void send(Transfer& transfer, size_t to, Channel channel,
                    std::span<const std::byte> bytes) noexcept = 0;
  // The message may be shorter than `room`.
  virtual void receive(Transfer& transfer, size_t from, Channel channel,
                       std::span<std::byte> room) noexcept = 0;
  // Returns whether the transfer is no longer pending. Every transfer advances only during such calls.
  virtual bool poll(Transfer& transfer) noexcept = 0;
  // Ends a receive for which no message will come.
  virtual void cancel(Transfer& transfer) noexcept = 0;

 protected:
  size_t rank_ = 0;
  std::vector<std::string> hosts_;  // for each rank
};

// Call it once in a process that Open MPI's launcher has started. Throws if MPI cannot be used.
std::unique_ptr<World> join_mpi();

}  // namespace aortc::ranks
