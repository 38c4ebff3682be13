#include "daemon/control/request.hpp"

#include <spdlog/fmt/fmt.h>

#include "base/error.hpp"

namespace aortc {
namespace {

using Json = nlohmann::json;

constexpr std::pair<std::string_view, Order> kOrders[] = {{"close", Order::close},
                                                          {"open", Order::open},
                                                          {"pause", Order::pause},
                                                          {"resume", Order::resume},
                                                          {"flatten", Order::flatten}};

[[noreturn]] void refuse_field(const std::string& name, const Json& found, std::string_view expected) {
  throw ControlError("bad_request",
                     fmt::format("{}: found {}, expected {}", name, excerpt(found.dump()), expected), name);
}

[[noreturn]] void refuse_further_parts() {
  throw ControlError("bad_request", "found further parts, which only set takes, and an order with from");
}

// An object whose fields are taken one by one, so that any left over are unknown.
class Fields {
 public:
  Fields(Json object, const std::string& name)
      : rest_(object.is_null() ? Json::object() : std::move(object)) {
    if (!rest_.is_object()) refuse_field(name, rest_, "an object");
  }

  Json take(const std::string& name) {
    Json value = std::move(rest_[name]);
    rest_.erase(name);
    return value;
  }

  template <class T>
  std::optional<T> take(const std::string& name, bool (Json::*test)() const noexcept,
                        std::string_view expected) {
    const Json value = take(name);
    if (value.is_null()) return std::nullopt;
    if (!(value.*test)()) refuse_field(name, value, expected);
    return value.get<T>();
  }

  std::string take_text(const std::string& name) {
    auto text = take<std::string>(name, &Json::is_string, "text");
    if (!text || text->empty()) throw ControlError("bad_request", name + ": missing, expected text", name);
    return *text;
  }

  std::optional<uint64_t> take_count(const std::string& name) {
    return take<uint64_t>(name, &Json::is_number_unsigned, "a whole number");
  }

  bool take_flag(const std::string& name) {
    return take<bool>(name, &Json::is_boolean, "true or false").value_or(false);
  }

  std::vector<std::string> take_names(const std::string& name) {
    std::vector<std::string> names;
    for (const Json& item : take<Json>(name, &Json::is_array, "a list of names").value_or(Json::array())) {
      if (!item.is_string()) refuse_field(name, item, "a name");
      names.push_back(item.get<std::string>());
    }
    return names;
  }

  Json take_rest() { return std::exchange(rest_, Json::object()); }

  void finish() const {
    if (rest_.empty()) return;
    const std::string& name = rest_.begin().key();
    throw ControlError("bad_request",
                       fmt::format("found {}, which this request does not take", excerpt(name)), name);
  }

 private:
  Json rest_;
};

SetRequest parse_set(Fields& args, std::span<const Part> array_parts) {
  constexpr double kLongestLeaseS = 86400;
  SetRequest request{.arrays = parse_arrays(array_parts),
                     .lease_s = args.take<double>("lease_s", &Json::is_number, "a number of seconds")};
  if (request.lease_s && (*request.lease_s < 0 || *request.lease_s > kLongestLeaseS)) {
    refuse_field("lease_s", *request.lease_s, "a number from 0 to 86400");
  }
  request.values = args.take_rest();
  if (request.values.empty())
    throw ControlError("bad_request", "args: found no key, expected values by key", "args");
  return request;
}

OrderRequest parse_order(Order order, Fields& args, std::span<const Part> array_parts) {
  OrderRequest request{order, args.take_names("mirrors")};
  const Json from = order == Order::close || order == Order::flatten ? args.take("from") : Json();
  if (from.is_null()) {
    if (!array_parts.empty()) refuse_further_parts();
  } else if (from == "park" || from == "last") {
    request.from = from.get<std::string>();
  } else if (from.is_string() || from.is_boolean()) {
    refuse_field("from", from, "park, last, a number or an array");
  } else {
    request.from = shape_from_json("from", from, parse_arrays(array_parts));
  }
  return request;
}

decltype(Request::operation) parse_operation(const std::string& op, Fields& args,
                                             std::span<const Part> array_parts) {
  if (op == "set") return parse_set(args, array_parts);
  for (const auto& [name, order] : kOrders) {
    if (op == name) return parse_order(order, args, array_parts);
  }
  if (!array_parts.empty()) refuse_further_parts();
  if (op == "status") return StatusRequest{};
  if (op == "get") return GetRequest{args.take_text("key")};
  if (op == "reload") return ReloadRequest{args.take_flag("force")};
  if (op == "save")
    return SaveRequest{args.take<std::string>("dir", &Json::is_string, "a path").value_or("")};
  if (op == "dump") return DumpRequest{};
  if (op == "_tape") {
    return TapeRequest{args.take_count("reader").value_or(0), args.take_count("from"),
                       Streams::named(args.take_names("streams"))};
  }
  if (op == "_sky") {
    return SkyRequest{args.take<Json>("report", &Json::is_object, "an object").value_or(Json()),
                      args.take<std::string>("cause", &Json::is_string, "text").value_or(""),
                      args.take<std::string>("message", &Json::is_string, "text").value_or(""),
                      args.take_flag("warning")};
  }
  if (op == "_changes") return ChangesRequest{args.take_count("since").value_or(0)};
  if (op == "_files") return FilesRequest{};
  if (op == "_edits") return EditsRequest{};
  if (op == "_reload_if_same") return ReloadRequest{.only_if_same = true};
  if (op == "_generation")
    return GenerationRequest{args.take_count("number"), args.take_flag("has_previous")};
  throw ControlError(
      "unknown_op",
      fmt::format("op: found {}, expected status, get, set, close, open, pause, resume, flatten, "
                  "reload, save or dump",
                  excerpt(op)),
      "op");
}

}  // namespace

Json parse_request_json(const zmq::message_t& part) {
  constexpr size_t kLongestId = 256;
  if (part.size() > kMaxRequestJsonBytes) {
    throw ControlError(
        "bad_request",
        fmt::format("found {} bytes of JSON, expected at most 1 MB; send arrays as further parts",
                    part.size()));
  }
  Json json = parse_json(part);
  if (!json.is_object()) refuse_field("request", json, "an object with id, op and args");
  if (const Json& id = json["id"]; id.is_structured() || id.dump().size() > kLongestId) {
    refuse_field("id", id, "a number or a short text");
  }
  return json;
}

Request parse_request(const Json& json, std::span<const Part> array_parts) {
  Fields fields(json, "request");
  fields.take("id");
  const std::string op = fields.take_text("op");
  Fields args(fields.take("args"), "args");
  Request request{parse_operation(op, args, array_parts), fields.take_count("if_run"),
                  fields.take_count("if_generation")};
  fields.finish();
  args.finish();
  return request;
}

Settings with_values(Settings settings, const SetRequest& request) {
  for (const auto& [key, json] : request.values.items()) {
    if (json.is_null()) {
      settings.erase(key, "request");
    } else {
      settings.set(key, value_from_json(key, json, request.arrays), "request");
    }
  }
  return settings;
}

void require(Refusal refusal) {
  switch (refusal) {
    case Refusal::none:
      return;
    case Refusal::no_matrix:
      throw ControlError("no_matrix", "the loop cannot close without a matrix", "reconstructor.matrix");
    case Refusal::no_mirror:
      throw ControlError("no_mirror", "the loop cannot close until every mirror and offload is attached");
    case Refusal::reshaping:
      throw ControlError("busy", "the loop cannot close while its shape is being changed");
    case Refusal::faulted:
      throw ControlError("wrong_state", "the loop is in fault, which only close or flatten ends");
    case Refusal::not_closed:
      throw ControlError("wrong_state", "the loop is open, so there is nothing to pause or resume");
    case Refusal::not_open:
      throw ControlError("wrong_state",
                         "a shape (frame, geometry, the number of modes or states, whether there is a "
                         "matrix) changes only while the loop is open");
    case Refusal::shares_gpu:
      throw ControlError("needs_restart",
                         "found a new shape, which takes a restart for a GPU loop that shares its process");
    case Refusal::limits_exclude_command:
      throw ControlError("invalid", "found limits that exclude the present command", "limits");
    case Refusal::stopping:
      throw ControlError("stopping", "the daemon is stopping");
    case Refusal::position_unknown:
      throw ControlError("position_unknown",
                         "a mirror's position is unknown: connect a driver that reports it, or say where it "
                         "is with --from SHAPE (a file, a number, park or last)");
    case Refusal::position_known:
      throw ControlError("wrong_state",
                         "found from, expected it only for a mirror or a named offload whose "
                         "position is unknown",
                         "from");
    case Refusal::no_last_command:
      throw ControlError("invalid",
                         "found last, but the record of the last command is gone; expected a file, "
                         "a number or park",
                         "from");
    case Refusal::stalled:
      throw ControlError("failed", "the loop thread does not respond");
  }
}

}  // namespace aortc
