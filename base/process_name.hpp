// The name of another process's program, as ps shows it.
#pragma once

#include <cstdint>
#include <fstream>
#include <string>

namespace aortc {

// It is empty if the process is gone, or hidden from us.
inline std::string process_name(int32_t pid) {
  std::string name;
  std::getline(std::ifstream("/proc/" + std::to_string(pid) + "/comm"), name);
  return name;
}

}  // namespace aortc
