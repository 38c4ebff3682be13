#include "bench/bare_exchange.hpp"

#include <sched.h>

#include <Eigen/Core>

#include "ranks/exchange/frame_messages.hpp"

namespace aortc::bench {
namespace {

using ranks::Channel;
using ranks::Transfer;

constexpr size_t kWarmRounds = 2000, kColdRounds = 60;

void await(ranks::World& world, Transfer& transfer, bool spin) {
  while (!world.poll(transfer)) {
    if (!spin) sched_yield();
  }
}

// One rank's stand-in for an engine. Its part's head is the time at which that was ready.
struct BarePart {
  BarePart(size_t rows, size_t block_values)
      : message(rows), block(Eigen::VectorXf::Ones(static_cast<Eigen::Index>(block_values))) {}

  void compute(size_t round) {
    std::ranges::fill(message.values(), round < kWarmRounds ? static_cast<float>(round) : block.sum());
    message.set_head(steady_ns());
  }

  ranks::HeadedValues<int64_t> message;
  Eigen::VectorXf block;
};

}  // namespace

BareExchange time_bare_exchange(ranks::Group& group, const ranks::RankPlan& plan, bool spin, bool evicts) {
  ranks::World& world = group.world();
  const size_t count = world.size();
  std::vector<BarePart> parts;
  size_t most_rows = 0;
  for (size_t rank = 0; rank < count; ++rank) {
    const size_t rows = plan.shares[rank].rows.count,
                 block_values = evicts ? plan.shares[rank].block_values() : 0;
    parts.emplace_back(rows, rank == 0 ? block_values : 0);
    most_rows = std::max(most_rows, rows);
    if (rank > 0)
      group.send(
          rank, {.json = {{"op", "bare_exchange"}, {"rows", rows}, {"block", block_values}, {"spin", spin}}});
  }

  Eigen::VectorXf sums = Eigen::VectorXf::Zero(static_cast<Eigen::Index>(most_rows));
  std::vector<Transfer> words(count), answers(count);
  std::vector<int64_t> round_trips_ns, exchanges_ns;
  for (size_t round = 0; round < kWarmRounds + kColdRounds; ++round) {
    const int64_t began_ns = steady_ns();
    for (size_t rank = 1; rank < count; ++rank) {
      world.receive(answers[rank], rank, Channel::trials, parts[rank].message.bytes());
      world.send(words[rank], rank, Channel::trials, std::as_bytes(std::span(&round, 1)));
    }
    for (Transfer& word : words) await(world, word, spin);
    parts[0].compute(round);
    int64_t last_ready_ns = 0;
    for (size_t rank = 0; rank < count; ++rank) {
      await(world, answers[rank], spin);
      const auto values = parts[rank].message.values();
      sums.head(std::ssize(values)) += Eigen::Map<Eigen::VectorXf>(values.data(), std::ssize(values));
      last_ready_ns = std::max(last_ready_ns, parts[rank].message.head());
    }
    const int64_t added_ns = steady_ns();
    round < kWarmRounds ? round_trips_ns.push_back(added_ns - began_ns)
                        : exchanges_ns.push_back(added_ns - last_ready_ns);
  }
  for (size_t rank = 1; rank < count; ++rank) group.reply_from(rank);
  return {Spread(std::move(round_trips_ns)), Spread(std::move(exchanges_ns))};
}

void answer_bare_exchange(ranks::World& world, const ranks::Order& order) {
  BarePart part(order.json.at("rows"), order.json.at("block"));
  const bool spin = order.json.at("spin");
  Transfer transfer;
  for (size_t round = 0; round + 1 < kWarmRounds + kColdRounds;) {
    world.receive(transfer, 0, Channel::trials, std::as_writable_bytes(std::span(&round, 1)));
    await(world, transfer, spin);
    part.compute(round);
    world.send(transfer, 0, Channel::trials, part.message.bytes());
    await(world, transfer, spin);
  }
}

}  // namespace aortc::bench
