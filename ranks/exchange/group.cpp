#include "ranks/exchange/group.hpp"

#include <spdlog/fmt/fmt.h>

#include "base/error.hpp"

namespace aortc::ranks {

Group::Group(std::unique_ptr<World> world) : world_(std::move(world)) {
  for (size_t rank = 1; rank < size(); ++rank)
    lines_->emplace_back(*world_, rank, [this, rank] { keep_waiting(rank); });
}

Group::~Group() {
  try {
    leave();
  } catch (const std::exception&) {
    // Leaving MPI would wait for every rank, and it may still use the lines' buffers.
    std::ignore = world_.release();
    std::ignore = lines_.release();
  }
}

void Group::leave() {
  if (!world_) return;
  ask_all({{"op", "exit"}}, kQuickOrderNs);
  world_.reset();
}

std::string Group::name_of(size_t rank) const {
  return fmt::format("rank {} on {}", rank, printable(world_->hosts()[rank]));
}

void Group::keep_waiting(size_t rank) {
  if (steady_ns() > give_up_ns_) note_failure(rank, "it did not answer an order");
  if (const auto why = failure()) throw std::runtime_error(*why);
  if (meanwhile_) meanwhile_();
}

void Group::send(size_t rank, const Order& order, int64_t patience_ns) {
  give_up_ns_ = steady_ns() + patience_ns;
  keep_waiting(rank);
  (*lines_)[rank - 1].send(order);
}

void Group::send_with_block(size_t rank, const Order& order, const Array& matrix, const Share& share) {
  give_up_ns_ = steady_ns() + kSlowOrderNs;
  keep_waiting(rank);
  (*lines_)[rank - 1].send_with_block(order, matrix, share);
}

nlohmann::json Group::reply_from(size_t rank, const std::function<void()>& meanwhile) {
  keep_waiting(rank);
  meanwhile_ = meanwhile;
  nlohmann::json reply;
  try {
    reply = (*lines_)[rank - 1].receive().json;
  } catch (...) {
    meanwhile_ = {};
    throw;
  }
  meanwhile_ = {};
  if (!reply.contains("error")) return reply;
  const std::string error = reply.at("error");
  if (reply.at("is_input")) throw InputError(name_of(rank), "", error);
  throw std::runtime_error(name_of(rank) + ": " + error);
}

std::vector<nlohmann::json> Group::ask_each(const std::function<bool(size_t rank)>& give_order) {
  std::vector<size_t> asked;
  std::exception_ptr first_error;
  const auto attempt = [&](const auto& step) {
    try {
      step();
    } catch (...) {
      if (!first_error) first_error = std::current_exception();
    }
  };
  for (size_t rank = 1; rank < size() && !first_error; ++rank) {
    attempt([&] {
      if (give_order(rank)) asked.push_back(rank);
    });
  }
  std::vector<nlohmann::json> replies(size());
  for (const size_t rank : asked) attempt([&] { replies[rank] = reply_from(rank); });
  if (first_error) std::rethrow_exception(first_error);
  return replies;
}

std::vector<nlohmann::json> Group::ask_all(const nlohmann::json& order, int64_t patience_ns) {
  return ask_each([&](size_t rank) {
    send(rank, {.json = order}, patience_ns);
    return true;
  });
}

void Group::note_failure(size_t rank, std::string_view why) noexcept {
  if (is_failure_claimed_.exchange(true)) return;
  failed_rank_ = rank;
  why.copy(failure_text_.data(), failure_text_.size() - 1);
  has_failed_.store(true, std::memory_order_release);
}

std::optional<std::string> Group::failure() const {
  if (!has_failed_.load(std::memory_order_acquire)) return std::nullopt;
  return name_of(failed_rank_) + ": " + printable(failure_text_.data());
}

}  // namespace aortc::ranks
