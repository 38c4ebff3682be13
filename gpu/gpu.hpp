// The interface through which the rest of the program makes GPU engines and asks about GPUs. It needs no
// CUDA.
#pragma once

#include <memory>
#include <optional>
#include <stop_token>
#include <string>
#include <string_view>
#include <vector>

#include "base/gpu_window.hpp"
#include "pipeline/engine/engine.hpp"

namespace aortc {

// How the graph engine launches its kernels.
enum class Launch {
  while_node,  // persistent: the body of a conditional node
  tail,        // persistent: the graph launches itself from the device
  host,        // the host launches the graph for each frame
  stream,      // the host launches each kernel for each frame
};

inline constexpr std::string_view kLaunchNames[] = {"while", "tail", "host", "stream"};

inline std::string_view name_of(Launch launch) { return kLaunchNames[static_cast<size_t>(launch)]; }

inline bool is_persistent(Launch launch) { return launch == Launch::while_node || launch == Launch::tail; }

inline std::optional<Launch> launch_named(std::string_view name) {
  for (size_t at = 0; at < std::size(kLaunchNames); ++at) {
    if (kLaunchNames[at] == name) return static_cast<Launch>(at);
  }
  return std::nullopt;
}

// A GPU, or a partition of its multiprocessors. Partitions of one process that do not overlap run at once.
struct GpuPlace {
  int device = 0;
  uint32_t first_sm = 0, sms = 0;  // multiples of kSmsAtOnce; no `sms` stands for the whole GPU
  // If set, the engine is made ready but starts no kernel until Engine::launch, so that others can still be
  // made.
  bool launch_later = false;
};
inline constexpr uint32_t kSmsAtOnce = 2, kFewestSms = 4;

struct GraphOptions {
  GpuPlace place;
  Launch launch = Launch::while_node;
  bool group_boxes = true;               // by size, so that all boxes in a warp have the same
  size_t band_bytes = size_t{24} << 20;  // the least of the matrix that is worth a band of its own
};

// See "What is searched" in docs/timing.md.
struct ResidentOptions {
  GpuPlace place;
  bool group_boxes = true;
  bool residency = true;       // false: every frame reads the whole matrix from the GPU's memory
  uint32_t block_rows = 16;    // the fewest for a product block
  uint32_t sensor_blocks = 0;  // 0 lets the plan choose
  uint32_t l2_percent = 40;  // for the matrix: half of the cache mirrors the other, and the tables need some
  bool floor = false;        // for `bench`: the same bytes cross PCIe, and nothing is computed from them
};

// Why the engine cannot run here, or nothing if it can.
std::optional<std::string> graph_obstacle(const GraphOptions& options);
std::optional<std::string> resident_obstacle(const ResidentOptions& options);

// On a machine that has NVIDIA's driver: why that driver or the card does not suit this build, if so.
std::optional<std::string> gpu_setup_fault(int device);

struct GpuInfo {
  std::string name;
  std::string pci_address;  // as under /sys/bus/pci/devices
  int driver_version = 0;   // the CUDA version that it supports: 13000 for 13.0
  bool display_watchdog = false;
  int multiprocessors = 0;
};

// Nothing where there is no such GPU, no driver, or no CUDA in this build.
std::optional<GpuInfo> gpu_info(int device);

// A process that will run several things on a GPU must call this before any other use of it.
void prepare_to_share_gpu();

// The ids of the processes at work on a GPU, as the driver's own namespace has them. Throws
// std::runtime_error.
std::vector<int> gpu_processes(const GpuInfo& gpu);

// Work that serves only to disturb a loop. Make it before that loop's engine.
class GpuLoad {
 public:
  enum class Kind { long_kernels, short_kernels, memory, copies };
  virtual ~GpuLoad() = default;
  // Adds some milliseconds of work, and returns once the round before is done or a stop is requested. Only
  // one thread may call it.
  virtual void run_round(const std::stop_token& stop) = 0;
};
std::unique_ptr<GpuLoad> make_gpu_load(GpuLoad::Kind kind, const GpuPlace& place);

// Lets the GPU read a shared-memory file in place. Throws std::runtime_error if the driver refuses.
GpuWindow open_gpu_window(int device, int descriptor, size_t bytes);

// Beside a persistent kernel, some of CUDA's set-up calls never return: make every engine of a process before
// any is launched.
std::unique_ptr<Engine> make_graph_engine(const Parameters& parameters, const GraphOptions& options);
std::unique_ptr<Engine> make_resident_engine(const Parameters& parameters, const ResidentOptions& options);

}  // namespace aortc
