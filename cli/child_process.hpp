// Starts child processes that do not outlive this one.
#pragma once

#include <sys/types.h>

#include <filesystem>
#include <optional>
#include <string>
#include <vector>

namespace aortc {

// The path of this same program.
std::string own_program();

// Starts the program `words[0]`, which gets `death_signal` if this process dies. If `log` is a descriptor,
// the child writes to it, and Ctrl-C does not reach the child. Otherwise it shares this process's terminal.
pid_t start_child(std::vector<std::string> words, int death_signal, int log = -1);

// Runs this same program with other arguments. The child is stopped when this object is destroyed, or
// when this process dies.
class ChildProcess {
 public:
  // Its output goes to the file `log`.
  ChildProcess(std::vector<std::string> arguments, std::filesystem::path log);
  ~ChildProcess();
  ChildProcess(const ChildProcess&) = delete;
  ChildProcess& operator=(const ChildProcess&) = delete;

  bool running();
  void wait();
  // Sends SIGTERM, and then SIGKILL if the child has not exited in time.
  void stop();
  // Call this after the child has exited. If it failed, this throws with the last error in its log.
  void check() const;

 private:
  std::string name_;
  std::filesystem::path log_;
  pid_t pid_ = -1;
  std::optional<int> status_;  // as waitpid gives it
};

}  // namespace aortc
