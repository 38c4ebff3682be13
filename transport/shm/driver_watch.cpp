#include "transport/shm/driver_watch.hpp"

#include <spdlog/fmt/fmt.h>

#include "base/process_exists.hpp"
#include "transport/shm/semaphores.hpp"
#include "transport/shm/stream_watch.hpp"

namespace aortc::shm {
namespace {

constexpr std::string_view kRemedy = "If the real driver uses no semaphore, set wait_for_driver: false";

}  // namespace

void DriverWatch::begin(const Stream& stream) {
  passed_over_.assign(stream.layout().semaphores, kNobody);
  found_ = Driver{.departures = found_.load().departures};
  correcting_ = false;
  look(stream);
}

void DriverWatch::look(const Stream& stream) {
  if (!link_.wait_for_driver || !stream.intact()) return;
  Driver driver = found_;
  see_off(driver, stream);
  for (size_t at = 0; at < passed_over_.size(); ++at) {
    const SemaphoreState semaphore = state_of_semaphore(stream, at);
    if (semaphore.reader_pid != passed_over_[at]) passed_over_[at] = kNobody;
    // Writes stop at one post for a driver, so the semaphore of any other reader fills up.
    if (semaphore.reader_pid <= 0 || passed_over_[at] != kNobody || semaphore.posts > 1) continue;
    // A successor may start before a driver that has hung is ended.
    if (driver.pid > 0 && state_of_semaphore(stream, driver.semaphore).posts > 0) continue;
    passed_over_[at] = semaphore.reader_pid;
    if (driver.pid > 0 || (driver.pid == 0 && correcting_)) continue;
    driver.pid = semaphore.reader_pid;
    driver.semaphore = static_cast<uint16_t>(at);
    tell_of(link_, fmt::format("process {} on semaphore {} counts as the driver", driver.pid, at));
    see_off(driver, stream);
  }
  found_ = driver;
  warn_if_stalled(driver, stream);
}

// The loop's own fault cannot say which process it waits for.
void DriverWatch::warn_if_stalled(const Driver& driver, const Stream& stream) {
  constexpr int kLooksBeforeWarning = 25;
  const uint64_t writes = peek(stream.header().frames);
  const bool waits = std::exchange(writes_, writes) == writes && driver.pid > 0 &&
                     state_of_semaphore(stream, driver.semaphore).posts > 0;
  stalled_looks_ = waits ? std::min(stalled_looks_ + 1, kLooksBeforeWarning + 1) : 0;
  if (stalled_looks_ == kLooksBeforeWarning)
    warn_of(link_, fmt::format("its driver, process {}, has stopped reading. {}", driver.pid, kRemedy));
}

void DriverWatch::see_off(Driver& driver, const Stream& stream) {
  if (driver.pid <= 0) return;
  if (state_of_semaphore(stream, driver.semaphore).reader_pid == driver.pid && process_exists(driver.pid))
    return;
  warn_of(link_,
          fmt::format("its driver, process {}, has left; waiting for the next. {}", driver.pid, kRemedy));
  driver.pid = kNobody;
  ++driver.departures;
}

bool DriverWatch::follow() noexcept {
  const Driver found = found_.load(std::memory_order_relaxed);
  if (found == followed_) return false;
  sleeps_ = false;
  return std::exchange(followed_, found).departures != found.departures;
}

// A driver takes a post before it reads the values, so only its sleep proves that it has them. One that never
// sleeps gives no better sign than the post.
bool DriverWatch::is_ready(const Stream& stream) noexcept {
  if (followed_.pid <= 0) return followed_.pid == 0;
  const SemaphoreState semaphore = state_of_semaphore(stream, followed_.semaphore);
  sleeps_ |= semaphore.has_sleeper;
  return semaphore.reader_pid == followed_.pid && semaphore.posts == 0 && semaphore.has_sleeper == sleeps_;
}

}  // namespace aortc::shm
