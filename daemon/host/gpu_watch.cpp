#include "daemon/host/gpu_watch.hpp"

#include <pthread.h>
#include <spdlog/spdlog.h>
#include <unistd.h>

#include <algorithm>

#include "base/error.hpp"
#include "base/process_name.hpp"

namespace aortc {
namespace {

// In a container the driver gives the ids of another namespace, or 0. The others can then only be counted,
// and are returned as zeros.
std::vector<int> others_among(std::vector<int> ids) {
  std::ranges::sort(ids);
  if (const auto own = std::ranges::find(ids, getpid()); own != ids.end()) {
    ids.erase(own);
    return ids;
  }
  if (ids.empty()) return ids;
  ids.pop_back();
  std::ranges::fill(ids, 0);
  return ids;
}

std::string process_text(int id) {
  if (id == 0) return "one outside this container";
  const std::string name = process_name(id);
  return name.empty() ? std::to_string(id) : fmt::format("{} ({})", id, printable(name));
}

}  // namespace

GpuWatch::GpuWatch(List list, Publisher& publisher, std::chrono::milliseconds interval)
    : list_(std::move(list)), publisher_(publisher), thread_([this, interval](const std::stop_token& stop) {
        pthread_setname_np(pthread_self(), "aortc-gpu-watch");
        std::mutex mutex;
        std::unique_lock lock(mutex);
        std::condition_variable_any stopped;
        while (!stopped.wait_for(lock, stop, interval, [&] { return stop.stop_requested(); })) look();
      }) {}

GpuWatch::~GpuWatch() {
  thread_.request_stop();
  thread_.join();
  publisher_.set_gpu_neighbours({});
}

void GpuWatch::warn_of_failure(const std::exception& error) {
  spdlog::warn("cannot watch for other processes on the GPU: {}", error.what());
}

void GpuWatch::look() {
  std::vector<int> others;
  try {
    others = others_among(list_());
  } catch (const std::runtime_error& error) {
    if (!std::exchange(complained_, true)) warn_of_failure(error);
    return;
  }
  publisher_.set_gpu_neighbours(others.size());
  if (!std::ranges::includes(known_, others)) {
    std::vector<std::string> names(others.size());
    std::ranges::transform(others, names.begin(), process_text);
    publisher_.announce(
        Severity::warning, "gpu_shared", "gpu_shared",
        fmt::format("another process is on the GPU, and may stall frames for milliseconds: {}",
                    fmt::join(names, ", ")));
  } else if (others.empty() && !known_.empty()) {
    publisher_.announce(Severity::info, "gpu_alone", "gpu_alone", "no other process is on the GPU any more");
  }
  known_ = std::move(others);
}

}  // namespace aortc
