#include "bench/tune/account.hpp"

#include <spdlog/fmt/fmt.h>

#include <nlohmann/json.hpp>

#include "base/error.hpp"

namespace aortc::tune {
namespace {

using Json = nlohmann::json;

const char* verdict_of(const Outcome& outcome) {
  constexpr const char* kVerdicts[] = {"right", "wrong", "failed"};
  return kVerdicts[static_cast<size_t>(outcome.verdict)];
}

std::string knobs_text(const Knobs& knobs) {
  std::string text = std::get<std::string>(knobs.at("engine"));
  const Json values = knobs_json(knobs);
  for (const auto& [key, value] : values.items()) {
    if (key != "engine")
      text += fmt::format(" {}={}", key, value.is_string() ? value.get<std::string>() : value.dump());
  }
  return text;
}

Json attempt_json(const Attempt& attempt) {
  const Outcome& outcome = attempt.outcome;
  Json json{{"settings", knobs_json(attempt.knobs)},
            {"verdict", verdict_of(outcome)},
            {outcome.right() ? "description" : "problem", outcome.text}};
  if (outcome.right())
    json.update({{"p50_us", outcome.p50_us}, {"p99_us", outcome.p99_us}, {"frames", outcome.frames}});
  return json;
}

}  // namespace

void print_heading(const TuningTarget& target) {
  fmt::print("shape  {}\nCPU    {}\nGPU    {}\n\n{:>9} {:>9} {:>7}  settings\n", target.shape, target.cpu,
             target.gpu, "p50 us", "p99 us", "frames");
  std::fflush(stdout);
}

void print_run(const Knobs& knobs, const Outcome& outcome) {
  if (outcome.right()) {
    fmt::print("{:9.1f} {:9.1f} {:7}  {}\n", outcome.p50_us, outcome.p99_us, outcome.frames,
               knobs_text(knobs));
  } else {
    fmt::print("{:>27}  {}: {}\n", verdict_of(outcome), knobs_text(knobs), printable(outcome.text));
  }
  std::fflush(stdout);
}

void print_conclusion(const Result& result, const std::string& file) {
  fmt::print("\n");
  if (result.untried > 0)
    fmt::print("{} candidate(s) were not tried; give more --seconds.\n", result.untried);
  if (result.chosen == result.attempts.at(0).knobs) {
    fmt::print("Kept the default, {}, with a p99 of {:.1f} us: {}.\n", knobs_text(result.chosen),
               result.p99_us, printable(result.reason));
  } else {
    fmt::print("Chose {}: a p99 of {:.1f} us against {:.1f}, as medians of {} alternating runs.\n",
               knobs_text(result.chosen), result.p99_us, result.default_p99_us, kRounds);
  }
  fmt::print("Wrote {}; name it in the configuration as 'tuning'.\n", printable(file));
}

void print_json(const Result& result, const Tuning& tuning, const std::string& file, double elapsed_s) {
  Json json = tuning.json();
  json.update({{"file", file},
               {"elapsed_s", elapsed_s},
               {"kept_default", result.chosen == result.attempts.at(0).knobs},
               {"reason", result.reason},
               {"default_p99_us", result.default_p99_us},
               {"p99_us", result.p99_us},
               {"untried", result.untried},
               {"confirmation", nullptr}});
  for (const Attempt& attempt : result.attempts) json["candidates"].push_back(attempt_json(attempt));
  if (const auto& duel = result.duel) {
    json["confirmation"] = {{"settings", knobs_json(duel->challenger)},
                            {"default_p99_us", duel->default_us},
                            {"p99_us", duel->challenger_us}};
  }
  fmt::print("{}\n", json.dump(2, ' ', false, Json::error_handler_t::replace));
}

}  // namespace aortc::tune
