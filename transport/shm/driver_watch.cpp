#include "transport/shm/driver_watch.hpp"

#include <spdlog/fmt/fmt.h>

#include <algorithm>
#include <vector>

#include "base/process_exists.hpp"
#include "transport/shm/stream_watch.hpp"

namespace aortc::shm {
namespace {

constexpr std::string_view kRemedy = "If the real driver uses no semaphore, set wait_for_driver: false";
// A driver's semaphore holds at most one post, since writes wait for it. That of a reader which never waits
// on it stays full.
constexpr uint32_t kMostPostsOfDriver = 1;
constexpr int kLooksBeforeStalled = 2, kLooksBeforeWarning = 25;

}  // namespace

void DriverWatch::begin(const Stream& stream) {
  found_ = Driver{.departures = found_.load().departures};
  stalled_looks_ = looks_without_driver_ = 0;
  last_warning_.clear();
  look(stream);
}

void DriverWatch::look(const Stream& stream) {
  if (!options_.wait_for_driver || !stream.intact()) return;
  Driver driver = found_;
  notice_departure(driver, stream);
  std::vector<Reader> readers;
  for (size_t at = 0; at < stream.layout().semaphores; ++at) {
    const SemaphoreState state = state_of_semaphore(stream, at);
    const bool is_claimed = process_exists(state.reader_pid);
    if (!is_claimed || state.role == ReaderRole::none) mark_reader(stream, at, 0, ReaderRole::none);
    if (is_claimed && state.role != ReaderRole::onlooker)
      readers.push_back({static_cast<uint16_t>(at), state});
  }
  if (driver.pid == kNobody) choose_driver(driver, readers, stream);
  // A successor may start before a driver that has hung is ended.
  if (driver.pid != kNobody && stalled_looks_ < kLooksBeforeStalled) {
    std::erase_if(readers, [&](const Reader& reader) { return reader.semaphore == driver.semaphore; });
    mark_onlookers(readers, stream);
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

// The last daemon's driver comes first, then one on libaortc, and then any reader that takes its posts.
void DriverWatch::choose_driver(Driver& driver, std::span<const Reader> readers, const Stream& stream) {
  const auto rank = [](const Reader& reader) {
    if (reader.state.role == ReaderRole::driver) return 3;
    if (reader.state.posts > kMostPostsOfDriver) return 0;
    return reader.state.reads_first ? 2 : 1;
  };
  const auto best = std::ranges::max_element(readers, {}, rank);
  std::vector<int32_t> equals;
  for (const Reader& reader : readers) {
    if (rank(reader) > 0 && rank(reader) == rank(*best)) equals.push_back(reader.state.reader_pid);
  }
  if (equals.size() == 1) {
    driver.pid = best->state.reader_pid;
    driver.semaphore = best->semaphore;
    mark_reader(stream, driver.semaphore, driver.pid, ReaderRole::driver);
    log_info(options_, fmt::format("process {} counts as its driver", driver.pid));
    stalled_looks_ = looks_without_driver_ = 0;
    last_warning_.clear();
  } else if (looks_without_driver_ < kLooksBeforeWarning) {
    ++looks_without_driver_;
  } else if (equals.empty()) {
    warn_once(fmt::format("waiting for a driver to claim a semaphore. {}", kRemedy));
  } else {
    warn_once(
        fmt::format("found the readers {}, and cannot tell which process is the driver. Stop the others "
                    "until it has attached",
                    fmt::join(equals, " and ")));
  }
}

void DriverWatch::mark_onlookers(std::span<const Reader> readers, const Stream& stream) {
  for (const Reader& reader : readers) {
    mark_reader(stream, reader.semaphore, reader.state.reader_pid, ReaderRole::onlooker);
    log_info(options_, fmt::format("process {} counts as an onlooker", reader.state.reader_pid));
  }
}

// The warning is logged here because the loop's own fault cannot name the process that it waits for.
void DriverWatch::warn_if_stalled(const Driver& driver, const Stream& stream) {
  const uint64_t writes = load_shared(stream.header().frames);
  const bool waits = std::exchange(writes_, writes) == writes && driver.pid != kNobody &&
                     state_of_semaphore(stream, driver.semaphore).posts > 0;
  stalled_looks_ = waits ? std::min(stalled_looks_ + 1, kLooksBeforeWarning + 1) : 0;
  if (stalled_looks_ == kLooksBeforeWarning)
    log_warning(options_,
                fmt::format("its driver, process {}, has stopped reading. {}", driver.pid, kRemedy));
}

void DriverWatch::warn_once(const std::string& problem) {
  if (std::exchange(last_warning_, problem) != problem) log_warning(options_, problem);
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
