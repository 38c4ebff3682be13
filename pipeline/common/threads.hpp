// A fork-join pool of threads that share the work of one frame, and the pause for spin loops.
#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <new>
#include <thread>
#include <type_traits>
#include <vector>

namespace aortc {

// Tells the core that this is a spin loop.
inline void spin_pause() noexcept {
#if defined(__x86_64__)
  __builtin_ia32_pause();
#elif defined(__aarch64__)
  asm volatile("yield");
#endif
}

// The calling thread and its workers, which run one job together. Running a job never allocates,
// and flushes denormals on every member.
class WorkerPool {
 public:
  // Called by each worker as it starts, one after another, before the constructor returns. Must not throw.
  using Enter = std::function<void(size_t member)>;

  // Member 0 is the caller of run(). `enter` may be empty. Without `spin`, a thread that has waited for a
  // short while sleeps.
  WorkerPool(size_t members, const Enter& enter, bool spin);
  ~WorkerPool();
  WorkerPool(const WorkerPool&) = delete;
  WorkerPool& operator=(const WorkerPool&) = delete;

  size_t members() const noexcept { return members_; }

  // Calls job(first, end) once on each member, for shares that together cover [0, items). Returns the sum of
  // the counts that those calls return, if they do.
  // The job is copied next to the word that the workers poll. It should capture by value whatever lies on the
  // caller's stack, since each line that a worker must fetch from the caller's cache takes about 100 ns.
  template <class Job>
  uint32_t run(size_t items, const Job& job) noexcept {
    static_assert(sizeof job <= kJobBytes && std::is_trivially_destructible_v<Job>);
    new (order_.job) Job(job);
    return run_copied(items, [](const std::byte* copy, size_t first, size_t end) -> uint32_t {
      const Job& own = *std::launder(reinterpret_cast<const Job*>(copy));
      if constexpr (std::is_void_v<decltype(own(first, end))>) {
        own(first, end);
        return 0;
      } else {
        return own(first, end);
      }
    });
  }

 private:
  using Call = uint32_t (*)(const std::byte* job, size_t first, size_t end);

  // Cores fetch lines in pairs, so what different threads write is kept this far apart.
  static constexpr size_t kApartBytes = 128;
  static constexpr size_t kJobBytes = 104;

  // The caller's release of `round` publishes the rest. A null call stops the workers.
  struct alignas(kApartBytes) Order {
    std::atomic<uint32_t> round{0};
    size_t items = 0;
    Call call = nullptr;
    std::byte job[kJobBytes];
  };
  // A worker's release of `round` publishes its results to the caller. Each has its own, since workers that
  // finish together would queue for a shared counter.
  struct alignas(kApartBytes) Answer {
    std::atomic<uint32_t> round{0};
    uint32_t count = 0;
  };

  uint32_t run_copied(size_t items, Call call) noexcept;
  uint32_t run_share(size_t member) const noexcept;
  void work(size_t member) noexcept;
  void announce(std::atomic<uint32_t>& word, uint32_t round) const noexcept;
  void await_change(const std::atomic<uint32_t>& word, uint32_t old) const noexcept;
  void stop_workers() noexcept;

  const size_t members_;
  const bool spin_;
  const int64_t awake_ns_;  // how long a thread polls before it sleeps
  std::vector<std::thread> workers_;
  std::vector<Answer> answers_;  // one for each worker
  Order order_;
};

}  // namespace aortc
