#include "calibration/all/programs.hpp"

#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <cstdio>
#include <filesystem>
#include <thread>

namespace aortc::calibration {
namespace {

constexpr int kCannotRunStatus = 127, kSignalStatusBase = 128;  // as a shell reports them

// Unlike a ChildProcess, the child keeps the terminal, for its progress bar or for a password.
int run_in_foreground(std::vector<std::string> words, StopSignals& stop) {
  std::vector<char*> pointers(words.size() + 1);
  std::ranges::transform(words, pointers.begin(), [](std::string& word) { return word.data(); });
  std::fflush(stdout);
  std::signal(SIGCHLD, SIG_DFL);  // were it ignored, the exit status would be thrown away
  const pid_t parent = getpid(), child = fork();
  if (child < 0) throw std::system_error(errno, std::generic_category(), "cannot start " + words[0]);
  if (child == 0) {
    sigset_t none;
    sigemptyset(&none);
    sigprocmask(SIG_SETMASK, &none, nullptr);
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    if (getppid() == parent) execv(pointers[0], pointers.data());
    _exit(kCannotRunStatus);
  }
  int status = 0;
  while (waitpid(child, &status, WNOHANG) == 0) {
    if (stop.arrived()) kill(child, SIGKILL);
    std::this_thread::sleep_for(std::chrono::milliseconds(10));
  }
  throw_if_stopped(stop);
  return WIFEXITED(status) ? WEXITSTATUS(status) : kSignalStatusBase + WTERMSIG(status);
}

}  // namespace

void throw_if_stopped(StopSignals& stop) {
  if (stop.arrived()) throw std::runtime_error("interrupted");
}

int run_aortc(std::vector<std::string> arguments, StopSignals& stop) {
  arguments.insert(arguments.begin(), std::filesystem::read_symlink("/proc/self/exe"));
  return run_in_foreground(std::move(arguments), stop);
}

int run_shell(const std::string& command, StopSignals& stop) {
  return run_in_foreground({"/bin/sh", "-c", command}, stop);
}

}  // namespace aortc::calibration
