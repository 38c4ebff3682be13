#include "calibration/all/programs.hpp"

#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <cstdio>
#include <filesystem>
#include <fstream>
#include <map>
#include <sstream>
#include <thread>

#include "base/clock.hpp"
#include "cli/child_process.hpp"

namespace aortc::calibration {
namespace {

constexpr int kSignalStatusBase = 128;  // as a shell reports it
constexpr auto kLookAtChildEvery = std::chrono::milliseconds(10);

// The parent of each process that has not ended.
std::map<pid_t, pid_t> parents_of_living() {
  std::map<pid_t, pid_t> parents;
  std::error_code ignored;
  for (const auto& entry : std::filesystem::directory_iterator("/proc", ignored)) {
    std::string line;  // "PID (NAME) STATE PARENT ...", where NAME may hold anything
    std::getline(std::ifstream(entry.path() / "stat"), line, '\0');
    pid_t pid = 0, parent = 0;
    char state = 0;
    std::istringstream(line) >> pid;
    std::istringstream(line.substr(line.rfind(')') + 1)) >> state >> parent;
    if (pid > 0 && parent > 0 && state != 'Z') parents[pid] = parent;
  }
  return parents;
}

// Drops those that have ended, and adds what the others have started.
void update_family(std::vector<pid_t>& family) {
  const auto parents = parents_of_living();
  std::erase_if(family, [&](pid_t pid) { return !parents.contains(pid); });
  for (size_t at = 0; at < family.size(); ++at) {
    for (const auto& [pid, parent] : parents) {
      if (parent == family[at] && std::ranges::count(family, pid) == 0) family.push_back(pid);
    }
  }
}

// Ends the child and all that it has started. A process group of its own would make that simple, but a
// command outside the terminal's group cannot ask for a password.
void end_family(pid_t child, int first_signal) {
  constexpr int64_t kPatienceNs = 3 * kSecondNs;
  std::vector<pid_t> family{child};
  update_family(family);
  for (const pid_t pid : family) kill(pid, first_signal);
  for (const int64_t end_ns = steady_ns() + kPatienceNs; !family.empty() && steady_ns() < end_ns;) {
    std::this_thread::sleep_for(kLookAtChildEvery);
    update_family(family);
  }
  for (const pid_t pid : family) kill(pid, SIGKILL);
  kill(child, SIGKILL);  // /proc may hide it
  waitpid(child, nullptr, 0);
}

// The child keeps the terminal, for its progress bar or for a password.
int run_in_foreground(std::vector<std::string> words, int ending_signal, StopSignals& stop) {
  std::fflush(stdout);
  const pid_t child = start_child(std::move(words), ending_signal);
  int status = 0;
  while (waitpid(child, &status, WNOHANG) == 0) {
    if (stop.arrived()) end_family(child, ending_signal);
    std::this_thread::sleep_for(kLookAtChildEvery);
  }
  throw_if_stopped(stop);
  return WIFEXITED(status) ? WEXITSTATUS(status) : kSignalStatusBase + WTERMSIG(status);
}

}  // namespace

void throw_if_stopped(StopSignals& stop) {
  if (stop.arrived()) throw std::runtime_error("interrupted");
}

int run_aortc(std::vector<std::string> arguments, StopSignals& stop) {
  arguments.insert(arguments.begin(), own_program());
  // A step gets no time to end, since the mirror is made safe only afterwards.
  return run_in_foreground(std::move(arguments), SIGKILL, stop);
}

int run_shell(const std::string& command, StopSignals& stop) {
  return run_in_foreground({"/bin/sh", "-c", command}, SIGTERM, stop);
}

}  // namespace aortc::calibration
