#include "transport/link.hpp"

#include "transport/direct/direct_transport.hpp"
#include "transport/socket/access.hpp"

namespace aortc {
namespace {

ZmqLink read_zmq_link(const Settings& settings, const std::string& section) {
  ZmqLink link(settings, section);
  if (!link.endpoint.bind) {
    refuse_access_keys(settings, section, section + ".bind: true");
    return link;
  }
  const ServerLink server{link.endpoint, link.curve};
  check_access(settings, server);
  require_curve_clients(settings, server);
  const std::string direct = section + ".direct";
  if (link.curve && settings.has(direct) && settings.flag(direct))
    settings.fail(direct, "found true beside curve, which only libzmq speaks, expected false or no such key");
  return link;
}

}  // namespace

Link read_link(const Settings& settings, const std::string& section) {
  if (!settings.has(section + ".shm")) {
    for (const char* own : {".create", ".wait_for_driver"})
      settings.refuse_if_given(section + own, section + ".shm");
    return read_zmq_link(settings, section);
  }
  if (settings.has(section + ".zmq"))
    settings.fail(section + ".shm", "found zmq too, expected one of the two");
  for (const char* own : {".bind", ".pattern", ".header", ".direct"})
    settings.refuse_if_given(section + own, section + ".zmq");
  refuse_access_keys(settings, section, section + ".zmq");
  return ShmLink(settings, section);
}

std::string address_of(const Link& link) {
  const auto* stream = std::get_if<ShmLink>(&link);
  return stream != nullptr ? stream->file.string() : std::get<ZmqLink>(link).endpoint.address;
}

const std::string& key_of(const Link& link) {
  const auto* stream = std::get_if<ShmLink>(&link);
  return stream != nullptr ? stream->key : std::get<ZmqLink>(link).endpoint.key;
}

std::unique_ptr<Source> make_source(zmq::context_t& context, const Link& link, bool spin,
                                    OpenWindow open_window) {
  if (const auto* stream = std::get_if<ShmLink>(&link))
    return make_shm_source(*stream, spin, std::move(open_window));
  const auto& socket = std::get<ZmqLink>(link);
  return socket.direct ? make_direct_source(socket) : make_zmq_source(context, socket);
}

std::unique_ptr<Sink> make_sink(const Link& link, const MessageHeader& shape) {
  if (const auto* stream = std::get_if<ShmLink>(&link)) return make_shm_sink(*stream, shape);
  const auto& socket = std::get<ZmqLink>(link);
  return socket.direct ? make_direct_sink(socket, shape) : make_zmq_sink(socket, shape);
}

}  // namespace aortc
