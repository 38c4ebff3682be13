#include "gpu/plan/plan.hpp"

#include <spdlog/fmt/fmt.h>

#include "gpu/plan/vector_sizes.hpp"

namespace aortc::resident {
namespace {

// The sensor blocks must keep PCIe busy, which is about a hundred times slower than the GPU's memory. Where
// the transfer takes longer than the product, more blocks therefore go to the sensors. So they do for a
// costly centroider.
uint32_t most_product_blocks(const Parameters& parameters, const DeviceFigures& device,
                             const ResidentOptions& options) {
  const uint32_t free_blocks = device.multiprocessors - kFirstSensorBlock;
  if (options.sensor_blocks > 0) return free_blocks - std::min(options.sensor_blocks, free_blocks - 1);
  size_t frame_bytes = 0;
  for (const SensorParameters& sensor : parameters.sensors) frame_bytes += sensor.frame.bytes();
  const size_t element_bytes = parameters.control.precision == Precision::float16 ? 2 : 4;
  const bool bus_sets_pace =
      parameters.control.rows() * parameters.slopes() * element_bytes < 100 * frame_bytes;
  const bool sensors_set_pace =
      bus_sets_pace || std::ranges::any_of(parameters.sensors, has_costly_centroider);
  return free_blocks - std::max(1U, device.multiprocessors / (sensors_set_pace ? 4 : 16));
}

Spread spread_over(size_t rows, uint32_t most_blocks, uint32_t fewest_block_rows) {
  Spread spread{static_cast<uint32_t>(rows),
                std::clamp((fewest_block_rows + kTileRows - 1) / kTileRows, 1U, kWarps)};
  while (spread.panels_per_block < kWarps &&
         (kWarps % spread.panels_per_block != 0 || spread.blocks() > most_blocks)) {
    ++spread.panels_per_block;
  }
  spread.warps_per_panel = kWarps / spread.panels_per_block;
  return spread;
}

View view_of_shape(const Parameters& parameters, const DeviceFigures& device,
                   const ResidentOptions& options) {
  const uint32_t most_blocks = most_product_blocks(parameters, device, options);
  View view{.progress_bits = progress_bits(static_cast<uint32_t>(parameters.sensors.size())),
            .sensor_count = static_cast<uint32_t>(parameters.sensors.size()),
            .slope_count = static_cast<uint32_t>(parameters.slopes()),
            .flux_count = static_cast<uint32_t>(parameters.fluxes()),
            .output_count = static_cast<uint32_t>(parameters.control.outputs()),
            .products = spread_over(parameters.control.rows(), most_blocks, options.block_rows),
            .mapped = spread_over(mapped_count(parameters), most_blocks, options.block_rows)};
  view.product_blocks = std::min(std::max(view.products.blocks(), view.mapped.blocks()), most_blocks);
  view.sensor_blocks = device.multiprocessors - kFirstSensorBlock - view.product_blocks;
  if (options.sensor_blocks > 0) view.sensor_blocks = std::min(view.sensor_blocks, options.sensor_blocks);
  return view;
}

size_t words_of(const Spread& spread, const Part& part, uint32_t steps) {
  return size_t{spread.panels()} * steps * spread.warps_per_panel * tile_words(part.half) * kWarp;
}

}  // namespace

Plan::Plan(const Parameters& parameters, const DeviceFigures& device, const ResidentOptions& options,
           TableLayout& tables)
    : view(view_of_shape(parameters, device, options)),
      jobs(view.sensor_blocks, device.shared_bytes, options.group_boxes) {
  jobs.add_values(Job::Kind::carry, view.output_count);
  jobs.add_values(Job::Kind::feedback, feedback_count(parameters));
  // The feedback keeps float32, since rounding it would move the law's poles.
  view.feedback = make_part(view.products, feedback_count(parameters), false);
  view.modes = make_part(view.mapped, view.mapped.rows > 0 ? view.output_count : 0, false);
  add_sensors(parameters, tables);
  frame_words_ = bank_words;
  add_sides(parameters.control);

  view.sensor_blocks = std::min(view.sensor_blocks, jobs.size());
  view.at = {.carry = reserve_in_exchange(view.output_count),
             .slopes = reserve_in_exchange(view.slope_count),
             .flux = reserve_in_exchange(view.flux_count),
             .products = reserve_in_exchange(view.products.rows),
             .stamps = reserve_in_exchange(view.stamps().count()),
             .fetched = reserve_in_exchange(jobs.size())};
  view.l2_steps_in_256 = 256;  // so that nothing is marked for early eviction
  view.floor = options.floor;
  const bool one_round = std::max(view.products.blocks(), view.mapped.blocks()) == view.product_blocks;
  if (options.floor) {
    for (SensorPlace& sensor : view.sensors) sensor.part.streamed_steps = 0;
  } else if (options.residency && one_round) {
    place_on_chip(device, options.l2_percent);
  }
}

double Plan::share_on_chip() const {
  return frame_words_ == 0 ? 0
                           : 1 - static_cast<double>(streamed_words()) / static_cast<double>(frame_words_);
}

std::string Plan::description() const {
  std::string text =
      fmt::format("{:.0f}% of the matrix on the chip, {} sensor blocks, {} product blocks of {} rows",
                  100 * share_on_chip(), view.sensor_blocks, view.product_blocks,
                  view.products.panels_per_block * kTileRows);
  if (view.mapped.rows > 0)
    text += fmt::format(" and {} of the basis", view.mapped.panels_per_block * kTileRows);
  if (view.l2_steps_in_256 < 256 && streamed_words() > 0)
    text += fmt::format(", {}/256 of the rest in L2", view.l2_steps_in_256);
  if (std::ranges::any_of(jobs.jobs(), [](const Job& job) { return job.kind == Job::Kind::signals; }))
    text += ", points as they come";
  return text;
}

void Plan::add_sensors(const Parameters& parameters, TableLayout& tables) {
  for (size_t at = 0; at < view.sensor_count; ++at) {
    const SensorParameters& sensor = parameters.sensors[at];
    SensorPlace& place = view.sensors[at];
    place.part =
        make_part(view.products, sensor.slopes(), parameters.control.precision == Precision::float16);
    place.part.first_need = {static_cast<uint32_t>(at), 1};
    place.progress_columns = place.part.columns / ((1U << view.progress_bits) - 1) + 1;
    place.first_job = at == 0 ? 0 : jobs.size();
    const size_t records =
        record_boxes.emplace_back(jobs.add_sensor(sensor, at, place.progress_columns)).size();
    place.end_job = jobs.size();
    place.records = tables.reserve(records * sizeof(BoxRecord) / sizeof(float));
    place.fluxes = static_cast<uint32_t>(sensor.fluxes());
    place.divided = sensor.shares_light();
    if (!place.divided) continue;
    place.reference_product = tables.reserve(size_t{view.products.panels()} * kTileRows);
    place.lit_flux = reserve_in_exchange(kBlockThreads);
  }
  scales_offset = static_cast<uint32_t>(tables.floats());
  for (SensorPlace& place : std::span(view.sensors, view.sensor_count)) {
    place.part.column_scales = tables.reserve(place.part.columns);
    place.part.row_scales = tables.reserve(size_t{view.products.panels()} * kTileRows);
  }
  scale_count = static_cast<uint32_t>(tables.floats()) - scales_offset;
}

void Plan::add_sides(const ControlParameters& control) {
  for (const Side side : kSides) {
    SidePlace& place = view.sides[index_of(side)];
    place.spread = spread_over(control.side_rows(side), view.product_blocks, 0);
    place.part = make_part(place.spread, control.side_columns(side), false);
    place.part.evict_first = true;
  }
}

Part Plan::make_part(const Spread& spread, size_t columns, bool half) {
  const size_t step_columns = size_t{spread.warps_per_panel} * kWarp;
  const auto steps = static_cast<uint32_t>((columns + step_columns - 1) / step_columns);
  const Part part{.first_word = bank_words,
                  .columns = static_cast<uint32_t>(columns),
                  .first_column = reserve_in_exchange(columns),
                  .steps = steps,
                  .streamed_steps = steps,
                  .half = half};
  bank_words += words_of(spread, part, steps);
  return part;
}

// Each sensor's last columns are multiplied after its last pixel, so they get the fastest memory. The
// feedback and the side products are multiplied between frames, and are always streamed.
void Plan::place_on_chip(const DeviceFigures& device, uint32_t l2_percent) {
  const auto room = static_cast<uint32_t>(device.shared_bytes / kWordBytes / kBlockThreads);
  uint32_t taken = std::min(view.modes.steps, room / 2 / tile_words(false)) * tile_words(false);
  view.modes.streamed_steps -= taken / tile_words(false);

  std::vector<Part*> parts;  // from the last
  for (size_t at = view.sensor_count; at-- > 0;) {
    if (view.sensors[at].part.steps > 0) parts.push_back(&view.sensors[at].part);
  }
  if (parts.empty()) return;
  const uint32_t step_words = tile_words(parts[0]->half);
  parts[0]->register_steps = std::min(parts[0]->steps, kRegisterWords / step_words);
  parts[0]->streamed_steps -= parts[0]->register_steps;
  const auto steps_on_chip = [](const Part* part) {
    return part->streamed_steps > 0 ? part->steps - part->streamed_steps : UINT32_MAX;
  };
  for (uint32_t free_steps = (room - taken) / step_words; free_steps > 0; --free_steps) {
    Part* neediest = std::ranges::min(parts, {}, steps_on_chip);
    if (neediest->streamed_steps > 0) --neediest->streamed_steps;
  }
  for (Part* part : parts) {
    part->first_shared_word = taken;
    taken += (part->steps - part->register_steps - part->streamed_steps) * step_words;
  }

  const size_t kept_bytes = device.l2_bytes * l2_percent / 100;
  view.l2_steps_in_256 =
      static_cast<uint32_t>(std::min<size_t>(256, 256 * kept_bytes / (streamed_words() * kWordBytes + 1)));
}

uint32_t Plan::reserve_in_exchange(size_t values) {
  return std::exchange(exchange_size,
                       exchange_size + static_cast<uint32_t>((values + kWarp - 1) / kWarp * kWarp));
}

size_t Plan::streamed_words() const {
  size_t words = words_of(view.mapped, view.modes, view.modes.streamed_steps) +
                 words_of(view.products, view.feedback, view.feedback.streamed_steps);
  for (const SensorPlace& sensor : view.sensors)
    words += words_of(view.products, sensor.part, sensor.part.streamed_steps);
  return words;
}

}  // namespace aortc::resident
