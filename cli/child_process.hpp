#pragma once

#include <sys/types.h>

#include <filesystem>
#include <optional>
#include <string>
#include <vector>

namespace aortc {

// This same program, run with other arguments. It ends when this object does, or when this process dies.
class Child {
 public:
  // Its output goes to the file `log`.
  Child(std::vector<std::string> arguments, std::filesystem::path log);
  ~Child();
  Child(const Child&) = delete;
  Child& operator=(const Child&) = delete;

  bool running();
  void wait();
  // Asks it to end, and kills it if it has not after a while.
  void stop();
  // Once it has ended: unless it succeeded, throws its last words.
  void check() const;

 private:
  std::string name_;
  std::filesystem::path log_;
  pid_t pid_ = -1;
  std::optional<int> status_;  // as waitpid gives it
};

}  // namespace aortc
