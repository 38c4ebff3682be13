#include "daemon/ranks/job.hpp"

#include <csignal>

#include "config/keys.hpp"
#include "ranks/exchange/share_keeper.hpp"
#include "ranks/plan/share_settings.hpp"
#include "ranks/world/launch.hpp"
#include "transport/wiring.hpp"

namespace aortc {

int run_as_rank(const std::function<int(ranks::Group*)>& lead, WorkerCameras* cameras) {
  if (ranks::take_launched_ranks() == 1) return lead(nullptr);
  // MPI's threads must never take a signal, so they inherit a mask of all that stop the program.
  sigset_t signals, before;
  sigemptyset(&signals);
  for (const int signal : {SIGTERM, SIGINT, SIGHUP, SIGUSR1}) sigaddset(&signals, signal);
  pthread_sigmask(SIG_BLOCK, &signals, &before);
  std::unique_ptr<ranks::World> world = ranks::join_mpi();
  if (world->rank() > 0) {
    run_worker(*world, cameras);
    return 0;
  }
  pthread_sigmask(SIG_SETMASK, &before, nullptr);
  ranks::Group group(std::move(world));
  const int status = lead(&group);
  group.leave();
  return status;
}

Settings settings_of_rank_zero(const Settings& settings, ranks::Group* group) {
  if (group == nullptr) return settings;
  ranks::check_ranks(settings, group->size());
  return ranks::placed_on(settings, 0, group->world().hosts());
}

RemoteCameras::RemoteCameras(ranks::Group& group, const Parameters& parameters, const AddCameras& add_cameras)
    : group_(group) {
  const Settings& settings = *parameters.compiled_from;
  const ranks::RankPlan plan(settings, parameters, group.size());
  own_ = plan.cameras[0];
  try {
    group.ask_each([&](size_t rank) {
      ranks::Order order{.json = {{"op", "open"}}};
      ranks::put_settings(ranks::settings_of_share(settings, plan, rank, group.world()), order);
      if (add_cameras) add_cameras(plan.cameras[rank], order);
      group.send(rank, order);
      return true;
    });
  } catch (...) {
    close();
    throw;
  }
}

RemoteCameras::~RemoteCameras() { close(); }

void RemoteCameras::close() noexcept {
  try {
    group_.ask_all({{"op", "close"}}, ranks::Group::kQuickOrderNs);
  } catch (const std::exception& error) {
    group_.note_failure(0, error.what());
  }
}

void check_rank_cameras(const Settings& settings, const Parameters& parameters, size_t ranks) {
  if (ranks::RankPlan(settings, parameters, ranks).split != ranks::Split::rows) return;
  for (const LinkPtr& source : Wiring(settings).sources) {
    const bool binds = settings.flag(std::string(parent_of(source->key())) + ".bind");
    // Without a header, each rank would count the frames by itself.
    if (source->shareable() && !binds && source->frames_state_format()) continue;
    settings.fail(
        source->key(),
        "found a source that only one rank can follow, expected a shared-memory stream, or a ZeroMQ "
        "source that connects, subscribes and has a header, for ranks that share the rows");
  }
}

}  // namespace aortc
