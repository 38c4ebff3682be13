#include "daemon/service/loop_plan.hpp"

#include <spdlog/fmt/fmt.h>

#include <map>

#include "base/error.hpp"
#include "pipeline/control/adapted_law.hpp"

namespace aortc {
namespace {

constexpr size_t kMostLoops = 8;

void refuse_overlaps(std::span<const LoopPlan> plans) {
  std::map<std::string, std::string> owners;
  for (const LoopPlan& plan : plans) {
    const auto claim = [&](const std::string& key, const std::string& what) {
      if (const auto [owner, fresh] = owners.emplace(what, plan.settings.text("name")); !fresh) {
        plan.settings.fail(key, fmt::format("found {}, which loop '{}' has too, expected one of its own",
                                            what, owner->second));
      }
    };
    claim("name", "the name " + plan.settings.text("name"));
    for (const auto& [address, key, shareable] : plan.wiring.endpoints()) {
      if (!shareable) claim(key, "the endpoint " + address);
    }
    for (const int core : plan.engine.realtime.cores) claim("realtime.cores", fmt::format("core {}", core));
  }
}

bool is_on_gpu(const LoopPlan& plan, int device) {
  return plan.engine.kind != EngineChoice::Kind::cpu && plan.engine.place().device == device;
}

void plan_together(std::span<LoopPlan> plans) {
  refuse_overlaps(plans);
  std::map<int, uint32_t> taken_sms;  // by device
  for (LoopPlan& plan : plans) {
    const auto [device, sms] = std::pair(plan.engine.place().device, plan.engine.place().sms);
    plan.engine.share_process(taken_sms[device]);
    if (!is_on_gpu(plan, device)) continue;
    const auto loops = std::ranges::count_if(plans, std::bind(is_on_gpu, std::placeholders::_1, device));
    const uint32_t left = static_cast<uint32_t>(gpu_info(device).value().multiprocessors) - taken_sms[device];
    if (loops > 1 && (sms == 0 || sms > left)) {
      plan.settings.fail("gpu.sms", fmt::format("found {}, expected a partition for each of the {} loops on "
                                                "GPU {}, which has {} multiprocessors left",
                                                sms, loops, device, left));
    }
    taken_sms[device] += sms;
  }
}

void refuse_too_many(std::span<const LoadSettings> loads) {
  if (loads.size() > kMostLoops)
    throw InputError("", "CONFIG",
                     fmt::format("found {} configurations, expected at most {}", loads.size(), kMostLoops));
}

LoopPlan plan_with_changes(const LoadSettings& load, ChangeStore& changes, ranks::Group* ranks) {
  try {
    if (changes.resumes()) return {load, changes.starting_settings(), ranks};
  } catch (const InputError& error) {
    changes.refuse_to_resume(error.what());
  }
  LoopPlan plan(load, changes.starting_settings(), ranks);
  // The loop starts open, since closing may have been safe only with the changes that are set aside.
  if (changes.sets_aside()) plan.settings.set("start", std::string("open"));
  return plan;
}

}  // namespace

LoopPlan::LoopPlan(LoadSettings load_settings, Settings starting_settings, ranks::Group* ranks)
    : load(std::move(load_settings)),
      settings(std::move(starting_settings)),
      parameters(std::make_shared<const Parameters>(compile_loading_plugin(settings))),
      wiring(settings),
      engine(settings_of_rank_zero(settings, ranks), parameters.get()) {
  refuse_adapted_law(settings);
  if (ranks != nullptr) check_rank_cameras(settings, *parameters, ranks->size());
}

std::vector<LoopPlan> plan_loops(std::span<const LoadSettings> loads) {
  refuse_too_many(loads);
  std::vector<LoopPlan> plans;
  for (const LoadSettings& load : loads) plans.emplace_back(load, load());
  if (plans.size() > 1) plan_together(plans);
  return plans;
}

RunPlan plan_run(std::span<const LoadSettings> loads, ranks::Group* ranks) {
  if (ranks != nullptr && loads.size() > 1)
    throw InputError("", "CONFIG",
                     fmt::format("found {} configurations, expected one for several ranks", loads.size()));
  refuse_too_many(loads);
  RunPlan run;
  for (const LoadSettings& load : loads) {
    run.changes.push_back(std::make_unique<ChangeStore>(load()));
    run.loops.push_back(plan_with_changes(load, *run.changes.back(), ranks));
  }
  if (run.loops.size() > 1) plan_together(run.loops);
  return run;
}

}  // namespace aortc
