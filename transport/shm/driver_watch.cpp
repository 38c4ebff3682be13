#include "transport/shm/driver_watch.hpp"

#include <spdlog/fmt/fmt.h>

#include "base/process_exists.hpp"
#include "transport/shm/stream_watch.hpp"

namespace aortc::shm {
namespace {

constexpr std::string_view kRemedy = "If the real driver uses no semaphore, set wait_for_driver: false";
// A driver's semaphore holds at most one post, since writes wait for it. That of a reader which never waits
// on it stays full.
constexpr uint32_t kMostPostsOfDriver = 1, kFewestPostsOfFull = 9;
constexpr int kLooksAsCandidate = 2, kLooksBeforeStalled = 2, kLooksBeforeWarning = 25;

}  // namespace

void DriverWatch::begin(const Stream& stream, bool unnamed) {
  readers_.assign(stream.layout().semaphores, {});
  const Driver last = found_;
  // A driver that has recreated its stream has not claimed it yet, so it is awaited. An unnamed stream cannot
  // be claimed before it is written, so it waits for nobody.
  found_ = Driver{.pid = last.pid != 0 && !unnamed ? kNobody : 0, .departures = last.departures};
  correcting_ = false;
  candidate_looks_ = stalled_looks_ = 0;
  look(stream);
}

void DriverWatch::look(const Stream& stream) {
  if (!options_.wait_for_driver || !stream.intact()) return;
  Driver driver = found_;
  if (candidate_looks_ > 0) check_candidate(driver, stream);
  notice_departure(driver, stream);
  for (const bool caught_up : {true, false}) {
    for (size_t at = 0; at < readers_.size(); ++at) {
      const SemaphoreState semaphore = state_of_semaphore(stream, at);
      if ((semaphore.posts <= kMostPostsOfDriver) != caught_up) continue;
      if (!becomes_driver(readers_[at], semaphore, driver)) continue;
      driver.pid = semaphore.reader_pid;
      driver.semaphore = static_cast<uint16_t>(at);
      candidate_looks_ = caught_up ? 0 : kLooksAsCandidate;
      if (caught_up) notice_departure(driver, stream);
    }
  }
  found_ = driver;
  warn_if_stalled(driver, stream);
}

bool DriverWatch::becomes_driver(Reader& reader, const SemaphoreState& semaphore, const Driver& driver) {
  if (reader.pid != semaphore.reader_pid) reader = {.pid = semaphore.reader_pid};
  if (reader.pid <= 0 || reader.settled || candidate_looks_ > 0) return false;
  // A successor may start before a driver that has hung is ended.
  if (driver.pid > 0 && stalled_looks_ >= kLooksBeforeStalled) return false;
  // A stream of our own making has no driver that was there before us.
  const bool has_unseen_driver = driver.pid == 0 && correcting_ && !options_.create;
  if (driver.pid > 0 || has_unseen_driver) {
    reader.settled = true;
    log_info(options_, fmt::format("process {} counts as an onlooker", reader.pid));
    return false;
  }
  reader.settled = semaphore.posts <= kMostPostsOfDriver;
  return reader.settled ||
         (driver.pid == 0 && !std::exchange(reader.tried, true) && process_exists(reader.pid));
}

// A slow driver's semaphore is as full as that of a reader that never waits on it, until the writes pause.
void DriverWatch::check_candidate(Driver& driver, const Stream& stream) {
  if (state_of_semaphore(stream, driver.semaphore).posts < kFewestPostsOfFull) {
    readers_[driver.semaphore].settled = true;
    candidate_looks_ = 0;
  } else if (--candidate_looks_ == 0) {
    driver.pid = 0;
  }
}

// The warning is logged here because the loop's own fault cannot name the process that it waits for.
void DriverWatch::warn_if_stalled(const Driver& driver, const Stream& stream) {
  const uint64_t writes = load_shared(stream.header().frames);
  const bool waits = std::exchange(writes_, writes) == writes && driver.pid > 0 &&
                     state_of_semaphore(stream, driver.semaphore).posts > 0;
  stalled_looks_ = waits ? std::min(stalled_looks_ + 1, kLooksBeforeWarning + 1) : 0;
  if (stalled_looks_ == kLooksBeforeWarning)
    log_warning(options_,
                fmt::format("its driver, process {}, has stopped reading. {}", driver.pid, kRemedy));
}

void DriverWatch::notice_departure(Driver& driver, const Stream& stream) {
  if (driver.pid <= 0 || candidate_looks_ > 0) return;
  if (state_of_semaphore(stream, driver.semaphore).reader_pid == driver.pid && process_exists(driver.pid))
    return;
  log_warning(options_,
              fmt::format("its driver has left; waiting for a new reader to claim a semaphore. {}", kRemedy));
  mark_abandoned(stream, driver.semaphore);
  driver.pid = kNobody;
  ++driver.departures;
}

bool DriverWatch::follow() noexcept {
  const Driver found = found_.load(std::memory_order_relaxed);
  if (found == followed_) return false;
  receipt_.reset();
  if (found.pid > 0) receipt_.emplace(found.semaphore);
  return std::exchange(followed_, found).departures != found.departures;
}

bool DriverWatch::is_ready(const Stream& stream) const noexcept {
  if (!receipt_) return followed_.pid == 0;
  return state_of_semaphore(stream, followed_.semaphore).reader_pid == followed_.pid &&
         receipt_->is_post_taken(stream);
}

void DriverWatch::note_write(bool corrects) noexcept {
  correcting_.store(corrects, std::memory_order_relaxed);
  if (receipt_) receipt_->note_write();
}

}  // namespace aortc::shm
