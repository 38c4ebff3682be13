// A fork-join pool of threads that share the work of one frame, and the pause for spin loops.
#pragma once

#include <atomic>
#include <cstdint>
#include <functional>
#include <thread>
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

  // Member 0 is the caller of run(). `enter` may be empty.
  WorkerPool(size_t members, const Enter& enter, bool spin);
  ~WorkerPool();
  WorkerPool(const WorkerPool&) = delete;
  WorkerPool& operator=(const WorkerPool&) = delete;

  size_t members() const noexcept { return members_; }

  // Calls job(first, end) once on each member, for shares that together cover [0, items).
  template <class Job>
  void run(size_t items, const Job& job) noexcept {
    run_erased(items, &job, [](const void* erased, size_t first, size_t end) {
      (*static_cast<const Job*>(erased))(first, end);
    });
  }

 private:
  using Call = void (*)(const void* job, size_t first, size_t end);

  void run_erased(size_t items, const void* job, Call call) noexcept;
  void run_share(size_t member) const noexcept;
  void work(size_t member) noexcept;
  void start_round() noexcept;
  void await_change(const std::atomic<uint32_t>& word, uint32_t old) const noexcept;
  void stop_workers() noexcept;

  const size_t members_;
  const bool spin_;
  std::vector<std::thread> workers_;

  // The caller's release of `round_` publishes the job; a null call stops the workers.
  alignas(64) std::atomic<uint32_t> round_{0};
  size_t items_ = 0;
  const void* job_ = nullptr;
  Call call_ = nullptr;
  // Each worker's release of `unfinished_` publishes its results to the caller.
  alignas(64) std::atomic<uint32_t> unfinished_{0};
};

}  // namespace aortc
