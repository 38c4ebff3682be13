// Stands in for gpu/cuda in a build without nvcc.
#include <stdexcept>

#include "gpu/gpu.hpp"

namespace aortc {

constexpr const char* kNoCuda = "this program was built without CUDA";

std::optional<std::string> graph_obstacle(const GraphOptions& /*options*/) { return kNoCuda; }

std::optional<std::string> resident_obstacle(const ResidentOptions& /*options*/) { return kNoCuda; }

GpuWindow open_gpu_window(int /*device*/, int /*descriptor*/, size_t /*bytes*/) {
  throw std::runtime_error(kNoCuda);
}

std::optional<std::string> gpu_setup_fault(int /*device*/) { return std::nullopt; }

std::optional<GpuInfo> gpu_info(int /*device*/) { return std::nullopt; }

void prepare_to_share_gpu() {}

std::vector<int> gpu_processes(const GpuInfo& /*gpu*/) { throw std::runtime_error(kNoCuda); }

std::unique_ptr<GpuLoad> make_gpu_load(GpuLoad::Kind /*kind*/, const GpuPlace& /*place*/) {
  throw std::runtime_error(kNoCuda);
}

std::unique_ptr<Engine> make_graph_engine(const Parameters& /*parameters*/, const GraphOptions& /*options*/) {
  throw std::runtime_error(kNoCuda);
}

std::unique_ptr<Engine> make_resident_engine(const Parameters& /*parameters*/,
                                             const ResidentOptions& /*options*/) {
  throw std::runtime_error(kNoCuda);
}

}  // namespace aortc
