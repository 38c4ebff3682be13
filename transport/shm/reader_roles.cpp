#include "transport/shm/reader_roles.hpp"

#include <spdlog/fmt/fmt.h>

#include <algorithm>
#include <utility>

#include "base/process_exists.hpp"
#include "base/process_name.hpp"
#include "transport/shm/stream_watch.hpp"

namespace aortc::shm {
namespace {

// A driver's semaphore holds at most one post, since writes wait for it. That of a reader which never waits
// on it stays full.
constexpr uint32_t kMostPostsOfDriver = 1;
constexpr int kLooksBeforeDriverIsMissed = 25;

// The last daemon's driver comes first, then one on libaortc, and then any reader that takes its posts.
int claim_to_be_driver(const ReaderRoles::Reader& reader) {
  if (reader.state.role == ReaderRole::driver) return 3;
  if (reader.state.posts > kMostPostsOfDriver) return 0;
  return reader.state.reads_first ? 2 : 1;
}

}  // namespace

std::optional<ReaderRoles::Reader> ReaderRoles::choose_driver(const Stream& stream) {
  const auto [candidates, onlookers] = sort_readers(stream);
  const auto best = std::ranges::max_element(candidates, {}, claim_to_be_driver);
  std::vector<int32_t> equals;
  for (const Reader& reader : candidates) {
    const int claim = claim_to_be_driver(reader);
    if (claim > 0 && claim == claim_to_be_driver(*best)) equals.push_back(reader.state.reader_pid);
  }
  if (equals.size() == 1) {
    mark_reader(stream, best->semaphore, equals[0], ReaderRole::driver);
    driver_program_ = process_name(equals[0]);
    problem_.clear();
    log_info(options_, fmt::format("process {} counts as its driver", equals[0]));
    return *best;
  }
  if (!equals.empty()) {
    warn_in_time(
        fmt::format("found the readers {}, and cannot tell which process is the driver. Stop the others "
                    "until it has attached",
                    fmt::join(equals, " and ")));
  } else if (!onlookers.empty()) {
    warn_in_time(
        fmt::format("waiting for a driver, and found only the onlookers {}. If one is the driver, restart "
                    "it; if it is another program than the last driver, restart the daemon first",
                    fmt::join(onlookers, " and ")));
  } else {
    warn_in_time(
        fmt::format("waiting for a driver to claim a semaphore and take its posts. {}", kPollerRemedy));
  }
  return std::nullopt;
}

// A reader on libaortc is a driver by its own word, so it is only kept waiting.
void ReaderRoles::mark_newcomers_as_onlookers(const Stream& stream, size_t driver_semaphore) {
  for (const Reader& reader : sort_readers(stream).candidates) {
    if (reader.semaphore != driver_semaphore && !reader.state.reads_first) mark_onlooker(stream, reader);
  }
}

ReaderRoles::Readers ReaderRoles::sort_readers(const Stream& stream) {
  std::erase_if(onlookers_, std::not_fn(process_exists));
  Readers readers;
  for (size_t at = 0; at < stream.layout().semaphores; ++at) {
    const Reader reader{static_cast<uint16_t>(at), state_of_semaphore(stream, at)};
    if (!process_exists(reader.state.reader_pid)) {
      mark_reader(stream, at, 0, ReaderRole::none);
    } else if (is_onlooker(reader.state)) {
      mark_onlooker(stream, reader);
      readers.onlookers.push_back(reader.state.reader_pid);
    } else {
      readers.candidates.push_back(reader);
    }
  }
  return readers;
}

bool ReaderRoles::is_onlooker(const SemaphoreState& reader) const {
  if (reader.reads_first || reader.role == ReaderRole::driver) return false;
  return reader.role == ReaderRole::onlooker || onlookers_.contains(reader.reader_pid) ||
         (!driver_program_.empty() && process_name(reader.reader_pid) != driver_program_);
}

void ReaderRoles::mark_onlooker(const Stream& stream, const Reader& reader) {
  const int32_t pid = reader.state.reader_pid;
  mark_reader(stream, reader.semaphore, pid, ReaderRole::onlooker);
  if (onlookers_.insert(pid).second) log_info(options_, fmt::format("process {} counts as an onlooker", pid));
}

// A problem is logged once, when it has lasted longer than a driver takes to start.
void ReaderRoles::warn_in_time(const std::string& problem) {
  if (std::exchange(problem_, problem) != problem) looks_with_problem_ = 0;
  if (looks_with_problem_ <= kLooksBeforeDriverIsMissed &&
      looks_with_problem_++ == kLooksBeforeDriverIsMissed)
    log_warning(options_, problem);
}

}  // namespace aortc::shm
