#include "pipeline/common/threads.hpp"

#include <future>

#include "base/clock.hpp"
#include "pipeline/common/denormals.hpp"

namespace aortc {
namespace {

// Waking a thread takes about this long, and the next round of a frame usually comes sooner.
constexpr int64_t kAwakeNs = 50'000;

}  // namespace

// With more members than cores, one that polls may hold the core of the member that it waits for.
WorkerPool::WorkerPool(size_t members, const Enter& enter, bool spin)
    : members_(members),
      spin_(spin),
      awake_ns_(members <= std::thread::hardware_concurrency() ? kAwakeNs : 0),
      answers_(members - 1) {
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

uint32_t WorkerPool::run_copied(size_t items, Call call) noexcept {
  const FlushDenormals flush;
  if (answers_.empty()) return call(order_.job, 0, items);
  order_.items = items;
  order_.call = call;
  const uint32_t before = order_.round.load(std::memory_order_relaxed);  // only this thread writes it
  announce(order_.round, before + 1);
  uint32_t count = run_share(0);
  for (const Answer& answer : answers_) __builtin_prefetch(&answer);
  for (const Answer& answer : answers_) {
    await_change(answer.round, before);
    count += answer.count;
  }
  return count;
}

uint32_t WorkerPool::run_share(size_t member) const noexcept {
  return order_.call(order_.job, order_.items * member / members_, order_.items * (member + 1) / members_);
}

void WorkerPool::work(size_t member) noexcept {
  const FlushDenormals flush;
  Answer& answer = answers_[member - 1];
  for (uint32_t round = 0;; ++round) {
    await_change(order_.round, round);
    if (order_.call == nullptr) return;
    answer.count = run_share(member);
    announce(answer.round, round + 1);
  }
}

void WorkerPool::announce(std::atomic<uint32_t>& word, uint32_t round) const noexcept {
  if (spin_) return word.store(round, std::memory_order_release);
  word.store(round);  // sequentially consistent, so that the notify cannot miss a sleeper
  word.notify_all();
}

void WorkerPool::await_change(const std::atomic<uint32_t>& word, uint32_t old) const noexcept {
  for (int64_t sleep_at_ns = 0; word.load(std::memory_order_acquire) == old; spin_pause()) {
    if (spin_) continue;
    const int64_t now_ns = steady_ns();
    if (sleep_at_ns == 0) sleep_at_ns = now_ns + awake_ns_;
    if (now_ns >= sleep_at_ns) return word.wait(old, std::memory_order_acquire);
  }
}

void WorkerPool::stop_workers() noexcept {
  order_.call = nullptr;
  announce(order_.round, order_.round.load(std::memory_order_relaxed) + 1);
  for (auto& worker : workers_) worker.join();
}

}  // namespace aortc
