// `aortc ctl` sends one request to a running daemon and prints the reply.
#include <spdlog/fmt/fmt.h>

#include <algorithm>

#include "base/error.hpp"
#include "base/text.hpp"
#include "cli/client_flags.hpp"
#include "cli/output_rule.hpp"
#include "cli/signature.hpp"
#include "client/control_client.hpp"
#include "config/validate.hpp"
#include "formats/box_table.hpp"
#include "formats/fits.hpp"
#include "tools/commands/ctl_files.hpp"
#include "tools/commands/status_text.hpp"

namespace aortc {
namespace {

using Json = nlohmann::json;

struct CtlArguments {
  ClientArguments client;
  std::string op, out, from, lease_s, if_run, if_generation;
  std::vector<std::string> words;
  double timeout_s = 600;
  OutputRule rule;
  bool json = false, checks_health = false;
};

std::vector<Choice> ctl_ops() {
  return {
      {"status", "", "Print the loop's state, its counters and its latest events"},
      {"get", "KEY", "Print the value in use, or all the values in a section"},
      {"set", "KEY=VALUE...", "Change values, all on the same frame; null restores a default"},
      {"close", "[MIRROR...]", "Close the loop, so that the mirrors follow the control law"},
      {"open", "[MIRROR...]", "Stop correcting; the mirrors keep their shape"},
      {"pause", "[MIRROR...]", "Hold a closed loop still until resume"},
      {"resume", "[MIRROR...]", "Go on correcting after a pause"},
      {"flatten", "[MIRROR...]", "Open the loop, and ramp the correction to 0"},
      {"reload", "", "Have the daemon read its configuration file again"},
      {"save", "DIR", "Write the running configuration and its arrays into a folder, replacing no file"},
      {"dump", "", "Have the daemon write its flight recorder to disk"},
  };
}

void check_usage(const CtlArguments& arguments) {
  const std::string& op = arguments.op;
  const auto expect = [&](bool holds, std::string_view expected) {
    if (!holds) throw InputError("ctl", op, fmt::format("expected {}", expected));
  };
  const size_t words = arguments.words.size();
  if (op == "get") expect(words == 1, "one KEY");
  if (op == "save") expect(words == 1 && !arguments.words[0].empty(), "one DIR");
  if (op == "set") expect(words > 0, "KEY=VALUE...");
  if (op == "status" || op == "reload" || op == "dump") expect(words == 0, "no further argument");
  expect(op == "get" || arguments.out.empty(), "--out only with get");
  expect(op == "reload" || !arguments.out.empty() || !arguments.rule.force(),
         "--force only with reload, or with get --out");
  expect(op == "close" || op == "flatten" || arguments.from.empty(), "--from only with close or flatten");
  expect(op == "status" || !arguments.checks_health, "--check only with status");
  expect(op == "set" || arguments.lease_s.empty(), "--lease only with set");
  expect(arguments.timeout_s > 0 && arguments.timeout_s <= 1e6, "a --timeout above 0 and up to 1e6 s");
}

void add_values(const CtlArguments& arguments, Outgoing& request) {
  Json& args = request.json["args"];
  auto assignments = arguments.words;
  const Values arrays =
      read_assigned_files(assignments, {.client = arguments.client, .timeout_s = arguments.timeout_s});
  if (!arguments.lease_s.empty()) assignments.push_back("lease_s=" + arguments.lease_s);
  for (const std::string& assignment : assignments) {
    const std::string name = assignment.substr(0, assignment.find('='));
    if (args.contains(name)) throw InputError("set", name, "found it twice, expected it once");
    if (assignment == name + "=null" && name != "lease_s") {
      args[name] = nullptr;
    } else if (name == "lease_s") {
      args[name] =
          Json::parse(assignment.substr(std::min(name.size() + 1, assignment.size())), nullptr, false);
      if (!args[name].is_number()) throw InputError("set", name, "expected a number of seconds");
    } else {
      for (const auto& [key, value] : parse_assignment(assignment, "set", arrays)) {
        if (args.contains(key)) throw InputError("set", key, "found it twice, expected it once");
        args[key] = request.refer_to(value);
      }
    }
  }
}

// Parses --from. A file is read by this client, with this user's rights, and not by the daemon.
Value stated_shape(const CtlArguments& arguments) {
  const std::string& text = arguments.from;
  if (text == "park" || text == "last") return text;
  const auto number = parse_number(text);
  if (!number) return read_stated_shape(text, {.client = arguments.client, .timeout_s = arguments.timeout_s});
  if (std::isfinite(*number)) return *number;
  throw InputError("ctl", "--from",
                   "found " + excerpt(text) + ", expected a finite number, a file, park or last");
}

Outgoing request_for(const CtlArguments& arguments) {
  Outgoing request{.json = {{"op", arguments.op}, {"args", Json::object()}}};
  for (const auto& [name, text] :
       {std::pair{"if_run", arguments.if_run}, {"if_generation", arguments.if_generation}}) {
    if (text.empty()) continue;
    request.json[name] = Json::parse(text, nullptr, false);
    if (!request.json[name].is_number_unsigned())
      throw InputError("ctl", name, "found " + excerpt(text) + ", expected a whole number");
  }
  if (arguments.op == "set") {
    add_values(arguments, request);
  } else if (arguments.op == "get") {
    request.json["args"]["key"] = arguments.words[0];
  } else if (arguments.op == "reload") {
    request.json["args"]["force"] = arguments.rule.force();
  } else if (arguments.op != "save" && !arguments.words.empty()) {
    request.json["args"]["mirrors"] = arguments.words;
  }
  if (!arguments.from.empty()) request.json["args"]["from"] = request.refer_to(stated_shape(arguments));
  return request;
}

// The files are written here, by this user, since the daemon may be sandboxed or far away.
Json save(const Reply& reply, const std::string& directory) {
  return {{"file", save_settings(saved_settings(reply), directory).string()}};
}

Json as_lists(const Array& array) {
  const size_t width = array.shape.back();
  Json rows = Json::array();
  for (size_t first = 0; first < array.values.size(); first += width)
    rows.emplace_back(array.values.subspan(first, width));
  return array.shape.size() == 1 ? rows[0] : rows;
}

void write_array(const std::string& key, const Array& array, const CtlArguments& arguments) {
  if (find_key(key)->kind == Kind::box_table) {
    replace_text_file(arguments.out, signed_table(arguments.rule.command(), box_table_text(array)));
  } else {
    write_fits(arguments.out, array, signature_cards(arguments.rule.command()));
  }
}

// Puts something that can be printed in place of each reference to an array.
Json resolve_arrays(const Reply& reply, const CtlArguments& arguments) {
  constexpr size_t kMostShown = 32;
  Json result = reply.json.at("result");
  if (!arguments.out.empty() && (result.size() != 1 || reply.arrays.size() != 1)) {
    throw InputError("ctl", arguments.words[0], "holds no single array, expected one for --out");
  }
  for (const auto& [key, json] : result.items()) {
    if (!json.is_object()) continue;
    const auto array = std::get<Array>(value_from_json(key, json, reply.arrays));
    if (arguments.out.empty()) {
      json = arguments.json || array.values.size() <= kMostShown
                 ? as_lists(array)
                 : Json(describe(array) + "; use --out or --json");
      continue;
    }
    write_array(key, array, arguments);
    json = arguments.out;
  }
  return result;
}

std::string plain(const Json& value) {
  return printable(value.is_string() ? value.get<std::string>() : value.dump());
}

void print_result(const Json& reply, const std::string& op, const std::string& asked_key) {
  const Json& result = reply.at("result");
  if (op == "status") {
    fmt::print("{}\n{}\n", summary_text(result), counters_text(result));
    for (const std::string& line : rank_lines(result)) fmt::print("{}\n", line);
    for (const std::string& notice : notices_of(result)) fmt::print("{}\n", notice);
    for (const Json& event : result.at("events")) fmt::print("{}\n", event_text(event));
  } else if (op == "set" || op == "reload") {
    const auto keys = result.at("changed").get<std::vector<std::string>>();
    fmt::print(
        "generation {}: {}\n", plain(reply.at("generation")),
        keys.empty() ? "no value differs" : printable(fmt::format("changed {}", fmt::join(keys, ", "))));
  } else {
    for (const auto& [key, value] : result.items()) {
      fmt::print("{}{}\n",
                 result.size() == 1 && (op != "get" || key == asked_key) ? "" : printable(key) + ": ",
                 plain(value));
    }
  }
}

int ctl(const CtlArguments& arguments) {
  check_usage(arguments);
  arguments.rule.check({{.path = arguments.out}}, {.client = arguments.client});
  Reply reply = ask_daemon(arguments.client, request_for(arguments), arguments.timeout_s);
  const bool ok = reply.json.at("ok").get<bool>();
  if (ok && arguments.op == "save") reply.json["result"] = save(reply, arguments.words[0]);
  if (ok && arguments.op == "get") reply.json["result"] = resolve_arrays(reply, arguments);
  if (arguments.json) {
    fmt::print("{}\n", reply.json.dump(-1, ' ', false, Json::error_handler_t::replace));
  } else if (ok) {
    print_result(reply.json, arguments.op, arguments.words.empty() ? "" : arguments.words[0]);
  }
  throw_if_refused(reply);
  if (!arguments.checks_health) return 0;
  const auto troubles = troubles_of(reply.json.at("result"));
  if (!troubles.empty()) throw std::runtime_error(fmt::format("not healthy: {}", fmt::join(troubles, "; ")));
  return 0;
}

}  // namespace

void declare_ctl(Command& command) {
  auto arguments = std::make_shared<CtlArguments>();
  declare_client(command, arguments->client, "control");
  command.required("OP", arguments->op, "What to do");
  command.choices("OP", arguments->op, ctl_ops());
  command.option("ARGS", arguments->words,
                 "What the op takes. An op that takes mirrors acts on all of them if none is named");
  command.flag("--json", arguments->json, "Print the reply as JSON");
  command.flag("--check", arguments->checks_health, "status: exit 1 unless the loop is closed and healthy");
  command.option("--out", arguments->out, "get: write the array to this file");
  command.option("--lease SECONDS", arguments->lease_s,
                 "set: revert after this many seconds, unless set again");
  command.option("--from FILE", arguments->from,
                 "close, flatten: the shape that a mirror of unknown position has; in place of a file, a "
                 "number, park or last");
  arguments->rule.declare(command, "; reload: discard live changes");
  command.option("--if-run RUN", arguments->if_run, "Refuse unless the daemon's run is this");
  command.option("--if-generation N", arguments->if_generation,
                 "Refuse unless the daemon's generation is this");
  command.option("--timeout", arguments->timeout_s, "Seconds to wait for the reply");
  command.action([arguments] { return ctl(*arguments); });
}

}  // namespace aortc
