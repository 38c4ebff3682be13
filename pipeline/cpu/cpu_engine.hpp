// Makes the engine that runs on the CPU.
#pragma once

#include <memory>

#include "pipeline/common/threads.hpp"
#include "pipeline/engine/engine.hpp"

namespace aortc {

struct CpuOptions {
  size_t threads = 1;  // the loop thread included; results do not depend on it
  bool spin = false;
  WorkerPool::Enter enter_worker;
};

std::unique_ptr<Engine> make_cpu_engine(const Parameters& parameters, const CpuOptions& options);

}  // namespace aortc
