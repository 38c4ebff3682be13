#include "bench/rank_cameras.hpp"

#include <cstring>
#include <map>

#include "bench/bare_exchange.hpp"

namespace aortc::bench {
namespace {

// An order carries only arrays of floats, so the bytes are padded to a whole number of those.
nlohmann::json put_reel(const FrameSequence& reel, ranks::Order& order) {
  std::map<const std::byte*, nlohmann::json> references;
  auto frames = nlohmann::json::array();
  for (const auto& frame : reel.frames) {
    if (!references.contains(frame.data())) {
      std::vector<float> words((frame.size() + sizeof(float) - 1) / sizeof(float));
      std::memcpy(words.data(), frame.data(), frame.size());
      const size_t count = words.size();
      references[frame.data()] = order.refer_to(Array::from({count}, std::move(words)));
    }
    frames.push_back(references.at(frame.data()));
  }
  const MessageHeader& header = reel.header;
  return {{"dtype", header.dtype},
          {"width", header.width},
          {"height", header.height},
          {"frames", std::move(frames)}};
}

FrameSequence reel_in(const ranks::Order& order, const nlohmann::json& sent) {
  FrameSequence reel{whole_array_header(sent.at("dtype"), sent.at("width"), sent.at("height"))};
  const size_t bytes = size_t{reel.header.width} * reel.header.height * value_bytes(reel.header.dtype);
  for (const auto& reference : sent.at("frames"))
    reel.frames.push_back(std::as_bytes(ranks::array_in(order, reference).values).first(bytes));
  return reel;
}

}  // namespace

RemoteGrabbers::RemoteGrabbers(ranks::Group& group, const Parameters& parameters, const Schedule& schedule,
                               const std::function<FrameSequence(size_t sensor)>& reel_for, bool wakes)
    : group_(group), cameras_(group, parameters, [&](std::span<const size_t> sensors, ranks::Order& order) {
        auto reels = nlohmann::json::array();
        for (const size_t sensor : sensors) reels.push_back(put_reel(reel_for(sensor), order));
        order.json.update({{"reels", std::move(reels)},
                           {"frames", schedule.frames()},
                           {"slices", schedule.slices()},
                           {"wakes", wakes}});
      }) {}

void RemoteGrabbers::join(LoopPorts& ports) const {
  ports.ranks = &group_;
  for (size_t at = 0; at < ports.sources.size(); ++at) {
    if (cameras_.is_remote(at)) ports.sources[at] = std::make_unique<RemoteSource>();
  }
}

void RemoteGrabbers::start(Schedule& schedule) {
  constexpr int64_t kOrderLeadNs = 200 * kMillisecondNs;
  const int64_t lead_ns = kOrderLeadNs + schedule.period_ns() / 2;
  const int64_t first_utc_ns = utc_ns() + lead_ns;
  schedule.start(steady_ns() + lead_ns);
  group_.ask_all({{"op", "start"}, {"first_utc_ns", first_utc_ns}});
}

std::vector<std::unique_ptr<Source>> RankGrabbers::open(const ranks::Order& order) {
  const nlohmann::json& json = order.json;
  frames_ = order.arrays;
  schedule_.emplace(json.at("frames"), ranks::settings_in(order).number("rate_hz"), json.at("slices"));
  std::vector<std::unique_ptr<Source>> sources;
  for (const auto& reel : json.at("reels"))
    sources.push_back(
        std::make_unique<Grabber>(*schedule_, reel_in(order, reel), seen_ns_, json.at("wakes")));
  return sources;
}

nlohmann::json RankGrabbers::obey(const ranks::Order& order, ranks::World& world) {
  if (order.json.at("op") == "start") {
    const int64_t ahead_ns = order.json.at("first_utc_ns").get<int64_t>() - utc_ns();
    schedule_->start(steady_ns() + ahead_ns);
  } else {
    answer_bare_exchange(world, order);
  }
  return nlohmann::json::object();
}

}  // namespace aortc::bench
