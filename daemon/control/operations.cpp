#include "daemon/control/operations.hpp"

#include <pthread.h>
#include <spdlog/fmt/fmt.h>

#include "base/error.hpp"
#include "config/keys.hpp"
#include "config/saved_from.hpp"
#include "config/yaml.hpp"
#include "daemon/host/systemd.hpp"
#include "pipeline/control/adapted_law.hpp"

namespace aortc {
namespace {

constexpr size_t kMostQueued = 64;

Outcome success_of(const Applied& applied) {
  return success({{"changed", applied.keys}}, applied.may_ramp());
}

// Every key that is `wanted` or lies below it.
std::vector<std::string> keys_at(const Settings& settings, const std::string& wanted) {
  std::vector<std::string> keys;
  for (const KeySpec& spec : schema()) {
    const auto top = spec.path.substr(0, spec.path.find('.'));
    for (const auto& name : is_list(top) ? settings.names(top) : std::vector<std::string>{""}) {
      for (std::string& key : settings.keys_of(spec, name)) {
        if (key == wanted || is_below(key, wanted)) keys.push_back(std::move(key));
      }
    }
  }
  return keys;
}

}  // namespace

Operations::Operations(Settings settings, LoadSettings load, LoopDriver& driver,
                       RecorderRequests& recorder_requests, ChangeStore* store)
    : driver_(driver),
      recorder_requests_(recorder_requests),
      settings_(std::move(settings), std::move(load), driver, store),
      worker_([this] { work(); }) {}

Operations::~Operations() {
  {
    const std::lock_guard lock(mutex_);
    stopping_ = true;
  }
  wake_.notify_one();
  worker_.join();
}

std::future<Outcome> Operations::start(Request request) {
  if (std::holds_alternative<DumpRequest>(request.operation)) {
    check_conditions(request);
    return recorder_requests_.dump();
  }
  auto* order = std::get_if<OrderRequest>(&request.operation);
  if (order != nullptr) order->stops_before = stops_;
  const bool closes = order != nullptr && order->closes();
  const bool slow = std::holds_alternative<SetRequest>(request.operation) ||
                    std::holds_alternative<ReloadRequest>(request.operation) ||
                    std::holds_alternative<SaveRequest>(request.operation) ||
                    std::holds_alternative<ChangesRequest>(request.operation) ||
                    std::holds_alternative<EditsRequest>(request.operation) ||
                    std::holds_alternative<FilesRequest>(request.operation);
  std::packaged_task<Outcome()> task([this, request = std::move(request)] { return attempt(request); });
  if (const std::lock_guard lock(mutex_); slow || (closes && (working_ || !queue_.empty()))) {
    if (queue_.size() < kMostQueued) {
      wake_.notify_one();
      return queue_.emplace_back(std::move(task)).get_future();
    }
    task = std::packaged_task<Outcome()>(
        [] { return failure(ControlError("busy", "too many changes are waiting")); });
  }
  task();
  return task.get_future();
}

Outcome Operations::attempt(const Request& request) {
  Outcome outcome;
  try {
    check_conditions(request);
    outcome = std::visit([&](const auto& operation) { return perform(operation); }, request.operation);
  } catch (const std::exception& error) {
    // Adapt's renewals meet a conflict after any other change, and are then simply sent again.
    const auto* set = std::get_if<SetRequest>(&request.operation);
    const bool is_overtaken =
        request.if_generation && request.if_generation != driver_.report().generation.get();
    if (set != nullptr && !(is_overtaken && set->values.contains(kProbeKey))) announce_refusal("set", error);
    if (std::holds_alternative<ReloadRequest>(request.operation)) announce_refusal("reload", error);
    outcome = failure(error);
  }
  // The generation is read here, before the next change can raise it.
  outcome.reply.json.emplace("generation", driver_.report().generation.get());
  return outcome;
}

void Operations::check_conditions(const Request& request) const {
  const auto check = [](const std::string& name, std::optional<uint64_t> wanted, uint64_t actual) {
    if (!wanted || *wanted == actual) return;
    throw ControlError("conflict", fmt::format("{}: found {}, but the daemon's is {}", name, *wanted, actual),
                       name);
  };
  check("if_run", request.if_run, driver_.report().run);
  check("if_generation", request.if_generation, driver_.report().generation.get());
}

Outcome Operations::perform(const StatusRequest& /*request*/) {
  return success(driver_.publisher().status_with_events());
}

Outcome Operations::perform(const GetRequest& request) {
  const auto [generation, settings] = settings_.current();
  const auto keys = keys_at(*settings, request.key);
  const bool no_channels =
      request.key.ends_with(".offsets") && is_section(request.key) && settings->has(parent_of(request.key));
  if (keys.empty() && !no_channels) settings->value(request.key);  // throws, with the nearest key
  Outcome outcome = success(nlohmann::json::object());
  outcome.reply.json["generation"] = generation;
  for (const std::string& key : keys) {
    const bool has_value = settings->given().contains(key) || !find_key(key)->fallback.empty();
    // A key such as the subapertures' can be both a table and a section. If the table is set, it alone is
    // returned.
    if (key == request.key && has_value) {
      outcome.reply.json["result"][key] = outcome.reply.refer_to(settings->value(key));
      break;
    }
    outcome.reply.json["result"][key] = has_value ? outcome.reply.refer_to(settings->value(key)) : nullptr;
  }
  return outcome;
}

Outcome Operations::perform(const SetRequest& request) { return success_of(settings_.set(request)); }

Outcome Operations::perform(const ReloadRequest& request) {
  struct Reloading {
    Reloading() { notify_systemd("RELOADING=1"); }
    ~Reloading() { notify_systemd("READY=1"); }  // even after a refusal
  } const reloading;
  return success_of(settings_.reload(request));
}

Outcome Operations::perform(const SaveRequest& request) {
  Settings settings = settings_.without_leases();
  note_saved_from(settings);
  if (!request.directory.empty()) {
    return success(
        {{"file", std::filesystem::absolute(save_settings(settings, request.directory)).string()}});
  }
  Outcome outcome = success(nlohmann::json::object());
  add_settings(settings, outcome);
  return outcome;
}

Outcome Operations::perform(const FilesRequest& /*request*/) {
  auto files = nlohmann::json::object();
  for (const auto& [key, name] : settings_.from_file().named_files()) files[key] = name;
  return success(std::move(files));
}

Outcome Operations::perform(const EditsRequest& /*request*/) {
  const FileEdits edits = settings_.file_edits();
  return success({{"pending", edits.pending}, {"overridden", edits.overridden}});
}

Outcome Operations::perform(const SkyRequest& request) {
  constexpr std::string_view kCauses[] = {"adapting", "fallen_back", "operator", "ncpa", "silent_actuator"};
  if (!request.cause.empty()) {
    const auto* cause = std::ranges::find(kCauses, request.cause);
    if (cause == std::end(kCauses))
      throw ControlError("bad_request", fmt::format("cause: expected {}", fmt::join(kCauses, ", ")), "cause");
    driver_.publisher().announce(request.is_warning ? Severity::warning : Severity::info, "adapt", *cause,
                                 printable(request.message));
  }
  if (!request.report.is_null()) driver_.publisher().report_sky(request.report);
  return success(nlohmann::json::object());
}

Outcome Operations::perform(const ChangesRequest& request) {
  const auto [generation, settings] = settings_.current();
  Outcome outcome = success(nlohmann::json::object());
  outcome.reply.json["generation"] = generation;
  for (const std::string& key : settings_.keys_changed_since(request.since)) {
    const auto found = settings->given().find(key);
    outcome.reply.json["result"][key] =
        found != settings->given().end() ? outcome.reply.refer_to(found->second.value) : nullptr;
  }
  return outcome;
}

void Operations::work() {
  pthread_setname_np(pthread_self(), "aortc-changes");
  while (true) {
    std::packaged_task<Outcome()> task;
    {
      const int64_t until_ns = settings_.next_expiry_ns().value_or(steady_ns() + 3600 * kSecondNs);
      std::unique_lock lock(mutex_);
      working_ = false;
      wake_.wait_for(lock, std::chrono::nanoseconds(until_ns - steady_ns()),
                     [&] { return stopping_ || !queue_.empty(); });
      if (stopping_) return;
      if (!queue_.empty()) {
        task = std::move(queue_.front());
        queue_.pop_front();
        working_ = true;
      }
    }
    if (task.valid()) task();
    try {
      settings_.expire_lease();
    } catch (const std::exception& error) {
      announce_refusal("lease_expired", error);
    }
  }
}

void Operations::announce_refusal(std::string_view cause, const std::exception& error) {
  driver_.publisher().announce(Severity::warning, "refused", cause,
                               fmt::format("{} refused: {}", cause, printable(error.what())));
}

}  // namespace aortc
