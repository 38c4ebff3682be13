// Captures the graph engine's kernels, and launches them in the way that `gpu.launch` names.
#pragma once

#include <array>
#include <optional>
#include <string>
#include <vector>

#include "gpu/cuda/common/doorbell.hpp"
#include "gpu/cuda/graph/blas.hpp"
#include "gpu/cuda/graph/kernels.hpp"
#include "gpu/cuda/runtime/context.hpp"

namespace aortc {

struct MatrixBanks {
  std::array<const float*, 2> values;
  int rows, columns;
  int pitch;  // floats from one row to the next
};

struct SideLaunch {
  SideView view;
  MatrixBanks matrix;
};

struct BandLaunch {
  BandView view;
  MatrixBanks matrix;
  const float* vector;
};

// The kernels and products of a pass.
struct PassPlan {
  PassView view;
  std::vector<BandLaunch> bands;
  MatrixBanks modes_to_commands;
  std::array<SideLaunch, kSideCount> sides;
};

class Launcher {
 public:
  Launcher(PassPlan plan, Doorbell& doorbell, const Context& context, Launch launch);
  // Rings the doorbell for a stop and waits for the GPU.
  ~Launcher();
  Launcher(const Launcher&) = delete;
  Launcher& operator=(const Launcher&) = delete;

  // Starts a persistent launch, on matrix bank 0.
  void start();
  // Call this after the doorbell has rung for a frame. It makes no CUDA call under a persistent launch.
  [[nodiscard]] bool launch_frame(int matrix_bank) noexcept;
  // The same for a side product.
  [[nodiscard]] bool launch_side(Side side, int matrix_bank) noexcept;
  std::optional<std::string> failure() const;

 private:
  bool multiply(const MatrixBanks& matrix, int bank, const float* vector, float* product,
                bool adds = false) noexcept;
  void order_after(const Stream& later, const Stream& earlier) noexcept;
  bool enqueue_bands(int matrix_bank) noexcept;
  bool enqueue_side(Side side, int matrix_bank) noexcept;
  bool enqueue_sides(int matrix_bank) noexcept;
  bool enqueue_pass(int matrix_bank, const NextPass& next_pass) noexcept;
  void capture_pass(cudaGraph_t graph, int matrix_bank, const NextPass& next_pass);
  void instantiate_passes(const NextPass& next_pass, unsigned long long flags);
  void build_while_node();
  void build_tail_launch();

  const PassPlan plan_;
  Doorbell& doorbell_;
  const Context& context_;
  const Launch launch_;
  const bool overlap_ = kernels_can_overlap();
  Stream stream_;
  Stream pull_stream_ = make_stream(), slope_stream_ = make_stream();  // used only with several bands
  StreamEvent event_ = make_event();
  Blas blas_;
  DeviceArray<cudaGraphExec_t> device_graphs_;
  std::array<GraphExec, 2> graphs_;
  std::optional<PersistentKernelScope> kernel_scope_;
};

}  // namespace aortc
