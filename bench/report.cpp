#include "bench/report.hpp"

#include <spdlog/fmt/fmt.h>

#include <algorithm>
#include <limits>
#include <nlohmann/json.hpp>

#include "bench/hard_inputs.hpp"
#include "bench/law.hpp"

namespace aortc::bench {
namespace {

using Json = nlohmann::ordered_json;
using Kind = EngineChoice::Kind;

// An infinite time, or one of no frames, is written as null.
Json json_of(const Machine& machine, const Row& row) {
  const Trial& trial = *row.trial;
  const Figures& figures = row.figures;
  Json json{
      {"shape", trial.shape->name},
      {"slopes", trial.shape->slopes()},
      {"actuators", trial.shape->actuators},
      {"engine", trial.engine.name()},
      {"launch", trial.engine.kind == Kind::graph ? Json(name_of(trial.engine.graph.launch)) : Json()},
      {"residency",
       trial.engine.kind == Kind::resident && !trial.floor ? Json(trial.engine.resident.residency) : Json()},
      {"law", trial.floor ? Json() : Json(trial.law->name)},
      {"precision", trial.floor ? Json() : Json(trial.settings.text("reconstructor.precision"))},
      {"transport", trial.transport->name},
      {"slices", trial.slices},
      {"floor", trial.floor},
      {"swap", trial.swap},
      {"input", trial.inputs ? Json(row.input) : Json()},
      {"method", trial.inputs && !trial.inputs->method.empty() ? Json(trial.inputs->method) : Json()},
      {"mixed_boxes", trial.inputs && trial.inputs->mixed_boxes},
      {"against", trial.against != nullptr ? Json(trial.against->name) : Json()},
      {"aggressor_rounds", trial.against != nullptr ? Json(figures.aggressor_rounds) : Json()},
      {"sms", trial.engine.kind != Kind::cpu ? Json(trial.engine.place().sms) : Json()},
      {"rate_hz", trial.settings.number("rate_hz")},
      {"spin", trial.engine.realtime.spin},
      {"pinned_cores", trial.engine.realtime.cores},
      {"cpu_threads", trial.engine.kind == Kind::cpu ? Json(trial.engine.cpu_threads) : Json()},
      {"warm_up_frames", kWarmUpFrames},
      {"frames", figures.scheduled.count},
      {"processed", figures.latency.count},
      {"skipped", figures.skipped},
      {"misses", figures.misses}};
  for (const auto& [prefix, spread] : {std::pair{"", figures.latency},
                                       {"scheduled_", figures.scheduled},
                                       {"end_to_end_", figures.end_to_end},
                                       {"camera_", figures.camera}}) {
    json[fmt::format("{}p50_us", prefix)] = spread.p50_us;
    json[fmt::format("{}p99_us", prefix)] = spread.p99_us;
    json[fmt::format("{}p999_us", prefix)] = spread.p999_us;
    json[fmt::format("{}max_us", prefix)] = spread.max_us;
  }
  json["first_us"] = figures.first_us;
  json["verified"] = figures.verified;
  json["wrong"] = figures.wrong;
  json["error"] = std::min(figures.error, std::numeric_limits<double>::max());
  json["swaps"] = figures.swap_frame.count;
  json["swap_frame_p50_us"] = figures.swap_frame.p50_us;
  json["swap_frame_max_us"] = figures.swap_frame.max_us;
  json["swap_effect_p50_ms"] = figures.swap_effect.p50_us / 1e3;
  json["swap_effect_max_ms"] = figures.swap_effect.max_us / 1e3;
  json["recorded"] = figures.recorded ? Json(figures.recorded->frames) : Json();
  json["recording_gaps"] = figures.recorded ? Json(figures.recorded->gaps) : Json();
  json["ranks"] = trial.ranks != nullptr ? trial.ranks->size() : 1;
  if (const auto& ranks = figures.ranks) {
    json.update({{"parts_p50_us", ranks->parts_p50_us},
                 {"exchange_p50_us", ranks->exchange_p50_us},
                 {"exchange_p99_us", ranks->exchange_p99_us},
                 {"bare_mpi_p50_us", ranks->bare.exchange.p50_us},
                 {"bare_round_trip_p50_us", ranks->bare.round_trip.p50_us}});
  }
  json["machine"] = {
      {"cpu", machine.cpu}, {"cores", machine.cores}, {"gpu", machine.gpu ? Json(*machine.gpu) : Json()}};
  return json;
}

std::string work_of(const Trial& trial) {
  const EngineChoice& engine = trial.engine;
  if (trial.floor) return engine.resident.floor ? "GPU floor" : "floor";
  std::string text = engine.name();
  if (engine.kind == Kind::cpu) text += fmt::format(" x{}", engine.cpu_threads);
  if (engine.kind == Kind::graph) text += fmt::format(" {}", name_of(engine.graph.launch));
  if (engine.kind == Kind::resident && !engine.resident.residency) text += " off";
  if (trial.float16()) text += " f16";
  if (!trial.law->label.empty()) text += fmt::format(" {}", trial.law->label);
  return text;
}

// What sets a row apart from its neighbours, after its figures.
std::string remark_on(const Row& row) {
  const Trial& trial = *row.trial;
  if (trial.against != nullptr)
    return fmt::format("  against {} ({} rounds)", trial.against->name, row.figures.aggressor_rounds);
  if (!trial.inputs) return "";
  return fmt::format("  {}{}{}", trial.inputs->method,
                     trial.inputs->method.empty() ? ""
                     : trial.inputs->mixed_boxes  ? " mixed, "
                                                  : ", ",
                     row.input);
}

std::string label_of(const Trial& trial) {
  const std::string route =
      fmt::format("{}{}{}", trial.transport->name, trial.slices > 1 ? fmt::format("/{}", trial.slices) : "",
                  trial.swap                ? "+swap"
                  : trial.record_in.empty() ? ""
                                            : "+record");
  return fmt::format("{:<9}{:<23}{:<16}{:>7g}", trial.shape->name, work_of(trial), route,
                     trial.settings.number("rate_hz"));
}

void print_heading(std::string_view title, std::string_view columns) {
  fmt::print("\n{}\n{:<9}{:<23}{:<16}{:>7}{}\n", title, "shape", "engine", "transport", "Hz", columns);
}

std::string spread_columns() {
  return fmt::format("{:>9}{:>10}{:>10}{:>10}{:>10}", "frames", "p50", "p99", "p99.9", "max");
}

std::string cells_of(const Spread& spread) {
  return fmt::format("{:>9}{:>10.1f}{:>10.1f}{:>10.1f}{:>10.1f}", spread.count, spread.p50_us, spread.p99_us,
                     spread.p999_us, spread.max_us);
}

bool has_peers(const Row& row) { return row.trial->transport->has_peers(); }

void print_end_to_end(std::span<const Row> rows) {
  print_heading(
      "End to end in us, from the camera's sending the last slice to the mirror's having the command",
      spread_columns() + fmt::format("{:>12}", "camera p50"));
  for (const Row& row : rows) {
    if (has_peers(row))
      fmt::print("{}{}{:>12.1f}{}\n", label_of(*row.trial), cells_of(row.figures.end_to_end),
                 row.figures.camera.p50_us, remark_on(row));
  }
}

void print_swaps(std::span<const Row> rows) {
  print_heading("Swaps: the latency of a new matrix's first frame in us, and the time to its effect in ms",
                fmt::format("{:>9}{:>12}{:>12}{:>12}{:>12}", "swaps", "frame p50", "frame max", "effect p50",
                            "effect max"));
  for (const auto& [trial, figures, input] : rows) {
    if (!trial->swap) continue;
    fmt::print("{}{:>9}{:>12.1f}{:>12.1f}{:>12.1f}{:>12.1f}\n", label_of(*trial), figures.swap_frame.count,
               figures.swap_frame.p50_us, figures.swap_frame.max_us, figures.swap_effect.p50_us / 1e3,
               figures.swap_effect.max_us / 1e3);
  }
}

void print_input_spreads(std::span<const Row> rows) {
  print_heading("The p50 of the fastest and of the slowest input, in us",
                fmt::format("{:>9}{:>10}{:>10}", "fastest", "slowest", "apart"));
  for (; !rows.empty(); rows = rows.subspan(kInputKinds)) {
    const auto [fastest, slowest] = std::ranges::minmax(
        rows.first(kInputKinds), {}, [](const Row& row) { return row.figures.latency.p50_us; });
    const double least_us = fastest.figures.latency.p50_us, most_us = slowest.figures.latency.p50_us;
    fmt::print("{}{:>9.1f}{:>10.1f}{:>9.1f}%{}\n", label_of(*slowest.trial), least_us, most_us,
               100 * (most_us / least_us - 1), remark_on(slowest));
  }
}

void print_recordings(std::span<const Row> rows) {
  print_heading("Recordings: their frames, with those of the warm-up",
                fmt::format("{:>9}{:>9}", "frames", "gaps"));
  for (const auto& [trial, figures, input] : rows) {
    if (const auto& recorded = figures.recorded)
      fmt::print("{}{:>9}{:>9}\n", label_of(*trial), recorded->frames, recorded->gaps);
  }
}

void print_ranks(std::span<const Row> rows) {
  print_heading(
      "Ranks in us, from the last part's being ready to the sum; bare MPI's p50 for that, and for a warm "
      "round trip",
      fmt::format("{:>9}{:>10}{:>10}{:>12}  each part's p50", "p50", "p99", "bare", "round trip"));
  for (const auto& [trial, figures, input] : rows) {
    if (const auto& ranks = figures.ranks)
      fmt::print("{}{:>9.1f}{:>10.1f}{:>10.1f}{:>12.1f}  {:.1f}\n", label_of(*trial), ranks->exchange_p50_us,
                 ranks->exchange_p99_us, ranks->bare.exchange.p50_us, ranks->bare.round_trip.p50_us,
                 fmt::join(ranks->parts_p50_us, " "));
  }
}

}  // namespace

void print_json(const Machine& machine, std::span<const Row> rows) {
  Json list = Json::array();
  for (const Row& row : rows) list.push_back(json_of(machine, row));
  fmt::print("{}\n", list.dump(2));
}

void print_tables(const Machine& machine, std::span<const Row> rows) {
  const auto& cores = rows.front().trial->engine.realtime.cores;
  fmt::print("{}, {} cores, {}\n", machine.cpu, machine.cores, machine.gpu.value_or("no GPU"));
  fmt::print("The loop is {}. A warm-up of {} frames is verified, and left out of the other figures.\n",
             cores.empty() ? "not pinned" : fmt::format("pinned to core {}", cores[0]), kWarmUpFrames);

  print_heading("Latency in us, from the loop's seeing a frame to its sending the command",
                spread_columns() + fmt::format("{:>10}{:>7}", "error", "wrong"));
  for (const Row& row : rows) {
    fmt::print("{}{}{:>10.1e}{:>7}{}\n", label_of(*row.trial), cells_of(row.figures.latency),
               row.figures.error, row.figures.wrong, remark_on(row));
  }

  print_heading("From the scheduled time to the mirror in us; a miss is past the deadline, or skipped (inf)",
                spread_columns() + fmt::format("{:>9}{:>8}", "skipped", "misses"));
  for (const Row& row : rows) {
    fmt::print("{}{}{:>9}{:>8}{}\n", label_of(*row.trial), cells_of(row.figures.scheduled),
               row.figures.skipped, row.figures.misses, remark_on(row));
  }
  if (rows.front().figures.ranks) print_ranks(rows);
  if (rows.front().trial->inputs) print_input_spreads(rows);
  if (std::ranges::any_of(rows, has_peers)) print_end_to_end(rows);
  if (std::ranges::any_of(rows, [](const Row& row) { return row.trial->swap; })) print_swaps(rows);
  if (std::ranges::any_of(rows, [](const Row& row) { return row.figures.recorded.has_value(); }))
    print_recordings(rows);
}

}  // namespace aortc::bench
