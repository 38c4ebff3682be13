#include "gpu/plan/plan.hpp"

#include <functional>
#include <map>

#include "gpu/plan/box_groups.hpp"
#include "gpu/plan/readout.hpp"
#include "pipeline/sensor/centroider.hpp"
#include "tests/gpu/shapes.hpp"
#include "tests/support/catch.hpp"

namespace aortc::test {
namespace {

using namespace resident;

const std::map<std::string, Parameters>& named_loops() {
  static const std::map<std::string, Parameters> loops{
      {"small", loop_of({disc_sensor(80, 20)}, {349})},
      {"xao", loop_of({disc_sensor(240, 40)}, {1377})},
      {"elt", loop_of({disc_sensor(800, 80)}, {5316})},
      {"elt in float16", loop_of({disc_sensor(800, 80)}, {.outputs = 5316, .precision = Precision::float16})},
      {"pyramid", loop_of({pyramid_sensor(240, 96)}, {5316})},
      {"tall", loop_of({disc_sensor(65, 13)}, {30'001})},
      {"huge boxes", loop_of({disc_sensor(600, 2)}, {3})},
      {"no matrix", loop_of({disc_sensor(80, 20)}, {})},
      {"mixed", loop_of({disc_sensor(99, 11, true), reversed(disc_sensor(60, 10)), point_sensor(61),
                         disc_sensor(480, 60)},
                        {.outputs = 701, .states = 33, .mapped = 2053})}};
  return loops;
}

using PlanCheck = std::function<void(const Parameters&, const DeviceFigures&, const Planned&)>;

// An H100, two partitions of it and a card with less memory on the chip, each with three sets of options.
void for_every_plan(const PlanCheck& check) {
  const DeviceFigures devices[] = {kH100,
                                   {14, kH100.shared_bytes, kH100.l2_bytes},
                                   {kFewestSms, kH100.shared_bytes, kH100.l2_bytes},
                                   {84, 99 * 1024 - kFixedSharedBytes, 6 << 20}};
  const ResidentOptions choices[] = {
      {}, {.group_boxes = false, .residency = false}, {.block_rows = 80, .sensor_blocks = 9}};
  for (const auto& loop : named_loops()) {
    for (const DeviceFigures& device : devices) {
      for (const ResidentOptions& options : choices) {
        CAPTURE(loop.first, device.multiprocessors, options.residency, options.sensor_blocks);
        check(loop.second, device, Planned(loop.second, device, options));
      }
    }
  }
}

// The ranges that are claimed of some memory or list.
class Claims {
 public:
  explicit Claims(size_t size) : size_(size) {}

  void add(size_t first, size_t count) {
    if (count > 0) ranges_.emplace_back(first, first + count);
  }
  bool fit_without_overlap() {
    std::ranges::sort(ranges_);
    size_t reached = 0;
    for (const auto& [first, end] : ranges_) {
      if (first < std::exchange(reached, end)) return false;
    }
    return reached <= size_;
  }
  bool cover_exactly_once() {
    size_t claimed = 0;
    for (const auto& [first, end] : ranges_) claimed += end - first;
    return claimed == size_ && fit_without_overlap();
  }

 private:
  size_t size_;
  std::vector<std::pair<size_t, size_t>> ranges_;
};

std::vector<std::pair<Spread, Part>> parts_of(const View& view) {
  std::vector<std::pair<Spread, Part>> parts{{view.products, view.feedback}, {view.mapped, view.modes}};
  for (const SidePlace& side : view.sides) parts.emplace_back(side.spread, side.part);
  for (uint32_t at = 0; at < view.sensor_count; ++at)
    parts.emplace_back(view.products, view.sensors[at].part);
  return parts;
}

std::span<const Job> jobs_of(const Plan& plan, size_t sensor) {
  const SensorPlace& place = plan.view.sensors[sensor];
  return std::span(plan.jobs.jobs()).subspan(place.first_job, place.end_job - place.first_job);
}

std::vector<Box> boxes_in_job(const Plan& plan, const SensorParameters& sensor, const Job& job) {
  std::vector<Box> boxes;
  for (uint32_t record = job.first; record < job.end; ++record) {
    if (const uint32_t box = plan.record_boxes[job.sensor].at(record); box != kNoBox)
      boxes.push_back(sensor.boxes.at(box));
  }
  return boxes;
}

}  // namespace

TEST_CASE("every role has a block, and no multiprocessor has two") {
  for_every_plan([](const Parameters& parameters, const DeviceFigures& device, const Planned& planned) {
    CHECK(planned.plan.blocks() <= device.multiprocessors);
    CHECK(planned.plan.view.sensor_blocks > 0);
    CHECK((planned.plan.view.product_blocks > 0) == parameters.can_close());
  });
}

TEST_CASE("every row has a block and every column a lane, and the parts fill a bank exactly") {
  for_every_plan([](const Parameters& parameters, const DeviceFigures&, const Planned& planned) {
    const View& view = planned.plan.view;
    CHECK(view.products.rows == parameters.control.rows());
    Claims bank(planned.plan.bank_words);
    for (const auto& [spread, part] : parts_of(view)) {
      CHECK(spread.panels_per_block * spread.warps_per_panel == kWarps);
      const size_t block_rows = size_t{spread.panels_per_block} * 16;
      CHECK(spread.blocks() == (spread.rows + block_rows - 1) / block_rows);
      const size_t step_columns = size_t{spread.warps_per_panel} * 32;
      CHECK(part.steps == (part.columns + step_columns - 1) / step_columns);
      const size_t padded_rows = (size_t{spread.rows} + 15) / 16 * 16;
      bank.add(part.first_word, padded_rows * part.steps * step_columns * (part.half ? 2 : 4) / 16);
    }
    CHECK(bank.cover_exactly_once());
  });
}

TEST_CASE("what stays on the chip fits the registers and shared memory, and only one round may use them") {
  for_every_plan([](const Parameters&, const DeviceFigures& device, const Planned& planned) {
    const View& view = planned.plan.view;
    Claims shared_words(device.shared_bytes / 16 / kBlockThreads);
    size_t parts_in_registers = 0;
    for (const auto& [spread, part] : parts_of(view)) {
      REQUIRE(part.streamed_steps + part.register_steps <= part.steps);
      const size_t step_words = part.half ? 2 : 4;
      shared_words.add(part.first_shared_word,
                       (part.steps - part.streamed_steps - part.register_steps) * step_words);
      CHECK(part.register_steps * step_words <= kRegisterWords);
      parts_in_registers += part.register_steps > 0 ? 1 : 0;
      if (spread.blocks() > view.product_blocks) CHECK(part.streamed_steps == part.steps);
    }
    CHECK(shared_words.fit_without_overlap());
    CHECK(parts_in_registers <= 1);
  });
}

TEST_CASE("an H100 holds xao wholly on the chip, and of elt what its memories have room for") {
  CHECK(Planned(named_loops().at("xao")).plan.share_on_chip() == 1);
  CHECK(Planned(named_loops().at("xao"), kH100, {.residency = false}).plan.share_on_chip() == 0);
  const Parameters& elt = named_loops().at("elt");
  const Plan plan = Planned(elt).plan;
  const auto matrix_bytes = static_cast<double>(elt.control.rows() * elt.slopes() * sizeof(float));
  const auto room_bytes = static_cast<double>(plan.view.product_blocks * (kH100.shared_bytes + 384 * 256));
  CHECK(plan.share_on_chip() * matrix_bytes <= room_bytes);
  CHECK(plan.share_on_chip() * matrix_bytes > 0.9 * room_bytes);
  const double l2_bytes = (1 - plan.share_on_chip()) * matrix_bytes * plan.view.l2_steps_in_256 / 256;
  CHECK(l2_bytes <= 0.4 * kH100.l2_bytes);
  CHECK(l2_bytes > 0.35 * kH100.l2_bytes);
}

TEST_CASE("the vectors of the exchange do not overlap, and nor do the tables") {
  for_every_plan([](const Parameters& parameters, const DeviceFigures&, const Planned& planned) {
    const View& view = planned.plan.view;
    Claims exchange(planned.plan.exchange_size);
    for (const auto& [spread, part] : parts_of(view)) exchange.add(part.first_column, part.columns);
    for (const SensorPlace& sensor : view.sensors) exchange.add(sensor.lit_flux, sensor.divided ? 384 : 0);
    exchange.add(view.at.carry, parameters.control.outputs());
    exchange.add(view.at.slopes, parameters.slopes());
    exchange.add(view.at.flux, parameters.fluxes());
    exchange.add(view.at.products, parameters.control.rows());
    exchange.add(view.at.stamps, 1 + 2 * (size_t{view.sensor_blocks} + view.product_blocks));
    exchange.add(view.at.fetched, planned.plan.jobs.size());
    CHECK(exchange.fit_without_overlap());

    Claims tables(planned.tables.floats());
    const auto add_table = [&](uint32_t offset, size_t bytes) {
      CHECK(offset % 4 == 0);
      tables.add(offset, bytes / sizeof(float));
    };
    add_table(planned.tables.law().reference, 4 * parameters.slopes());
    add_table(planned.tables.law().gain, 4 * parameters.control.outputs());
    add_table(planned.tables.law().limit, 4 * parameters.control.outputs());
    for (size_t at = 0; at < parameters.sensors.size(); ++at) {
      const SensorParameters& sensor = parameters.sensors[at];
      add_table(planned.tables.sensor(at).dark, 4 * sensor.dark.size());
      add_table(planned.tables.sensor(at).flat, 4 * sensor.flat.size());
      add_table(planned.tables.sensor(at).rule, sizeof(SensorRule));
      add_table(planned.tables.sensor(at).box_rules, sizeof(BoxRule) * sensor.boxes.size());
      add_table(view.sensors[at].records, sizeof(BoxRecord) * planned.plan.record_boxes[at].size());
      if (sensor.shares_light()) add_table(view.sensors[at].reference_product, 4 * parameters.control.rows());
      add_table(view.sensors[at].part.column_scales, 4 * sensor.slopes());
      add_table(view.sensors[at].part.row_scales, 4 * parameters.control.rows());
    }
    CHECK(tables.fit_without_overlap());
  });
}

TEST_CASE("the jobs take every carry, feedback value, box and point exactly once") {
  for_every_plan([](const Parameters& parameters, const DeviceFigures&, const Planned& planned) {
    const Plan& plan = planned.plan;
    Claims jobs(plan.jobs.size()), carry(parameters.control.outputs()), feedback(parameters.control.states);
    for (size_t at = 0; at < parameters.sensors.size(); ++at) {
      const SensorParameters& sensor = parameters.sensors[at];
      jobs.add(plan.view.sensors[at].first_job, jobs_of(plan, at).size());
      Claims measured(sensor.boxes.size() + sensor.points.size()), words((sensor.frame.bytes() + 15) / 16);
      Claims divided(sensor.points.size());
      bool fetched_whole = false;
      for (const Job& job : jobs_of(plan, at)) {
        if (job.kind == Job::Kind::carry) carry.add(job.first, job.end - job.first);
        if (job.kind == Job::Kind::feedback) feedback.add(job.first, job.end - job.first);
        if (job.kind == Job::Kind::fetch) words.add(job.first_word, job.end_word - job.first_word);
        if (job.kind == Job::Kind::signals) measured.add(job.first, job.end - job.first);
        if (job.kind == Job::Kind::divide) divided.add(job.first, job.end - job.first);
        fetched_whole |= job.kind == Job::Kind::boxes;
        if (job.kind != Job::Kind::band && job.kind != Job::Kind::boxes) continue;
        for (uint32_t record = job.first; record < job.end; ++record) {
          if (const uint32_t box = plan.record_boxes[at].at(record); box != kNoBox) measured.add(box, 1);
        }
      }
      CHECK(measured.cover_exactly_once());
      CHECK(divided.cover_exactly_once());
      CHECK(words.cover_exactly_once() == fetched_whole);
    }
    CHECK(jobs.cover_exactly_once());
    CHECK(carry.cover_exactly_once());
    CHECK(feedback.cover_exactly_once());
  });
}

TEST_CASE("a band holds every pixel of its boxes, and fits shared memory once they are floats") {
  for_every_plan([](const Parameters& parameters, const DeviceFigures& device, const Planned& planned) {
    size_t too_large = 0, boxes_outside = 0;
    for (const Job& job : planned.plan.jobs.jobs()) {
      if (job.kind != Job::Kind::band) continue;
      const SensorParameters& sensor = parameters.sensors[job.sensor];
      const size_t first_pixel = size_t{job.first_word} * 8, end_pixel = size_t{job.end_word} * 8;
      too_large += (end_pixel - first_pixel) * sizeof(float) > device.shared_bytes ? 1 : 0;
      for (const Box& box : boxes_in_job(planned.plan, sensor, job)) {
        const size_t width = sensor.frame.width, right = size_t{box.x0} + box.width;
        const bool inside = box.y0 * width + box.x0 >= first_pixel && box.x0 >= job.left &&
                            right <= job.right && (box.y0 + box.height - 1) * width + right <= end_pixel;
        boxes_outside += inside ? 0 : 1;
      }
    }
    CHECK(too_large == 0);
    CHECK(boxes_outside == 0);
  });
}

TEST_CASE("a readout releases a band when its last row has arrived, and no sooner") {
  for (const char* name : {"small", "xao", "elt"}) {
    const Parameters& parameters = named_loops().at(name);
    const SensorParameters& sensor = parameters.sensors[0];
    const Planned planned(parameters);
    Readout readout(planned.plan, parameters);
    size_t bands = 0;
    for (const Job& job : planned.plan.jobs.jobs()) {
      if (job.kind != Job::Kind::band) continue;
      uint32_t rows = 0;
      for (const Box& box : boxes_in_job(planned.plan, sensor, job))
        rows = std::max<uint32_t>(rows, box.y0 + box.height);
      CAPTURE(name, rows);
      readout.set_rows(0, rows - 1);
      CHECK(readout.progress().sum < job.progress);
      readout.set_rows(0, rows);
      CHECK(readout.progress().sum >= job.progress);
      CHECK(readout.whole() == (rows == sensor.frame.height));
      ++bands;
    }
    CHECK(bands == sensor.frame.height / sensor.boxes[0].height);
  }
}

TEST_CASE("a readout releases the points of a pyramid as its lower pupils arrive, and their division never") {
  const Parameters& parameters = named_loops().at("pyramid");
  const Planned planned(parameters);
  Readout readout(planned.plan, parameters);
  size_t signal_jobs = 0;
  for (const Job& job : planned.plan.jobs.jobs()) {
    if (job.kind == Job::Kind::divide) CHECK(readout.progress().sum < job.progress);
    if (job.kind != Job::Kind::signals) continue;
    const uint32_t rows = 240 - 96 + (job.end - 1) / 96 + 1;
    CAPTURE(rows);
    readout.set_rows(0, rows - 1);
    CHECK(readout.progress().sum < job.progress);
    readout.set_rows(0, rows);
    CHECK(readout.progress().sum >= job.progress);
    ++signal_jobs;
  }
  CHECK(signal_jobs >= 12);
}

TEST_CASE("a costly centroider gets more blocks, and bands that a block measures at once") {
  SensorParameters sensor = disc_sensor(800, 80);
  sensor.method = centroider_named("correlation").method();
  for (uint32_t box = 0; box < sensor.boxes.size(); ++box) sensor.image_starts.push_back(400 * box);
  sensor.box_images.resize(400 * sensor.boxes.size() + kSparePixels);
  const Parameters parameters = loop_of({sensor}, {5316});
  CHECK(Planned(parameters, {132, 40'000, kH100.l2_bytes}).plan.jobs.jobs()[100].image_stride == 0);
  const Planned planned(parameters);
  CHECK(planned.plan.view.sensor_blocks > Planned(named_loops().at("elt")).plan.view.sensor_blocks);
  for (const Job& job : planned.plan.jobs.jobs()) {
    if (job.kind == Job::Kind::carry) continue;
    REQUIRE(job.kind == Job::Kind::band);
    REQUIRE(job.end - job.first <= 384 / 16);
    REQUIRE(job.image_stride == 400);
  }
}

TEST_CASE("a sensor that is fetched whole is released after those whose blocks wait for one another") {
  const Parameters parameters = loop_of(
      {point_sensor(61), reversed(disc_sensor(60, 10)), reversed(disc_sensor(60, 10)), disc_sensor(480, 60)},
      {7});
  const Planned planned(parameters);
  Readout readout(planned.plan, parameters);
  const auto begun_after = [&](size_t sensor, uint32_t rows) {
    readout.set_rows(sensor, rows);
    std::string begun;
    for (size_t at = 0; at < 4; ++at) begun += readout.has_begun(readout.progress(), at) ? 'x' : '.';
    return begun;
  };
  CHECK(begun_after(2, 60) == "....");
  CHECK(begun_after(3, 100) == "...x");
  CHECK(begun_after(1, 60) == "...x");
  CHECK(begun_after(0, 60) == "x..x");
  CHECK(begun_after(0, 61) == "xxxx");
  CHECK(begun_after(1, 59) == "x..x");
  readout.restart();
  CHECK(readout.progress().sum == 0);
}

}  // namespace aortc::test
