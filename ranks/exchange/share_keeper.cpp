#include "ranks/exchange/share_keeper.hpp"

#include "ranks/plan/share_settings.hpp"
#include "ranks/world/pause.hpp"

namespace aortc::ranks {
namespace {

Order order_for(const char* op, const Settings& settings) {
  Order order{.json = {{"op", op}}};
  put_settings(settings, order);
  return order;
}

}  // namespace

Settings settings_of_share(const Settings& whole, const RankPlan& plan, size_t rank, const World& world) {
  return with_only_sensors(placed_on(whole, rank, world.hosts()), plan.cameras[rank]);
}

ShareKeeper::ShareKeeper(Group& group, const RankPlan& plan, const Parameters& parameters)
    : group_(group), plan_(plan), is_staged_(group.size()) {
  try {
    engines_ = group_.ask_each([&](size_t rank) {
      const Share& share = plan_.shares[rank];
      Order order =
          order_for("build", settings_of_share(*parameters.compiled_from, plan_, rank, group_.world()));
      order.json.update({{"is_idle", share.sensors.empty()},
                         {"sends_details", plan_.split == Split::sensors},
                         {"float16", parameters.control.precision == Precision::float16}});
      group_.send_with_block(rank, order, parameters.control.matrix, share);
      return true;
    });
  } catch (...) {
    if (!group_.failure()) group_.ask_all({{"op", "discard"}});
    throw;
  }
  const auto placements = group_.ask_all({{"op", "launch"}});
  for (size_t rank = 1; rank < group_.size(); ++rank) engines_[rank].update(placements[rank]);
}

std::vector<bool> ShareKeeper::stage(const Parameters& active, const Parameters& next) {
  const bool has_new_matrix = active.control.matrix.values.data() != next.control.matrix.values.data();
  group_.ask_each([&](size_t rank) {
    const Settings settings = settings_of_share(*next.compiled_from, plan_, rank, group_.world());
    const Settings before = settings_of_share(*active.compiled_from, plan_, rank, group_.world());
    // Most changes, such as of a gain or a mirror's offset, concern rank 0 alone.
    if (!has_new_matrix && changed_keys(before, settings).empty()) return false;
    is_staged_[rank] = true;
    Order order = order_for("stage", settings);
    order.json["reverts"] = next.reverts;
    if (has_new_matrix) {
      group_.send_with_block(rank, order, next.control.matrix, plan_.shares[rank]);
    } else {
      group_.send(rank, order);
    }
    return true;
  });
  return is_staged_;
}

void ShareKeeper::retire(const std::vector<uint64_t>& generations) {
  const auto was_staged = std::exchange(is_staged_, std::vector<bool>(group_.size()));
  group_.ask_each([&](size_t rank) {
    if (was_staged[rank]) group_.send(rank, {.json = {{"op", "retire"}, {"generation", generations[rank]}}});
    return was_staged[rank];
  });
}

void ShareKeeper::drop(std::span<const std::unique_ptr<PartReceiver>> receivers) {
  for (size_t rank = 1; rank < group_.size(); ++rank) {
    PartReceiver& receiver = *receivers[rank - 1];
    group_.send(rank, {.json = {{"op", "drop"}, {"turns", receiver.turns_sent()}}}, Group::kQuickOrderNs);
    const auto reply = group_.reply_from(rank, [&] { receiver.drain(std::nullopt); });
    const MessageCounts sent{.parts = reply.at("parts"), .heartbeats = reply.at("heartbeats")};
    const int64_t give_up_ns = steady_ns() + Group::kQuickOrderNs;
    if (!poll_until([&] { return receiver.drain(sent); }, [&] { return steady_ns() > give_up_ns; }))
      group_.note_failure(rank, "its last messages never came");
  }
}

}  // namespace aortc::ranks
