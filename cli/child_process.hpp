// Runs this same program as a child process, with other arguments.
#pragma once

#include <sys/types.h>

#include <filesystem>
#include <optional>
#include <string>
#include <vector>

namespace aortc {

// The child is stopped when this object is destroyed, or when this process dies.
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
