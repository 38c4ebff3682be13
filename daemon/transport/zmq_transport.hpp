#pragma once

#include <memory>

#include "daemon/transport/endpoint.hpp"
#include "daemon/transport/transport.hpp"

namespace aortc {

// The `source` of a sensor or the `sink` of a mirror.
struct ZmqLink {
  ZmqLink(const Settings& settings, const std::string& section)
      : endpoint(settings, section, settings.flag(section + ".bind")),
        pattern(settings.text(section + ".pattern")),
        header(settings.flag(section + ".header")),
        direct(settings.flag(section + ".direct")) {}

  Endpoint endpoint;
  std::string pattern;
  bool header;
  bool direct;
};

std::unique_ptr<Source> make_zmq_source(zmq::context_t& context, const ZmqLink& link);
std::unique_ptr<Sink> make_zmq_sink(zmq::context_t& context, const ZmqLink& link);

}  // namespace aortc
