// The banks are filled into host memory here, in place of the GPU's.
#include <Eigen/Core>
#include <numeric>
#include <set>

#include "base/same_bits.hpp"
#include "gpu/plan/box_groups.hpp"
#include "gpu/plan/box_records.hpp"
#include "gpu/plan/tiles.hpp"
#include "pipeline/product/reference_products.hpp"
#include "tests/gpu/shapes.hpp"
#include "tests/support/catch.hpp"
#include "tests/support/random.hpp"

namespace aortc::test {
namespace {

using namespace resident;

void redraw(Random& random, Array& matrix) {
  const double size = random.real(1, 1000);  // so that the scales of float16 change too
  matrix = Array::from(matrix.shape, random.floats(matrix.shape[0] * matrix.shape[1], -size, size));
}

Parameters filled_loop(Random& random, Precision precision) {
  Parameters parameters =
      loop_of({disc_sensor(54, 9, true), reversed(disc_sensor(20, 4)), pyramid_sensor(9, 4)},
              {.outputs = 37, .states = 5, .mapped = 50, .precision = precision});
  ControlParameters& control = parameters.control;
  for (Array* matrix : {&control.matrix, &control.modes_to_commands, &control.commands_to_modes.matrix,
                        &control.tracking.matrix})
    redraw(random, *matrix);
  return parameters;
}

// The other sensors stay shared, as compile() leaves them.
Parameters with_sensor(Parameters parameters, size_t number,
                       const std::function<void(SensorParameters&)>& edit) {
  const auto before = std::exchange(parameters.sensors, {});
  parameters.reference.clear();
  for (size_t at = 0; at < before.size(); ++at) {
    SensorParameters sensor = before[at];
    if (at == number) edit(sensor);
    parameters.reference.insert(parameters.reference.end(), sensor.reference.begin(), sensor.reference.end());
    at == number ? parameters.sensors.push_back(sensor) : parameters.sensors.push_back_shared(before, at);
  }
  return parameters;
}

Parameters with_random_change(Random& random, Parameters parameters) {
  const auto refill = [&](std::vector<float>& values) { values = random.floats(values.size(), 0, 1); };
  ControlParameters& control = parameters.control;
  const int kind = random.whole(0, 10);
  if (kind == 0) refill(control.gain);
  if (kind == 1) refill(control.limit);
  if (kind == 2) redraw(random, control.matrix);
  if (kind == 3) redraw(random, control.modes_to_commands);
  if (kind == 4) redraw(random, control.commands_to_modes.matrix);
  if (kind == 5) redraw(random, control.tracking.matrix);
  if (kind <= 5) return parameters;
  return with_sensor(parameters, random.whole(0, 2), [&](SensorParameters& sensor) {
    if (kind == 6) refill(sensor.dark);
    if (kind == 7) refill(sensor.flat);
    if (kind == 8) refill(sensor.reference);
    if (kind == 9) sensor.rule.min_flux += 1;
    if (kind == 10 && !sensor.boxes.empty()) sensor.box_rules.back().threshold += 1;
  });
}

// One bank of tables and one of matrices, with a log of the last update's writes.
struct HostBank {
  HostBank(const Planned& own_plan, const Parameters& parameters)
      : planned(own_plan), tables(planned.tables.floats()), matrices(planned.plan.bank_words * kWordBytes) {
    update(parameters);
  }

  void update(const Parameters& parameters) {
    offsets_written.clear();
    matrix_bytes_sent = 0;
    std::vector<std::byte> piece(6 << 10);  // so that a part takes several
    tile_bank.update(planned.plan, parameters, {piece, [&](size_t first_word, size_t bytes) {
                                                  if (writes_left-- == 0) throw std::runtime_error("lost");
                                                  std::memcpy(&matrices.at(first_word * kWordBytes),
                                                              piece.data(), bytes);
                                                  matrix_bytes_sent += bytes;
                                                }});
    const WriteTable write = [&](uint32_t offset, std::span<const float> values) {
      if (writes_left-- == 0) throw std::runtime_error("lost");
      copy_values(values, tables.data() + offset);
      offsets_written.insert(offset);
    };
    table_bank.update(planned.tables, parameters, write);
    record_bank.update(planned.plan, parameters, tile_bank.scales(), reference_products.of(parameters),
                       write);
  }

  // Finds an element as the kernel does: by its panel, its tile, its word in the tile and its lane.
  float element(const Spread& spread, const Part& part, size_t row, size_t column) const {
    const size_t bytes = part.half ? 2 : 4, word_rows = 16 / bytes;
    const size_t tile = row / 16 * part.steps * spread.warps_per_panel + column / 32;
    const size_t word = part.first_word + (tile * (16 / word_rows) + row % 16 / word_rows) * 32 + column % 32;
    const std::byte* place = &matrices.at(word * 16 + row % word_rows * bytes);
    if (!part.half) return *reinterpret_cast<const float*>(place);
    return static_cast<float>(*reinterpret_cast<const Eigen::half*>(place)) * tables[part.row_scales + row] *
           tables[part.column_scales + column];
  }

  const Planned& planned;
  std::vector<float> tables;
  std::vector<std::byte> matrices;
  TileBank tile_bank;
  TableBank table_bank;
  RecordBank record_bank;
  ReferenceProducts reference_products;
  std::set<uint32_t> offsets_written;
  size_t matrix_bytes_sent = 0;
  int writes_left = -1;  // before one throws
};

// Counts the elements of a part that differ from those `columns` of the matrix. Its padding must be 0.
size_t wrong_elements(const HostBank& bank, const Spread& spread, const Part& part, const Array& matrix,
                      const std::vector<size_t>& columns) {
  size_t wrong = 0;
  const size_t padded_columns = part.half ? columns.size() : size_t{part.steps} * spread.warps_per_panel * 32;
  for (size_t row = 0; row < matrix.shape[0]; ++row) {
    for (size_t at = 0; at < padded_columns; ++at) {
      const float expected = at < columns.size() ? matrix.values[row * matrix.shape[1] + columns[at]] : 0;
      const float tolerance = part.half ? std::abs(expected) / 2048 : 0;
      wrong += std::abs(bank.element(spread, part, row, at) - expected) <= tolerance ? 0 : 1;
    }
  }
  return wrong;
}

std::vector<size_t> counting_from(size_t first, size_t count) {
  std::vector<size_t> numbers(count);
  std::iota(numbers.begin(), numbers.end(), first);
  return numbers;
}

}  // namespace

TEST_CASE("the tiles hold every element, in the column that its box's record names") {
  for (const Precision precision : {Precision::float32, Precision::float16}) {
    for (const uint32_t multiprocessors : {132U, kFewestSms}) {
      CAPTURE(precision, multiprocessors);
      Random random(1);
      const Parameters parameters = filled_loop(random, precision);
      const ControlParameters& control = parameters.control;
      const Planned planned(parameters, {multiprocessors, kH100.shared_bytes, kH100.l2_bytes});
      const HostBank bank(planned, parameters);
      const View& view = planned.plan.view;
      CHECK(wrong_elements(bank, view.mapped, view.modes, control.modes_to_commands, counting_from(0, 37)) ==
            0);
      CHECK(wrong_elements(bank, view.products, view.feedback, control.matrix,
                           counting_from(parameters.slopes(), 5)) == 0);
      for (const Side side : kSides) {
        const SidePlace& place = view.sides[index_of(side)];
        CHECK(wrong_elements(bank, place.spread, place.part, control.side_matrix(side),
                             counting_from(0, control.side_columns(side))) == 0);
      }
      for (size_t at = 0; at < parameters.sensors.size(); ++at) {
        const SensorParameters& sensor = parameters.sensors[at];
        const SensorPlace& place = view.sensors[at];
        std::vector<size_t> columns(sensor.slopes());
        for (size_t number = 0; number < planned.plan.record_boxes[at].size(); ++number) {
          const BoxRecord& record = reinterpret_cast<const BoxRecord*>(&bank.tables[place.records])[number];
          if (record.box.width == 0) continue;
          CHECK(record.box == sensor.boxes.at(record.number));
          CHECK(record.scales[1] == bank.tables[place.part.column_scales + record.column + 1]);
          columns.at(record.column) = sensor.layout.first_x + record.number;
          columns.at(record.column + 1) = sensor.layout.first_y + record.number;
        }
        for (size_t point = 0; point < sensor.points.size(); ++point) {
          columns.at(2 * point) = sensor.layout.first_x + point;
          columns.at(2 * point + 1) = sensor.layout.first_y + point;
        }
        CHECK(wrong_elements(bank, view.products, place.part, control.matrix, columns) == 0);
      }
    }
  }
}

TEST_CASE("a dark is stored in the order in which the camera sends its pixels") {
  Random random(2);
  const Parameters parameters = with_sensor(filled_loop(random, Precision::float32), 1,
                                            [](SensorParameters& sensor) { sensor.dark[3] = 7; });
  const Planned planned(parameters);
  CHECK(HostBank(planned, parameters).tables[planned.tables.sensor(1).dark + 20 * 20 - 1 - 3] == 7);
}

TEST_CASE("an update writes only what has changed") {
  using Offsets = std::set<uint32_t>;
  Random random(3);
  Parameters parameters = filled_loop(random, Precision::float16);
  const Planned planned(parameters);
  const TableLayout& layout = planned.tables;
  HostBank bank(planned, parameters);

  parameters.control.gain[5] = 0.25;
  bank.update(parameters);
  CHECK(bank.offsets_written == Offsets{layout.law().gain});
  CHECK(bank.matrix_bytes_sent == 0);

  parameters = with_sensor(parameters, 1, [](SensorParameters& sensor) { sensor.reference[0] = 1; });
  bank.update(parameters);
  CHECK(bank.offsets_written ==
        Offsets{layout.law().reference, layout.sensor(1).rule, planned.plan.view.sensors[1].records});

  redraw(random, parameters.control.tracking.matrix);
  bank.update(parameters);
  CHECK(bank.offsets_written.empty());
  CHECK(bank.matrix_bytes_sent == 16 * 384 * sizeof(float));  // one panel, and one step of a whole block
}

TEST_CASE("after any changes, changes back and failed updates, a bank equals one that is filled afresh") {
  for (const Precision precision : {Precision::float32, Precision::float16}) {
    Random random(4);
    std::vector<Parameters> history{filled_loop(random, precision)};
    const Planned planned(history[0]);
    HostBank banks[] = {{planned, history[0]}, {planned, history[0]}};
    for (int step = 0; step < 200; ++step) {
      CAPTURE(precision, step);
      const Parameters earlier = history[random.whole(0, static_cast<int>(history.size()) - 1)];
      HostBank& bank = banks[random.whole(0, 1)];
      if (random.chance(0.3)) {
        bank.writes_left = random.whole(0, 3);
        try {
          bank.update(with_random_change(random, earlier));
        } catch (const std::runtime_error&) {
          // The next update must mend whatever this one has left.
        }
        bank.writes_left = -1;
      }
      history.push_back(random.chance(0.3) ? earlier : with_random_change(random, earlier));
      if (history.size() > 3) history.erase(history.begin());
      bank.update(history.back());
      const HostBank fresh(planned, history.back());
      REQUIRE(have_same_bits(bank.tables, fresh.tables));
      REQUIRE(have_same_bits(bank.matrices, fresh.matrices));
    }
  }
}

TEST_CASE("a new matrix at the address of a freed one is uploaded") {
  const float value = 0;
  const auto at_one_address = [&] { return Array{{1, 1}, {&value, 1}, std::make_shared<int>()}; };
  HeldMatrix held;
  int uploads = 0;
  for (int round = 0; round < 2; ++round) {
    const Array matrix = at_one_address();
    for (int repeat = 0; repeat < 3; ++repeat) held.update(matrix, [&] { ++uploads; });
  }
  CHECK(uploads == 2);
}

}  // namespace aortc::test
