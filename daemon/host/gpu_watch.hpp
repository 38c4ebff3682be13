// Polls the processes on the loop's GPU from a thread of its own. It raises an event when another process
// appears there, and when the last has left.
#pragma once

#include <functional>
#include <thread>
#include <vector>

#include "telemetry/publisher.hpp"

namespace aortc {

class GpuWatch {
 public:
  // Gives the ids of all processes on the GPU, this one among them. It may be slow, and may throw.
  using List = std::function<std::vector<int>()>;

  GpuWatch(List list, Publisher& publisher, std::chrono::milliseconds interval = std::chrono::seconds(1));
  // Removes the count of other processes from the status.
  ~GpuWatch();
  GpuWatch(const GpuWatch&) = delete;
  GpuWatch& operator=(const GpuWatch&) = delete;

  static void warn_of_failure(const std::exception& error);

 private:
  void look();

  const List list_;
  Publisher& publisher_;
  std::vector<int> known_;  // sorted; 0 where the id is not known
  bool complained_ = false;
  std::jthread thread_;
};

}  // namespace aortc
