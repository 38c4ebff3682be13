#include "gpu/cuda/graph/launcher.hpp"

#include <algorithm>

namespace aortc {
namespace {

Graph make_graph() {
  cudaGraph_t graph = nullptr;
  AORTC_CHECK_CUDA(cudaGraphCreate(&graph, 0), "create a graph");
  return Graph(graph);
}

GraphExec instantiate(const Graph& graph, unsigned long long flags) {
  cudaGraphExec_t executable = nullptr;
  AORTC_CHECK_CUDA(cudaGraphInstantiate(&executable, graph.get(), flags), "instantiate the graph");
  return GraphExec(executable);
}

cudaGraphConditionalHandle make_condition(const Graph& graph, bool initial) {
  cudaGraphConditionalHandle condition = 0;
  AORTC_CHECK_CUDA(
      cudaGraphConditionalHandleCreate(&condition, graph.get(), initial ? 1 : 0, cudaGraphCondAssignDefault),
      "create a loop condition");
  return condition;
}

// Adds a loop after `last`, if there is such a node, and makes it the last. Returns its body.
cudaGraph_t append_loop(cudaGraph_t graph, cudaGraphNode_t& last, cudaGraphConditionalHandle condition) {
  cudaGraphNodeParams loop{.type = cudaGraphNodeTypeConditional};
  loop.conditional.handle = condition;
  loop.conditional.type = cudaGraphCondTypeWhile;
  loop.conditional.size = 1;
  cudaGraphNode_t before = last;
  const size_t dependencies = before != nullptr ? 1 : 0;
#if CUDART_VERSION >= 13000
  AORTC_CHECK_CUDA(cudaGraphAddNode(&last, graph, &before, nullptr, dependencies, &loop),
                   "add a loop to the graph");
#else
  AORTC_CHECK_CUDA(cudaGraphAddNode(&last, graph, &before, dependencies, &loop), "add a loop to the graph");
#endif
  return loop.conditional.phGraph_out[0];
}

}  // namespace

Launcher::Launcher(PassPlan plan, Doorbell& doorbell, const Context& context, Launch launch)
    : plan_(std::move(plan)),
      doorbell_(doorbell),
      context_(context),
      launch_(launch),
      stream_(make_stream()),
      blas_(stream_.get()),
      device_graphs_(2) {
  AORTC_CHECK_CUDA(load_kernels(), "load its kernels");
  AORTC_CHECK_CUDA(load_sensor_kernels(), "load its kernels");
  // cuBLAS loads its own on first use, which must not be during capture. A pass asked to stop runs idle.
  doorbell_.ring(kStopBit);
  const bool warmed = enqueue_pass(0, {}) && enqueue_pass(1, {}) && enqueue_sides(0) && enqueue_sides(1);
  AORTC_CHECK_CUDA(cudaStreamSynchronize(stream_.get()), "run its kernels");
  if (!warmed)
    throw std::runtime_error("the GPU cannot launch its kernels" + AORTC_CALL_SITE(enqueue_pass).text());

  if (launch == Launch::while_node) build_while_node();
  if (launch == Launch::tail) build_tail_launch();
  if (launch == Launch::host) instantiate_passes({}, 0);
  // A graph's first launch may wait for every kernel too.
  for (const GraphExec& graph : std::span(graphs_).first(launch == Launch::host  ? 2
                                                         : is_persistent(launch) ? 1
                                                                                 : 0))
    AORTC_CHECK_CUDA(cudaGraphLaunch(graph.get(), stream_.get()), "launch the graph");
  AORTC_CHECK_CUDA(cudaStreamSynchronize(stream_.get()), "run the graph");
  doorbell_.ring(0);
}

Launcher::~Launcher() {
  doorbell_.ring(kStopBit);
  context_.select();
  cudaStreamSynchronize(stream_.get());
}

void Launcher::start() {
  kernel_scope_.emplace();
  context_.select();
  if (is_persistent(launch_))
    AORTC_CHECK_CUDA(cudaGraphLaunch(graphs_[0].get(), stream_.get()), "launch the graph");
}

bool Launcher::launch_frame(int matrix_bank) noexcept {
  if (launch_ == Launch::host)
    return context_.select() && cudaGraphLaunch(graphs_[matrix_bank].get(), stream_.get()) == cudaSuccess;
  if (launch_ == Launch::stream) return context_.select() && enqueue_pass(matrix_bank, {});
  return true;
}

bool Launcher::launch_side(Side side, int matrix_bank) noexcept {
  return is_persistent(launch_) || (context_.select() && enqueue_side(side, matrix_bank));
}

std::optional<std::string> Launcher::failure() const {
  context_.select();
  const cudaError_t status = cudaStreamQuery(stream_.get());
  if (status == cudaErrorNotReady) return std::nullopt;
  if (status != cudaSuccess) return error_text(status, AORTC_CALL_SITE(cudaStreamQuery));
  if (!is_persistent(launch_)) return std::nullopt;
  return "the persistent graph has ended";
}

bool Launcher::multiply(const MatrixBanks& matrix, int bank, const float* vector, float* product,
                        bool adds) noexcept {
  return matrix.rows == 0 || matrix.columns == 0 ||
         blas_.multiply(matrix.values[bank], matrix.rows, matrix.columns, matrix.pitch, vector, product,
                        adds);
}

// What is enqueued on one stream from now on waits for what the other has so far. Errors are left for
// cudaGetLastError.
void Launcher::order_after(const Stream& later, const Stream& earlier) noexcept {
  if (later == earlier) return;
  cudaEventRecord(event_.get(), earlier.get());
  cudaStreamWaitEvent(later.get(), event_.get());
}

// The pulls follow one another on a stream of their own, so that PCIe stays busy. The last band's slopes
// follow its pull directly, where they can start early.
bool Launcher::enqueue_bands(int matrix_bank) noexcept {
  const Stream& pulls = plan_.bands.size() > 1 ? pull_stream_ : stream_;
  order_after(pulls, stream_);
  for (const BandLaunch& band : plan_.bands) {
    const bool is_last = band.view.number == plan_.view.last_band;
    const Stream& slopes = is_last ? pulls : slope_stream_;
    enqueue_pull(plan_.view, band.view, matrix_bank, pulls.get());
    order_after(slopes, pulls);
    enqueue_slopes(plan_.view, band.view, overlap_ && is_last, slopes.get());
    order_after(stream_, slopes);
    if (!multiply(band.matrix, matrix_bank, band.vector, plan_.view.products, band.view.number > 0))
      return false;
  }
  return true;
}

bool Launcher::enqueue_side(Side side, int matrix_bank) noexcept {
  const auto& [view, matrix] = plan_.sides[index_of(side)];
  if (matrix.rows == 0) return true;
  enqueue_receive(plan_.view, view, stream_.get());
  const bool multiplied = multiply(matrix, matrix_bank, view.vector, view.result);
  if (multiplied) enqueue_answer(plan_.view, view, stream_.get());
  return cudaGetLastError() == cudaSuccess && multiplied;
}

bool Launcher::enqueue_sides(int matrix_bank) noexcept {
  return std::ranges::all_of(kSides, [&](Side side) { return enqueue_side(side, matrix_bank); });
}

bool Launcher::enqueue_pass(int matrix_bank, const NextPass& next_pass) noexcept {
  cudaStream_t stream = stream_.get();
  bool multiplied = enqueue_bands(matrix_bank);
  if (multiplied) enqueue_command(plan_.view, stream);
  multiplied =
      multiplied && multiply(plan_.modes_to_commands, matrix_bank, plan_.view.modes, plan_.view.mapped);
  if (multiplied && plan_.view.mapped_count > 0) enqueue_deliver(plan_.view, stream);
  if (multiplied) enqueue_conclude(plan_.view, matrix_bank, next_pass, stream);
  if (is_persistent(launch_)) multiplied = multiplied && enqueue_sides(matrix_bank);
  return cudaGetLastError() == cudaSuccess && multiplied;
}

void Launcher::capture_pass(cudaGraph_t graph, int matrix_bank, const NextPass& next_pass) {
  AORTC_CHECK_CUDA(cudaStreamBeginCaptureToGraph(stream_.get(), graph, nullptr, nullptr, 0,
                                                 cudaStreamCaptureModeThreadLocal),
                   "capture its kernels");
  const bool enqueued = enqueue_pass(matrix_bank, next_pass);
  AORTC_CHECK_CUDA(cudaStreamEndCapture(stream_.get(), &graph), "capture its kernels");
  if (!enqueued)
    throw std::runtime_error("the GPU cannot capture its kernels" + AORTC_CALL_SITE(enqueue_pass).text());
}

void Launcher::instantiate_passes(const NextPass& next_pass, unsigned long long flags) {
  for (int bank = 0; bank < 2; ++bank) {
    const Graph graph = make_graph();
    capture_pass(graph.get(), bank, next_pass);
    graphs_[bank] = instantiate(graph, flags);
    AORTC_CHECK_CUDA(cudaGraphUpload(graphs_[bank].get(), stream_.get()), "upload the graph");
  }
  AORTC_CHECK_CUDA(cudaStreamSynchronize(stream_.get()), "upload the graph");
}

// while (running) { while (on bank 0) pass(0); while (on bank 1) pass(1); }
// A frame thus meets no branch: only a change of matrix leaves an inner loop.
void Launcher::build_while_node() {
  const Graph graph = make_graph();
  const NextPass next_pass{.kind = NextPass::Kind::while_node,
                           .running = make_condition(graph, true),
                           .on_bank = {make_condition(graph, true), make_condition(graph, false)}};
  cudaGraphNode_t outer_loop = nullptr;
  cudaGraph_t outer_body = append_loop(graph.get(), outer_loop, next_pass.running);
  cudaGraphNode_t inner_loop = nullptr;
  for (int bank = 0; bank < 2; ++bank) {
    capture_pass(append_loop(outer_body, inner_loop, next_pass.on_bank[bank]), bank, next_pass);
  }
  graphs_[0] = instantiate(graph, 0);
}

void Launcher::build_tail_launch() {
  instantiate_passes({.kind = NextPass::Kind::tail_launch, .graphs = device_graphs_.data()},
                     cudaGraphInstantiateFlagDeviceLaunch);
  device_graphs_.assign(std::array{graphs_[0].get(), graphs_[1].get()});
}

}  // namespace aortc
