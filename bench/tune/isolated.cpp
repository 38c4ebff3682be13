#include "bench/tune/isolated.hpp"

#include <fcntl.h>
#include <poll.h>
#include <spdlog/fmt/fmt.h>
#include <sys/prctl.h>
#include <sys/wait.h>

#include <csignal>
#include <cstring>
#include <optional>
#include <thread>

#include "base/clock.hpp"
#include "base/descriptor.hpp"
#include "base/error.hpp"

namespace aortc::tune {
namespace {

// A process that is stuck in a GPU's driver may outlive SIGKILL.
constexpr int64_t kDyingNs = 2 * kSecondNs;

enum ChildStatus { kDone = 0, kThrew = 101, kThrewInputError = 102 };

[[noreturn]] void be_child(const std::function<std::string()>& work, int output, pid_t parent) {
  prctl(PR_SET_PDEATHSIG, SIGKILL);
  if (getppid() != parent) _exit(kThrew);
  std::string text;
  ChildStatus status = kDone;
  try {
    text = work();
  } catch (const std::exception& error) {
    text = error.what();
    status = dynamic_cast<const InputError*>(&error) != nullptr ? kThrewInputError : kThrew;
  }
  const bool written = dprintf(output, "%s", text.c_str()) >= 0;
  _exit(written ? status : kThrew);
}

std::string read_until(int input, int64_t deadline_ns) {
  std::string text;
  for (int64_t left_ns = 0; (left_ns = deadline_ns - steady_ns()) > 0;) {
    pollfd readable{.fd = input, .events = POLLIN};
    if (poll(&readable, 1, static_cast<int>(std::min(left_ns, kSecondNs) / kMillisecondNs) + 1) <= 0)
      continue;
    char piece[4096];
    const ssize_t count = read(input, piece, sizeof piece);
    if (count <= 0) break;
    text.append(piece, count);
  }
  return text;
}

std::optional<int> status_by(pid_t child, int64_t deadline_ns) {
  int status = 0;
  while (waitpid(child, &status, WNOHANG) != child) {
    if (steady_ns() > deadline_ns) return std::nullopt;
    std::this_thread::sleep_for(std::chrono::milliseconds(1));
  }
  return status;
}

}  // namespace

std::string run_isolated(const std::function<std::string()>& work, int64_t deadline_ns) {
  int ends[2];
  if (pipe2(ends, O_CLOEXEC) != 0)
    throw std::system_error(errno, std::generic_category(), "cannot make a pipe");
  const Descriptor input(ends[0]);
  Descriptor output(ends[1]);
  std::signal(SIGCHLD, SIG_DFL);  // were it ignored, the exit status would be thrown away
  const pid_t parent = getpid(), child = fork();
  if (child < 0) throw std::system_error(errno, std::generic_category(), "cannot start a process");
  if (child == 0) be_child(work, output.get(), parent);
  output = Descriptor();

  std::string text = read_until(input.get(), deadline_ns);
  const std::optional<int> status = status_by(child, deadline_ns);
  if (!status) {
    kill(child, SIGKILL);
    status_by(child, steady_ns() + kDyingNs);
    throw std::runtime_error("it did not end in the time that it had");
  }
  if (WIFSIGNALED(*status))
    throw std::runtime_error(fmt::format("it was ended by signal {}", WTERMSIG(*status)));
  const int code = WEXITSTATUS(*status);
  if (code == kThrewInputError) throw InputError("", "", text);
  if (code != kDone)
    throw std::runtime_error(code == kThrew ? text : fmt::format("it ended with status {}", code));
  return text;
}

}  // namespace aortc::tune
