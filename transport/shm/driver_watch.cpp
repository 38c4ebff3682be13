#include "transport/shm/driver_watch.hpp"

#include <spdlog/fmt/fmt.h>

#include <algorithm>
#include <utility>

#include "base/process_exists.hpp"
#include "transport/shm/stream_watch.hpp"

namespace aortc::shm {
namespace {

constexpr int kLooksBeforeWarning = 25;

}  // namespace

void DriverWatch::begin(const Stream& stream) {
  found_ = Driver{.departures = found_.load().departures};
  stalled_looks_ = 0;
  look(stream);
}

void DriverWatch::look(const Stream& stream) {
  if (!options_.wait_for_driver || !stream.intact()) return;
  Driver driver = found_;
  notice_departure(driver, stream);
  if (const auto chosen = driver.pid == kNobody ? choice_.choose(stream) : std::nullopt) {
    driver.pid = chosen->pid;
    driver.semaphore = chosen->semaphore;
  }
  found_ = driver;
  warn_if_stalled(driver, stream);
}

void DriverWatch::notice_departure(Driver& driver, const Stream& stream) {
  if (driver.pid == kNobody) return;
  if (state_of_semaphore(stream, driver.semaphore).reader_pid == driver.pid && process_exists(driver.pid))
    return;
  log_warning(options_, fmt::format("its driver, process {}, has left", driver.pid));
  driver.pid = kNobody;
  ++driver.departures;
}

// The warning is logged here because the loop's own fault cannot name the process that it waits for.
void DriverWatch::warn_if_stalled(const Driver& driver, const Stream& stream) {
  const uint64_t writes = load_shared(stream.header().frames);
  const bool waits = std::exchange(writes_, writes) == writes && driver.pid != kNobody &&
                     state_of_semaphore(stream, driver.semaphore).posts > 0;
  stalled_looks_ = waits ? std::min(stalled_looks_ + 1, kLooksBeforeWarning + 1) : 0;
  if (stalled_looks_ == kLooksBeforeWarning)
    log_warning(options_,
                fmt::format("its driver, process {}, has stopped reading. {}", driver.pid, kPollerRemedy));
}

bool DriverWatch::follow() noexcept {
  const Driver found = found_.load(std::memory_order_relaxed);
  if (found == followed_) return false;
  receipt_.reset();
  if (found.pid != kNobody) receipt_.emplace(found.semaphore);
  return std::exchange(followed_, found).departures != found.departures;
}

bool DriverWatch::is_ready(const Stream& stream) const noexcept {
  if (!receipt_) return !options_.wait_for_driver;
  return state_of_semaphore(stream, followed_.semaphore).reader_pid == followed_.pid &&
         receipt_->is_post_taken(stream);
}

}  // namespace aortc::shm
