#include "cli/child_process.hpp"

#include <fcntl.h>
#include <spdlog/fmt/fmt.h>
#include <sys/prctl.h>
#include <sys/wait.h>

#include <algorithm>
#include <csignal>
#include <fstream>
#include <thread>

#include "base/clock.hpp"
#include "base/descriptor.hpp"
#include "base/error.hpp"

namespace aortc {
namespace {

constexpr int64_t kPatienceNs = 10 * kSecondNs;

// This runs between fork and exec, so it may make only system calls. posix_spawn would not do, because it
// cannot ask for a signal on the parent's death.
[[noreturn]] void become(char* const* words, int death_signal, int log, pid_t parent) {
  sigset_t none;
  sigemptyset(&none);
  sigprocmask(SIG_SETMASK, &none, nullptr);
  prctl(PR_SET_PDEATHSIG, death_signal);
  if (log >= 0) {
    setpgid(0, 0);  // Ctrl-C reaches only the parent, which ends things in order
    dup2(log, STDOUT_FILENO);
    dup2(log, STDERR_FILENO);
  }
  if (getppid() == parent) execv(words[0], words);
  _exit(127);
}

}  // namespace

std::string own_program() { return std::filesystem::read_symlink("/proc/self/exe"); }

pid_t start_child(std::vector<std::string> words, int death_signal, int log) {
  std::vector<char*> pointers(words.size() + 1);
  std::ranges::transform(words, pointers.begin(), [](std::string& word) { return word.data(); });
  std::signal(SIGCHLD, SIG_DFL);  // were it ignored, the exit status would be thrown away
  const pid_t parent = getpid(), child = fork();
  if (child < 0) throw std::system_error(errno, std::generic_category(), "cannot start " + words[0]);
  if (child == 0) become(pointers.data(), death_signal, log, parent);
  return child;
}

ChildProcess::ChildProcess(std::vector<std::string> arguments, std::filesystem::path log)
    : name_("aortc " + arguments.at(0)), log_(std::move(log)) {
  const Descriptor output(open(log_.c_str(), O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0600));
  if (!output) throw std::system_error(errno, std::generic_category(), "cannot start " + name_);
  arguments.insert(arguments.begin(), own_program());
  pid_ = start_child(std::move(arguments), SIGTERM, output.get());
}

ChildProcess::~ChildProcess() { stop(); }

bool ChildProcess::running() {
  if (int status = 0; !status_ && waitpid(pid_, &status, WNOHANG) == pid_) status_ = status;
  return !status_;
}

void ChildProcess::wait() {
  if (int status = 0; !status_ && waitpid(pid_, &status, 0) == pid_) status_ = status;
}

void ChildProcess::stop() {
  if (running()) kill(pid_, SIGTERM);
  const int64_t deadline_ns = steady_ns() + kPatienceNs;
  while (running() && steady_ns() < deadline_ns) std::this_thread::sleep_for(std::chrono::milliseconds(5));
  if (running()) kill(pid_, SIGKILL);
  wait();
}

void ChildProcess::check() const {
  const int status = status_.value();
  if (status == 0) return;
  if (WIFSIGNALED(status)) {
    throw std::runtime_error(fmt::format("{} was ended by signal {}", name_, WTERMSIG(status)));
  }
  constexpr std::string_view kErrorPrefix = "aortc: error: ";
  std::ifstream log(log_);
  std::string words = fmt::format("{} ended with status {}", name_, WEXITSTATUS(status));
  for (std::string line; std::getline(log, line);) {
    if (line.starts_with(kErrorPrefix)) words = line.substr(kErrorPrefix.size());
  }
  if (WEXITSTATUS(status) == 2) throw InputError("", "", words);
  throw std::runtime_error(words);
}

}  // namespace aortc
