// An aggressor whose threads each repeat a round of work until they are stopped.
#pragma once

#include <atomic>
#include <functional>
#include <future>

#include "base/clock.hpp"
#include "bench/aggressor.hpp"

namespace aortc::bench {

class ThreadedAggressor final : public Aggressor {
 public:
  using Round = std::function<void(const std::stop_token&)>;

  explicit ThreadedAggressor(std::vector<Round> rounds) : rounds_(std::move(rounds)) {}
  ~ThreadedAggressor() override { stopping_.request_stop(); }

  // The wait for the first rounds is bounded, since a loop that fills the GPU may let none of them finish.
  void start() override {
    for (const Round& round : rounds_) {
      threads_.push_back(std::async(std::launch::async, [&] {
        const std::stop_token stop = stopping_.get_token();
        for (round(stop); !stop.stop_requested(); round(stop)) ++done_;
      }));
    }
    const int64_t until_ns = steady_ns() + kSecondNs / 5;
    while (done_ <= rounds_.size() && steady_ns() < until_ns)
      std::this_thread::sleep_for(std::chrono::milliseconds(1));
    done_ = 0;
  }

  uint64_t stop() override {
    for (auto& thread : threads_) {
      if (thread.wait_for(std::chrono::seconds(0)) == std::future_status::ready) thread.get();
    }
    stopping_.request_stop();
    return done_;
  }

 private:
  const std::vector<Round> rounds_;
  std::stop_source stopping_;
  std::atomic<uint64_t> done_{0};
  std::vector<std::future<void>> threads_;
};

}  // namespace aortc::bench
