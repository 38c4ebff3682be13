// Stands in for gpu/cuda in a build without nvcc.
#include <stdexcept>

#include "gpu/gpu.hpp"

namespace aortc {

constexpr const char* kNoCuda = "this program was built without CUDA";

std::optional<std::string> graph_obstacle(const GraphOptions& /*options*/) { return kNoCuda; }

std::optional<GpuInfo> gpu_info(int /*device*/) { return std::nullopt; }

std::unique_ptr<Engine> make_graph_engine(const Parameters& /*parameters*/, const GraphOptions& /*options*/) {
  throw std::runtime_error(kNoCuda);
}

}  // namespace aortc
