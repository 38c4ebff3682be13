#include "bench/bare_exchange.hpp"

#include <sched.h>

#include <Eigen/Core>

namespace aortc::bench {
namespace {

using ranks::Channel;
using ranks::Transfer;

constexpr size_t kRounds = 2000;

void await(ranks::World& world, Transfer& transfer, bool spin) {
  while (!world.poll(transfer)) {
    if (!spin) sched_yield();
  }
}

}  // namespace

Spread time_bare_exchange(ranks::Group& group, std::span<const size_t> part_values, bool spin) {
  ranks::World& world = group.world();
  const size_t count = world.size();
  std::vector<std::vector<float>> parts;
  for (const size_t values : part_values) parts.emplace_back(values);
  std::vector<float> sums(std::ranges::max(part_values));
  for (size_t rank = 1; rank < count; ++rank)
    group.send(rank, {.json = {{"op", "bare_exchange"}, {"values", part_values[rank]}, {"spin", spin}}});

  std::vector<Transfer> words(count), answers(count);
  std::vector<int64_t> durations_ns;
  for (size_t round = 0; round < kRounds; ++round) {
    const int64_t began_ns = steady_ns();
    for (size_t rank = 1; rank < count; ++rank) {
      world.receive(answers[rank], rank, Channel::trials, std::as_writable_bytes(std::span(parts[rank])));
      world.send(words[rank], rank, Channel::trials, std::as_bytes(std::span(&round, 1)));
    }
    for (size_t rank = 0; rank < count; ++rank) {
      await(world, words[rank], spin);
      await(world, answers[rank], spin);
      Eigen::Map<Eigen::VectorXf>(sums.data(), std::ssize(parts[rank])) +=
          Eigen::Map<Eigen::VectorXf>(parts[rank].data(), std::ssize(parts[rank]));
    }
    durations_ns.push_back(steady_ns() - began_ns);
  }
  for (size_t rank = 1; rank < count; ++rank) group.reply_from(rank);
  return Spread(std::move(durations_ns));
}

void answer_bare_exchange(ranks::World& world, const ranks::Order& order) {
  std::vector<float> part(order.json.at("values").get<size_t>());
  const bool spin = order.json.at("spin");
  Transfer transfer;
  for (size_t round = 0, word = 0; round < kRounds; ++round) {
    world.receive(transfer, 0, Channel::trials, std::as_writable_bytes(std::span(&word, 1)));
    await(world, transfer, spin);
    std::ranges::fill(part, static_cast<float>(word));
    world.send(transfer, 0, Channel::trials, std::as_bytes(std::span(part)));
    await(world, transfer, spin);
  }
}

}  // namespace aortc::bench
