#include "daemon/control/live_settings.hpp"

#include <spdlog/fmt/fmt.h>

#include <algorithm>

#include "base/error.hpp"
#include "config/keys.hpp"
#include "pipeline/control/adapted_law.hpp"
#include "transport/wiring.hpp"

namespace aortc {
namespace {

// A list's own key is not in the schema. It changes when the list's names do, which takes a restart.
Change change_class(const std::string& key) {
  const KeySpec* spec = find_key(key);
  return spec != nullptr ? spec->change : Change::restart;
}

std::string change_text(const Settings& settings, const std::vector<std::string>& keys) {
  std::vector<std::string> items;
  for (const std::string& key : keys) {
    const auto found = settings.given().find(key);
    const auto* number =
        found != settings.given().end() ? std::get_if<double>(&found->second.value) : nullptr;
    items.push_back(number != nullptr ? fmt::format("{}={}", key, *number) : key);
  }
  return fmt::format("{}", fmt::join(items, ", "));
}

bool is_adapts_own(const std::string& key) {
  return key == kAdaptedSection || is_below(key, kAdaptedSection);
}

// Whether adapt's laws were fitted to this key's value, or hide it.
bool outranks_adapt(const std::string& key) {
  return !is_adapts_own(key) &&
         (key.starts_with("controller") || key.starts_with("reconstructor") || key == "rate_hz");
}

std::vector<std::string> keys_in(const SetRequest& request) {
  std::vector<std::string> keys;
  for (const auto& item : request.values.items()) keys.push_back(item.key());
  return keys;
}

[[noreturn]] void refuse_limits(const Parameters& parameters, const Exclusion& excluded) {
  const std::string key = "mirrors." + parameters.mirrors[excluded.mirror].name + ".limits";
  throw ControlError(
      "invalid",
      fmt::format(
          "{}: found limits that exclude the present command, {}; expected wider ones, or flatten first", key,
          excluded.breach.text()),
      key);
}

}  // namespace

bool Applied::may_ramp() const {
  return std::ranges::any_of(keys, [](const std::string& key) { return key.starts_with("mirrors."); });
}

LiveSettings::LiveSettings(Settings settings, LoadSettings load, LoopDriver& driver, ChangeStore* store)
    : load_(std::move(load)),
      driver_(driver),
      store_(store),
      from_file_(store != nullptr ? store->from_file() : FileSettings(settings)),
      settled_{driver.report().generation.get(), std::make_shared<const Settings>(std::move(settings))} {}

NumberedSettings LiveSettings::current() const {
  const std::lock_guard lock(mutex_);
  return offered_ && driver_.report().generation.get() == offered_->generation ? *offered_ : settled_;
}

std::vector<std::string> LiveSettings::keys_changed_since(uint64_t generation) const {
  std::vector<std::string> keys;
  for (const auto& [key, changed_in] : changed_in_) {
    if (changed_in > generation) keys.push_back(key);
  }
  return keys;
}

Applied LiveSettings::set(const SetRequest& request) {
  const auto keys = keys_in(request);
  Settings next = with_values(*running(), request);
  // The operator's word wins, even where it repeats the value that adapt has been hiding.
  const bool overrules = std::ranges::any_of(keys, outranks_adapt);
  if (overrules) next.erase(kAdaptedSection);
  Applied applied =
      request.lease_s ? set_with_lease(std::move(next), keys, *request.lease_s) : set_and_keep(next, keys);
  for (const std::string& key : keys) {
    if (outranks_adapt(key) && find_key(key) != nullptr) changed_in_[key] = current().generation;
  }
  if (overrules) leases_.end(kAdaptedSection);
  return applied;
}

Applied LiveSettings::set_with_lease(Settings next, const std::vector<std::string>& keys, double lease_s) {
  const auto before = running();
  for (const std::string& key : keys) {
    if (change_class(key) != Change::any_time) {
      throw InputError("request", key,
                       "found a lease, expected one only on values that can change at any time");
    }
  }
  // Adapt renews all night, and a recording would keep a file for each generation.
  const bool only_renews = std::ranges::all_of(keys, is_adapts_own) && changed_keys(*before, next).empty();
  Applied applied = only_renews ? Applied() : apply(std::move(next), "set");

  // All get one expiry, so that they revert on one frame.
  const int64_t expiry_ns = steady_ns() + seconds_to_ns(lease_s);
  for (const std::string& key : keys) {
    leases_.grant(key, *before, expiry_ns);
    if (lease_s == 0) leases_.release(key);
  }
  return applied;
}

Applied LiveSettings::set_and_keep(const Settings& next, const std::vector<std::string>& keys) {
  // A plain set ends the leases on and below its key, whose expiry would otherwise undo it.
  LeaseTable leases = leases_;
  for (const std::string& key : keys) leases.end(key);
  refuse_adapted_law(leases.reverted(next));
  Applied applied;
  try {
    applied = apply(next, "set", [&] {
      if (store_ != nullptr) store_->draft(leases.reverted(next));
    });
  } catch (...) {
    if (store_ != nullptr) store_->discard_draft();
    throw;
  }
  leases_ = std::move(leases);
  if (store_ != nullptr) store_->commit();
  return applied;
}

FileEdits LiveSettings::file_edits() const {
  const Settings fresh = load_();
  FileEdits edits{.pending = from_file_.keys_changed_in(fresh)};
  const auto differing = changed_keys(without_leases(), fresh);
  std::erase_if(edits.pending,
                [&](const std::string& key) { return std::ranges::count(differing, key) == 0; });
  for (const auto& [key, setting] : fresh.given()) {
    if (setting.origin == "--set") edits.overridden.push_back(key);
  }
  try {
    const Settings plain = load_settings(fresh.file(), {}, Files::pending);
    for (const auto& [key, setting] : plain.given()) {
      if (!fresh.given().contains(key)) edits.overridden.push_back(key);
    }
  } catch (const InputError&) {
    return edits;  // The file may be valid only with its overrides.
  }
  return edits;
}

Applied LiveSettings::reload(const ReloadRequest& request) {
  const Settings fresh = load_();
  refuse_adapted_law(fresh);
  if (request.only_if_same) {
    if (const auto keys = changed_keys(without_leases(), fresh); !keys.empty())
      throw ControlError("conflict", fmt::format("a reload would change {}", fmt::join(keys, ", ")), keys[0]);
  }
  auto live = from_file_.keys_changed_in(*running());
  std::erase_if(live, is_adapts_own);
  auto discarded = changed_keys(*running(), fresh);
  std::erase_if(discarded, [&](const std::string& key) { return std::ranges::count(live, key) == 0; });
  if (!discarded.empty() && !request.force) {
    throw ControlError(
        "live_changes",
        fmt::format("a reload would discard live changes to {}; put them in the file, or reload with --force",
                    fmt::join(discarded, ", ")),
        discarded.front());
  }
  Applied applied = apply(fresh, "reload");
  leases_ = {};
  from_file_ = FileSettings(fresh);
  files_in_use_ = FilesInUse(from_file_.named_files());
  if (store_ != nullptr) store_->start_over(from_file_, checksum_of_settings(fresh));
  return applied;
}

void LiveSettings::expire_lease() {
  Settings next = *running();
  const auto expired = leases_.revert_oldest(next, steady_ns());
  if (expired.empty()) return;
  if (std::ranges::any_of(expired, outranks_adapt)) next.erase(kAdaptedSection);
  apply(std::move(next), leases_.is_released(expired.front()) ? "lease_released" : "lease_expired");
  for (const std::string& key : expired) leases_.end(key);
  if (!running()->has(kAdaptedSection)) leases_.end(kAdaptedSection);
}

Applied LiveSettings::apply(Settings next, std::string_view cause,
                            const std::function<void()>& before_offer) {
  Applied applied{changed_keys(*running(), next)};
  for (const std::string& key : applied.keys) {
    if (change_class(key) == Change::restart) {
      throw ControlError("needs_restart", key + ": found a new value, which takes a restart", key);
    }
  }
  auto parameters = std::make_shared<Parameters>(compile(next, &driver_.parameters()));
  parameters->reverts = cause == "lease_expired" || cause == "lease_released";
  if (const auto key = driver_.parameters().rewired_by(*parameters)) {
    throw ControlError("needs_restart",
                       *key + ": found a new layout of what its sink is sent, which takes a restart", *key);
  }
  // If a key was dropped, building the Wiring checks that the daemon can do without it.
  if (!std::ranges::all_of(applied.keys, [&](const std::string& key) { return next.has(key); })) Wiring{next};
  // Adapt's changes would fill the log, so only the expiry of its lease is told.
  auto told = applied.keys;
  if (cause != "lease_expired") std::erase_if(told, is_adapts_own);
  const std::string text = change_text(next, told);
  const bool is_adapted = next.has(kAdaptedSection);
  if (before_offer) before_offer();
  const Refusal refusal = offer(std::move(next), parameters);
  if (refusal == Refusal::limits_exclude_command) refuse_limits(*parameters, driver_.excluded());
  require(refusal);
  for (const std::string& key : applied.keys) changed_in_[key] = current().generation;
  driver_.publisher().set_adapted(is_adapted);

  if (!told.empty() || cause == "reload") {
    driver_.publisher().announce(Severity::info, "parameters", cause,
                                 fmt::format("{}: {}", cause, text.empty() ? "no change" : text));
  }
  return applied;
}

Refusal LiveSettings::offer(Settings next, std::shared_ptr<const Parameters> parameters) {
  const auto settings = std::make_shared<const Settings>(std::move(next));
  {
    const std::lock_guard lock(mutex_);
    offered_ = {settled_.generation + 1, settings};
  }
  try {
    // No camera may keep a lease from ending. It follows afterwards.
    for (SourceControl* control : driver_.source_controls()) {
      if (!parameters->reverts) control->try_settings(*settings);
    }
    const Refusal refusal = driver_.change(*settings, std::move(parameters));
    settle();
    return refusal;
  } catch (...) {
    settle();
    throw;
  }
}

// Keeps whichever of the settled and the offered settings the loop runs on, and frees the other.
void LiveSettings::settle() {
  NumberedSettings kept = current();
  for (SourceControl* control : driver_.source_controls()) control->follow_settings(*kept.settings);
  const std::lock_guard lock(mutex_);
  std::swap(settled_, kept);  // the old matrix is freed outside the lock
  offered_.reset();
}

}  // namespace aortc
