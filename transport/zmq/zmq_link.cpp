#include "transport/zmq/zmq_link.hpp"

#include <spdlog/fmt/fmt.h>

#include "base/text.hpp"
#include "transport/direct/direct_transport.hpp"
#include "transport/socket/access.hpp"
#include "transport/zmq/libzmq_transport.hpp"

namespace aortc {
namespace {

std::string canonical_tcp_address(const std::string& address) {
  const size_t colon = address.rfind(':');
  std::string host = lower_case(address.substr(kTcp.size(), colon - kTcp.size()));
  if (host == "localhost" || host == "lo") host = "127.0.0.1";
  if (host == "*") host = "0.0.0.0";
  return fmt::format("{}{}:{}", kTcp, host, std::stoi(address.substr(colon + 1)));
}

class ZmqLink final : public Link {
 public:
  explicit ZmqLink(ZmqOptions options) : options_(std::move(options)) {}

  std::string key() const override { return options_.endpoint.key; }
  std::string address() const override { return options_.endpoint.address; }

  std::string canonical_address() const override {
    if (options_.endpoint.is_tcp()) return canonical_tcp_address(address());
    const std::filesystem::path path = address().substr(address().starts_with(kIpc) ? kIpc.size() : 0);
    return path.is_absolute() ? canonical_file(path) : address();
  }

  std::string describe() const override {
    return fmt::format("{} {} {}{}{}{}", options_.pattern, options_.endpoint.bind ? "binds" : "connects to",
                       address(), options_.header ? "" : ", no header", options_.direct ? ", direct" : "",
                       options_.endpoint.bind ? access_text(options_.server()) : "");
  }

  std::string noun() const override { return "a ZeroMQ socket"; }
  // PULL sockets would take turns at the frames.
  bool shareable() const override { return options_.pattern != "pull"; }
  bool frames_state_format() const override { return options_.header; }
  bool carries_reports() const override { return options_.carries_reports(); }

  std::optional<ServerLink> source_server() const override {
    if (!options_.endpoint.bind || options_.direct) return std::nullopt;
    return options_.server();
  }

  std::optional<PeerSocket> peer_socket() const override {
    return PeerSocket{.endpoint = options_.endpoint.opposite(),
                      .subscribed = options_.pattern == "pub" || options_.pattern == "sub",
                      .header = options_.header};
  }

  std::unique_ptr<Source> open_source(zmq::context_t& context, bool /*spin*/,
                                      const OpenWindow& /*open_window*/) const override {
    return options_.direct ? make_direct_source(options_) : make_zmq_source(context, options_);
  }

  std::unique_ptr<Sink> open_sink(const MessageHeader& shape) const override {
    return options_.direct ? make_direct_sink(options_, shape) : make_zmq_sink(options_, shape);
  }

 private:
  const ZmqOptions options_;
};

}  // namespace

LinkPtr read_zmq_link(const LinkSection& section) {
  const Settings& settings = section.settings;
  ZmqOptions options(settings, section.key);
  if (options.endpoint.bind) {
    check_access(settings, options.server());
    require_curve_clients(settings, options.server());
  } else {
    refuse_access_keys(settings, section.key, section.key + ".bind: true");
  }
  const std::string direct = section.key + ".direct";
  if (options.curve && settings.has(direct) && settings.flag(direct))
    settings.fail(direct, "found true beside curve, which only libzmq speaks, expected false or no such key");
  return std::make_shared<ZmqLink>(std::move(options));
}

}  // namespace aortc
