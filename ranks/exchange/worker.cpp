#include "ranks/exchange/worker.hpp"

#include <future>

#include "base/error.hpp"
#include "ranks/plan/share_settings.hpp"
#include "ranks/world/pause.hpp"

namespace aortc::ranks {
namespace {

using Json = nlohmann::json;

// One engine's life on this rank.
class Worker {
 public:
  Worker(World& world, WorkerHost& host, const Order& order, Json& reply)
      : world_(world),
        host_(host),
        sends_details_(order.json.at("sends_details")),
        precision_(order.json.at("float16") ? Precision::float16 : Precision::float32) {
    active_ = parameters_in(order);
    // An idle rank has its engine only so that it can say which that would be.
    engine_ = host_.make_engine(*active_->compiled_from, *active_, reply);
    if (order.json.at("is_idle")) engine_.reset();
  }

  Engine* engine() const { return engine_.get(); }

  Json launch() {
    host_.follow_settings(*active_->compiled_from);
    sender_.emplace(world_, *active_, engine_.get(), adoptions_, sends_details_);
    std::promise<std::vector<std::string>> placing;
    auto refusals = placing.get_future();
    frames_ = std::thread([this, placed = std::move(placing)]() mutable {
      placed.set_value(host_.place_thread());
      host_.run_frames(*sender_, stops_);
    });
    return {{"refusals", refusals.get()}};
  }

  void stage(const Order& order) {
    auto next = parameters_in(order);
    // No camera may keep a lease from ending. It follows afterwards.
    if (!order.json.at("reverts")) host_.try_settings(*next->compiled_from);
    if (engine_) engine_->stage(*next);
    staged_ = std::move(next);
    adoptions_.staged = staged_.get();
    adoptions_.staged_generation.store(generation_ + 1, std::memory_order_release);
  }

  void retire(uint64_t generation) {
    if (generation > generation_) {
      adoptions_.due_generation.store(generation, std::memory_order_relaxed);
      poll_until([&] { return adoptions_.active_generation.load(std::memory_order_acquire) == generation; },
                 [] { return false; });
      active_.swap(staged_);
      generation_ = generation;
    }
    if (engine_) engine_->retire();
    staged_.reset();
    host_.follow_settings(*active_->compiled_from);
  }

  Json stop(uint64_t turns) {
    stops_ = true;
    frames_.join();
    poll_until([&] { return sender_->drain(turns); }, [] { return false; });
    return {{"parts", sender_->counts().parts}, {"heartbeats", sender_->counts().heartbeats}};
  }

 private:
  std::unique_ptr<Parameters> parameters_in(const Order& order) const {
    const auto block = order.json.find("block");
    return std::make_unique<Parameters>(share_parameters(
        settings_in(order), block != order.json.end() ? array_in(order, *block) : active_->control.matrix,
        precision_, active_.get()));
  }

  World& world_;
  WorkerHost& host_;
  const bool sends_details_;
  const Precision precision_;
  std::unique_ptr<Parameters> active_, staged_;
  std::unique_ptr<Engine> engine_;
  uint64_t generation_ = 0;
  Adoptions adoptions_;
  std::optional<PartSender> sender_;
  std::atomic<bool> stops_ = false;
  std::thread frames_;
};

Json obey(const Order& order, World& world, WorkerHost& host, std::unique_ptr<Worker>& worker) {
  const std::string op = order.json.at("op");
  Json reply = Json::object();
  if (op == "build") {
    worker = std::make_unique<Worker>(world, host, order, reply);
  } else if (op == "launch") {
    reply = worker->launch();
  } else if (op == "stage") {
    worker->stage(order);
  } else if (op == "retire") {
    worker->retire(order.json.at("generation"));
  } else if (op == "drop" || op == "discard") {
    if (op == "drop") reply = worker->stop(order.json.at("turns"));
    worker.reset();
  } else if (worker && (op == "open" || op == "close" || op == "exit")) {
    throw std::runtime_error("its frames are still running");
  } else if (op != "exit") {
    reply = host.obey(order);
  }
  return reply;
}

}  // namespace

void serve_rank_zero(World& world, WorkerHost& host) {
  std::unique_ptr<Worker> worker;
  OrderLine line(world, 0, [&] { host.tend(worker ? worker->engine() : nullptr); });
  for (bool is_last = false; !is_last;) {
    Json reply;
    const Order order = line.receive();
    is_last = order.json.at("op") == "exit" && !worker;
    try {
      reply = obey(order, world, host, worker);
    } catch (const std::exception& error) {
      reply = {{"error", error.what()}, {"is_input", dynamic_cast<const InputError*>(&error) != nullptr}};
    }
    line.send({.json = std::move(reply)});
  }
}

}  // namespace aortc::ranks
