// Runs a command as one of the ranks of an MPI job, or else as a single process.
#pragma once

#include <functional>

#include "daemon/ranks/worker_loop.hpp"
#include "ranks/exchange/group.hpp"

namespace aortc {

// On rank 0 and in a single process it runs `lead`, with the other ranks or with null. Any other rank serves
// rank 0 instead, with these cameras or else the configured ones. Returns the exit status.
int run_as_rank(const std::function<int(ranks::Group*)>& lead, WorkerCameras* cameras = nullptr);

// The settings by which this process chooses its engine and cores. `group` may be null.
Settings settings_of_rank_zero(const Settings& settings, ranks::Group* group);

// Has the other ranks keep their cameras open while it lives.
class RemoteCameras {
 public:
  // `add_cameras` may put made-up cameras in each rank's order, for WorkerCameras::open().
  using AddCameras = std::function<void(std::span<const size_t> sensors, ranks::Order& order)>;
  RemoteCameras(ranks::Group& group, const Parameters& parameters, const AddCameras& add_cameras = {});
  ~RemoteCameras();
  RemoteCameras(const RemoteCameras&) = delete;
  RemoteCameras& operator=(const RemoteCameras&) = delete;

  bool is_remote(size_t sensor) const { return std::ranges::count(own_, sensor) == 0; }

 private:
  void close() noexcept;

  ranks::Group& group_;
  std::vector<size_t> own_;
};

// Throws InputError unless each rank can read the cameras that it needs.
void check_rank_cameras(const Settings& settings, const Parameters& parameters, size_t ranks);

}  // namespace aortc
