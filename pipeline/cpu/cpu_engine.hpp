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
  // A larger float32 matrix is read in place. That is a little slower, but a swap then holds only two copies.
  size_t most_packed_bytes = 32 << 20;
};

std::unique_ptr<Engine> make_cpu_engine(const Parameters& parameters, const CpuOptions& options);

}  // namespace aortc
