#include "bench/rank_launch.hpp"

#include <unistd.h>

#include <filesystem>
#include <fstream>
#include <string>
#include <system_error>
#include <vector>

namespace aortc::bench {

void restart_as_ranks(size_t ranks) {
  // Bench places the threads itself, and mpirun counts only physical cores.
  std::vector<std::string> words{"mpirun",
                                 "--quiet",
                                 "--allow-run-as-root",
                                 "--oversubscribe",
                                 "--bind-to",
                                 "none",
                                 "-n",
                                 std::to_string(ranks),
                                 std::filesystem::read_symlink("/proc/self/exe")};
  std::ifstream own("/proc/self/cmdline");
  std::string word;
  for (std::getline(own, word, '\0'); std::getline(own, word, '\0');) words.push_back(word);
  std::vector<char*> arguments;
  for (std::string& one : words) arguments.push_back(one.data());
  arguments.push_back(nullptr);
  execvp(arguments[0], arguments.data());
  throw std::system_error(errno, std::generic_category(), "--ranks: cannot start Open MPI's mpirun");
}

}  // namespace aortc::bench
