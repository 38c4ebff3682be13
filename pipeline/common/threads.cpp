#include "pipeline/common/threads.hpp"

#include <future>

#include "pipeline/common/denormals.hpp"

namespace aortc {

WorkerPool::WorkerPool(size_t members, const Enter& enter, bool spin) : members_(members), spin_(spin) {
  try {
    for (size_t member = 1; member < members; ++member) {
      std::promise<void> entry;
      const auto entered = entry.get_future();
      workers_.emplace_back([this, member, &enter, done = std::move(entry)]() mutable {
        if (enter) enter(member);
        done.set_value();
        work(member);
      });
      entered.wait();
    }
  } catch (...) {
    stop_workers();
    throw;
  }
}

WorkerPool::~WorkerPool() { stop_workers(); }

void WorkerPool::run_erased(size_t items, const void* job, Call call) noexcept {
  const FlushDenormals flush;
  items_ = items;
  job_ = job;
  call_ = call;
  start_round();
  run_share(0);
  while (const uint32_t left = unfinished_.load(std::memory_order_acquire)) await_change(unfinished_, left);
}

void WorkerPool::run_share(size_t member) const noexcept {
  call_(job_, items_ * member / members_, items_ * (member + 1) / members_);
}

void WorkerPool::work(size_t member) noexcept {
  const FlushDenormals flush;
  for (uint32_t round = 0;; ++round) {
    await_change(round_, round);
    if (call_ == nullptr) return;
    run_share(member);
    if (unfinished_.fetch_sub(1) == 1 && !spin_) unfinished_.notify_one();
  }
}

void WorkerPool::start_round() noexcept {
  if (workers_.empty()) return;
  unfinished_.store(static_cast<uint32_t>(workers_.size()), std::memory_order_relaxed);
  round_.fetch_add(1);  // sequentially consistent, so that the notify cannot miss a sleeper
  if (!spin_) round_.notify_all();
}

void WorkerPool::await_change(const std::atomic<uint32_t>& word, uint32_t old) const noexcept {
  if (!spin_) return word.wait(old, std::memory_order_acquire);
  while (word.load(std::memory_order_acquire) == old) spin_pause();
}

void WorkerPool::stop_workers() noexcept {
  call_ = nullptr;
  start_round();
  for (auto& worker : workers_) worker.join();
}

}  // namespace aortc
