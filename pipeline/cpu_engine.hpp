#pragma once

#include <memory>
#include <vector>

#include "pipeline/engine.hpp"

namespace aortc {

struct CpuOptions {
  size_t threads = 1;      // the loop thread included; results do not depend on it
  std::vector<int> cores;  // the first is the loop thread's
  bool spin = false;
};

std::unique_ptr<Engine> make_cpu_engine(const Parameters& parameters, const CpuOptions& options);

}  // namespace aortc
