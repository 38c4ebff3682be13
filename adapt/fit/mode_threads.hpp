// Shares the work on the modes among a few threads.
#pragma once

#include <atomic>
#include <functional>
#include <future>
#include <vector>

#include "pipeline/common/denormals.hpp"

namespace aortc::adapt {

// Calls `work` once for each mode, and throws what it throws.
inline void for_each_mode(size_t modes, size_t threads, const std::function<void(size_t mode)>& work) {
  std::atomic<size_t> next = 0;
  const auto take_turns = [&] {
    const FlushDenormals flush;  // the tails of impulse responses would be slow
    for (size_t mode = next++; mode < modes; mode = next++) work(mode);
  };
  std::vector<std::future<void>> others;
  for (size_t count = 1; count < threads; ++count)
    others.push_back(std::async(std::launch::async, take_turns));
  take_turns();
  for (auto& other : others) other.get();
}

}  // namespace aortc::adapt
