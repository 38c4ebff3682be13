// The requests of the control protocol as structs, and their parsing from JSON.
#pragma once

#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "client/protocol.hpp"
#include "daemon/loop/inbox.hpp"
#include "telemetry/recording/manifest.hpp"

namespace aortc {

struct StatusRequest {};
struct GetRequest {
  std::string key;
};
struct OrderRequest {
  Order order;
  std::vector<std::string> mirrors;
  std::optional<Value> from;  // "park", "last", a number or an array
  uint64_t stops_before = 0;  // the count of orders to stop when this one arrived

  bool closes() const { return order == Order::close || order == Order::resume; }
};
struct SetRequest {
  nlohmann::json values;  // by key; null drops one
  std::vector<WireArray> arrays;
  std::optional<double> lease_s;
};
struct ReloadRequest {
  bool force = false;
  bool only_if_same = false;  // refuses to change any value
};
struct SaveRequest {
  std::string directory;  // empty: the reply holds the configuration
};

struct DumpRequest {};
// Asks which files the configuration names, for a command that is about to replace one.
struct FilesRequest {};
// Asks what a reload would take from the file, for a command that is about to edit it.
struct EditsRequest {};
// These two requests are private to the daemon and `aortc record`.
struct TapeRequest {
  uint64_t reader = 0;           // an id that the reader chooses
  std::optional<uint64_t> from;  // a position on the tape; without it, the present end
  Streams streams;
};
struct GenerationRequest {
  std::optional<uint64_t> number;  // without it, the present generation
  bool has_previous = false;
};
// These two requests are private to the daemon and `aortc adapt`.
struct SkyRequest {
  nlohmann::json report;       // for the topic `sky`; null for none
  std::string cause, message;  // of an event; empty for none
  bool is_warning = false;
};
struct ChangesRequest {
  uint64_t since = 0;  // a generation
};

struct Request {
  std::variant<StatusRequest, GetRequest, OrderRequest, SetRequest, ReloadRequest, SaveRequest, DumpRequest,
               FilesRequest, EditsRequest, TapeRequest, GenerationRequest, SkyRequest, ChangesRequest>
      operation;
  std::optional<uint64_t> if_run, if_generation;
};

// Parses the JSON part of a request, and checks its size and that its id can be echoed. Throws ControlError.
nlohmann::json parse_request_json(const zmq::message_t& part);
// Refuses any field or argument that it does not know, since a misspelt condition must not be ignored.
Request parse_request(const nlohmann::json& json, std::span<const Part> array_parts);

// The settings with the request's values in them. Throws InputError.
Settings with_values(Settings settings, const SetRequest& request);

// Throws the ControlError that matches the loop's refusal, unless that is Refusal::none.
void require(Refusal refusal);

}  // namespace aortc
