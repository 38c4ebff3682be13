#include "client/sample_stream.hpp"

#include <spdlog/fmt/fmt.h>

#include "base/clock.hpp"
#include "base/error.hpp"

namespace aortc {
namespace {

// Finds the telemetry endpoint. If the user gave only a control endpoint, it comes from the daemon's
// settings.
ClientArguments telemetry_client(const LiveLoop& loop) {
  ClientArguments client = loop.link().client;
  const std::string control = client.config.file;
  if (!loop.link().telemetry.empty()) {
    if (client.is_endpoint()) {
      client.config.file = loop.link().telemetry;
    } else {
      client.config.assignments.push_back("telemetry.zmq=" + nlohmann::json(loop.link().telemetry).dump());
    }
  } else if (!loop.settings().has("telemetry.zmq")) {
    throw InputError("", "telemetry.zmq", "found none in the daemon, expected an endpoint to watch it on");
  } else if (client.is_endpoint()) {
    std::string endpoint = loop.settings().text("telemetry.zmq");
    if (control.starts_with("tcp://") && endpoint.starts_with("tcp://"))
      endpoint = control.substr(0, control.rfind(':')) + endpoint.substr(endpoint.rfind(':'));
    client.config.file = endpoint;
  }
  if (!loop.settings().has("telemetry.curve.key")) client.key_file = client.server_key = {};
  return client;
}

Array array_of(const WireArray& wire) {
  const MessageHeader& header = wire.header;
  std::vector<float> values(size_t{header.width} * header.height);
  with_value_type(header.dtype, [&]<class Raw>(Raw raw) {
    for (size_t at = 0; at < values.size(); ++at) {
      std::memcpy(&raw, wire.values.data() + at * sizeof raw, sizeof raw);
      values[at] = static_cast<float>(raw);
    }
  });
  using Shape = std::vector<size_t>;
  return Array::from(header.height == 1 ? Shape{header.width} : Shape{header.height, header.width},
                     std::move(values));
}

}  // namespace

void Sample::require_state(LoopState state) const {
  if (header.state != state)
    throw std::runtime_error(
        fmt::format("the loop went to state {} during the measurement", name_of(header.state)));
}

SampleStream::SampleStream(const LiveLoop& loop, const std::vector<std::string>& topics,
                           uint32_t every_frames)
    : timeout_s_(loop.link().timeout_s),
      run_(loop.run()),
      connection_(telemetry_client(loop), "telemetry", zmq::socket_type::sub) {
  for (const std::string& topic : topics) {
    topics_.push_back(fmt::format("{}[{}]", topic, every_frames));
    connection_.socket().set(zmq::sockopt::subscribe, topics_.back());
  }
}

Sample SampleStream::next(uint64_t first_generation) {
  const int64_t give_up_ns = steady_ns() + seconds_to_ns(timeout_s_);
  for (int64_t now_ns = steady_ns(); now_ns < give_up_ns; now_ns = steady_ns()) {
    if (auto sample = poll(give_up_ns - now_ns); sample && sample->header.generation >= first_generation)
      return *sample;
  }
  throw std::runtime_error(fmt::format(
      "no frame came on {} within {:g} s: is the camera running, and sending to the sensor's source?",
      connection_.address(), timeout_s_));
}

std::optional<Sample> SampleStream::poll(int64_t longest_ns) {
  for (int64_t wait_ns = longest_ns; connection_.await_message(wait_ns); wait_ns = 0) {
    if (auto sample = take_message()) return sample;
  }
  return std::nullopt;
}

// The daemon sends a frame's arrays consecutively, so a new sequence number discards an incomplete sample.
std::optional<Sample> SampleStream::take_message() {
  const auto parts = receive_parts(connection_.socket());
  if (parts.size() != 2) return std::nullopt;
  const auto topic = std::ranges::find(topics_, parts[0]->to_string_view());
  if (topic == topics_.end()) return std::nullopt;
  const WireArray wire = parse_arrays(std::span(parts).subspan(1)).at(0);
  if (wire.header.run != run_) throw std::runtime_error("the daemon restarted during the measurement");
  if (partial_.arrays.empty() || wire.header.sequence != partial_.header.sequence)
    partial_ = {wire.header, std::vector<Array>(topics_.size())};
  partial_.arrays[topic - topics_.begin()] = array_of(wire);
  if (std::ranges::any_of(partial_.arrays, [](const Array& array) { return array.values.empty(); }))
    return std::nullopt;
  return std::exchange(partial_, {});
}

}  // namespace aortc
