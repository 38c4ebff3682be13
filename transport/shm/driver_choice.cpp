#include "transport/shm/driver_choice.hpp"

#include <spdlog/fmt/fmt.h>

#include <algorithm>
#include <fstream>
#include <utility>
#include <vector>

#include "base/error.hpp"
#include "base/process_exists.hpp"
#include "transport/shm/stream_watch.hpp"

namespace aortc::shm {
namespace {

// A driver's semaphore holds at most one post, since writes wait for it. That of a reader which never waits
// on it stays full.
constexpr uint32_t kMostPostsOfDriver = 1;
constexpr int kLooksBeforeDriverIsMissed = 25;

// It is empty if the process is gone, or hidden from us.
std::vector<std::string> command_line(int32_t pid) {
  std::ifstream file(fmt::format("/proc/{}/cmdline", pid));
  std::vector<std::string> words;
  for (std::string word; std::getline(file, word, '\0');) words.push_back(word);
  return words;
}

// Any word counts, since a script follows its interpreter and that one's flags.
bool runs_program(int32_t pid, const std::string& program) {
  return !program.empty() && std::ranges::any_of(command_line(pid), [&](const std::string& word) {
    return word == program || word.ends_with("/" + program);
  });
}

std::string describe(const std::vector<DriverChoice::Reader>& readers) {
  std::vector<std::string> texts;
  for (const auto& reader : readers) {
    const std::string command = fmt::format("{}", fmt::join(command_line(reader.pid), " "));
    texts.push_back(fmt::format("{} ({})", reader.pid, printable(command)));
  }
  return fmt::format("{}", fmt::join(texts, " and "));
}

}  // namespace

std::optional<DriverChoice::Reader> DriverChoice::choose(const Stream& stream) {
  std::vector<Reader> drivers, others;
  for (size_t at = 0; at < stream.layout().semaphores; ++at) {
    const SemaphoreState state = state_of_semaphore(stream, at);
    if (!process_exists(state.reader_pid)) continue;
    const Reader reader{static_cast<uint16_t>(at), state.reader_pid};
    if (!state.reads_first && !runs_program(reader.pid, options_.driver_program)) {
      others.push_back(reader);
    } else if (state.posts <= kMostPostsOfDriver) {
      drivers.push_back(reader);
    }
  }
  if (drivers.size() == 1) {
    problem_.clear();
    log_info(options_, fmt::format("process {} counts as its driver", drivers[0].pid));
    return drivers[0];
  }
  if (!drivers.empty()) {
    warn_in_time(fmt::format("found the drivers {}, expected one. Stop the others", describe(drivers)));
  } else if (!others.empty()) {
    warn_in_time(
        fmt::format("waiting for a driver, and found only the readers {}. If one is the driver, set the key "
                    "driver to the name of its program or script",
                    describe(others)));
  } else {
    warn_in_time(
        fmt::format("waiting for a driver to claim a semaphore and take its posts. {}", kPollerRemedy));
  }
  return std::nullopt;
}

// A problem is logged once, when it has lasted longer than a driver takes to start.
void DriverChoice::warn_in_time(const std::string& problem) {
  if (std::exchange(problem_, problem) != problem) looks_with_problem_ = 0;
  if (looks_with_problem_ <= kLooksBeforeDriverIsMissed &&
      looks_with_problem_++ == kLooksBeforeDriverIsMissed)
    log_warning(options_, problem);
}

}  // namespace aortc::shm
