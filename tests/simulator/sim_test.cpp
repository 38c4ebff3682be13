#include <cmath>
#include <cstring>
#include <numbers>
#include <numeric>

#include "base/error.hpp"
#include "calibration/matrix/inversion.hpp"
#include "simulator/pyramid.hpp"
#include "simulator/shack_hartmann.hpp"
#include "simulator/telescope.hpp"
#include "tests/support/catch.hpp"

namespace aortc::sim {
namespace {

constexpr double kPi = std::numbers::pi;

// Square boxes that fill the frame.
SensorParameters grid_sensor(uint16_t across, uint16_t down, uint16_t box_px) {
  SensorParameters sensor{.frame = {uint32_t{across} * box_px, uint32_t{down} * box_px}};
  for (uint16_t y0 = 0; y0 / box_px < down; y0 += box_px) {
    for (uint16_t x0 = 0; x0 / box_px < across; x0 += box_px)
      sensor.boxes.push_back({x0, y0, box_px, box_px});
  }
  sensor.dark.assign(sensor.frame.pixels(), 0);
  sensor.flat.assign(sensor.frame.pixels(), 1);
  sensor.layout = {0, static_cast<uint32_t>(sensor.boxes.size()), 1};
  return sensor;
}

Pupil square_pupil(uint16_t lenslets, double diameter_m) {
  return pupil_behind(grid_sensor(lenslets, lenslets, 4).boxes, diameter_m);
}

Wavefront wavefront_of(const Pupil& pupil, const auto& path_um_at) {
  Wavefront wavefront;
  for (size_t row = 0; row < pupil.rows; ++row) {
    for (size_t column = 0; column < pupil.columns; ++column) {
      wavefront.push_back(static_cast<float>(path_um_at(static_cast<double>(column) * pupil.spacing_m,
                                                        static_cast<double>(row) * pupil.spacing_m)));
    }
  }
  return wavefront;
}

// The closed form, in square radians. The screen is made from the spectrum instead.
double von_karman_structure(double distance_m, double r0_m, double outer_scale_m) {
  const double x = 2 * kPi * distance_m / outer_scale_m;
  return 0.17166 * std::pow(outer_scale_m / r0_m, 5.0 / 3) *
         (1 -
          std::pow(2, 1.0 / 6) / std::tgamma(5.0 / 6) * std::pow(x, 5.0 / 6) * std::cyl_bessel_k(5.0 / 6, x));
}

TEST_CASE("the turbulence has the von Karman structure function") {
  const Pupil pupil = square_pupil(30, 15);  // 0.125 m between nodes
  const Weather weather{.seeing_arcsec = 1, .outer_scale_m = 6};
  constexpr double kR0M = 0.1007;
  constexpr int kScreens = 6;
  const size_t nodes_apart = GENERATE(1, 2, 6, 20, 60);

  double along_x = 0;
  double along_y = 0;
  const size_t side = pupil.columns - nodes_apart;
  for (int seed = 0; seed < kScreens; ++seed) {
    Wavefront path_um;
    Atmosphere(pupil, weather, seed).sample(0.0171 * seed, path_um);
    for (size_t at = 0; at < side * side; ++at) {
      const size_t node = at / side * pupil.columns + at % side;
      along_x += std::pow(path_um[node + nodes_apart] - path_um[node], 2);
      along_y += std::pow(path_um[node + nodes_apart * pupil.columns] - path_um[node], 2);
    }
  }
  const double to_mean_rad2 = std::pow(2 * kPi / 0.5, 2) / static_cast<double>(kScreens * side * side);
  const double expected = von_karman_structure(0.125 * static_cast<double>(nodes_apart), kR0M, 6);
  CAPTURE(nodes_apart);
  CHECK(along_x * to_mean_rad2 == Approx(expected).epsilon(0.12));
  CHECK(along_y * to_mean_rad2 == Approx(expected).epsilon(0.12));
}

TEST_CASE("the wind carries the turbulence along unchanged") {
  const Pupil pupil = square_pupil(10, 4);  // 0.1 m between nodes
  const Atmosphere atmosphere(pupil, {.outer_scale_m = 3, .wind_m_s = 5}, 3);
  const double time_s = GENERATE(0.0, 0.0123, 86400.5);
  Wavefront before;
  Wavefront after;
  atmosphere.sample(time_s, before);
  atmosphere.sample(time_s + 0.5, after);  // 2.5 m on: 24 nodes in x and 7 in y

  double largest_um = 0;
  double mismatch_um = 0;
  for (size_t y = 0; y + 7 < pupil.rows; ++y) {
    for (size_t x = 0; x + 24 < pupil.columns; ++x) {
      const double was_um = before[y * pupil.columns + x];
      largest_um = std::max(largest_um, std::abs(was_um));
      mismatch_um = std::max(mismatch_um, std::abs(after[(y + 7) * pupil.columns + x + 24] - was_um));
    }
  }
  CHECK(largest_um > 0.1);
  CHECK(mismatch_um < 1e-5);
}

TEST_CASE("between nodes the turbulence moves smoothly") {
  const Pupil pupil = square_pupil(10, 4);
  const Atmosphere atmosphere(pupil, {.outer_scale_m = 3, .wind_m_s = 5}, 3);
  Wavefront last;
  atmosphere.sample(0, last);
  double jump_um = 0;
  for (int step = 1; step <= 100;
       ++step) {  // of a twentieth of a node, across which the path varies by 0.1 um
    Wavefront next;
    atmosphere.sample(step * 1e-3, next);
    for (size_t at = 0; at < next.size(); ++at)
      jump_um = std::max<double>(jump_um, std::abs(next[at] - last[at]));
    last = next;
  }
  CHECK(jump_um < 0.05);
}

TEST_CASE("a sinusoid has the Strehl ratio that its Bessel function gives") {
  const Pupil pupil = square_pupil(40, 8);
  const auto ripple = wavefront_of(pupil, [](double x, double) { return 7 + 0.3 * std::sin(2 * kPi * x); });
  const Quality quality = quality_of(ripple, pupil, 1.65);
  CHECK(quality.strehl == Approx(std::pow(std::cyl_bessel_j(0, 2 * kPi * 0.3 / 1.65), 2)).epsilon(0.01));
  CHECK(quality.variance_um2 == Approx(0.3 * 0.3 / 2).epsilon(0.01));
}

TEST_CASE("a tilt moves every spot by its angle") {
  const SensorParameters sensor = grid_sensor(5, 3, 12);  // 0.25 arcsec a pixel
  const Pupil pupil = pupil_behind(sensor.boxes, 2);
  std::vector<float> reference(30, 0);
  std::fill_n(reference.begin(), 15, -0.5F);
  constexpr double kUmPerMPerArcsec = 4.84814;
  const auto tilt =
      wavefront_of(pupil, [](double x, double y) { return kUmPerMPerArcsec * (0.2 * x - 0.1 * y); });
  std::vector<float> photons;
  ShackHartmann(pupil, sensor, reference, 1000).illuminate(tilt, photons);

  for (const Box& box : sensor.boxes) {
    double flux = 0;
    double x_moment = 0;
    double y_moment = 0;
    for (int y = 0; y < 12; ++y) {
      for (int x = 0; x < 12; ++x) {
        const double pixel = photons[(box.y0 + y) * sensor.frame.width + box.x0 + x];
        flux += pixel;
        x_moment += pixel * (x - 5.5);
        y_moment += pixel * (y - 5.5);
      }
    }
    CHECK(flux == Approx(1000).epsilon(0.002));
    CHECK(x_moment / flux == Approx(0.8 - 0.5).margin(0.005));
    CHECK(y_moment / flux == Approx(-0.4).margin(0.005));
  }
}

TEST_CASE("one lenslet over a round pupil sees only what lies inside it") {
  const SensorParameters sensor = grid_sensor(1, 1, 12);  // 0.25 arcsec a pixel
  const Pupil pupil = round_pupil(10, 2);
  auto tilt = wavefront_of(pupil, [](double x, double) { return 4.84814 * 0.2 * x; });
  tilt[0] = 1000;
  std::vector<float> photons;
  ShackHartmann(pupil, sensor, std::vector<float>(2), 1000).illuminate(tilt, photons);

  double x_moment = 0;
  for (size_t at = 0; at < photons.size(); ++at)
    x_moment += photons[at] * (static_cast<double>(at % 12) - 5.5);
  const double flux = std::accumulate(photons.begin(), photons.end(), 0.0);
  CHECK(flux == Approx(1000 * kPi / 4).epsilon(0.03));
  CHECK(x_moment / flux == Approx(0.8).margin(0.01));
}

// The light in each image, for a tilt in waves across a pupil of 16 pixels.
std::array<double, 4> pyramid_light(double x_waves, double y_waves, double modulation) {
  const Pupil pupil = round_pupil(16, 1);
  const PyramidLayout layout{{40, 36},
                             {{{1, 2, 16, 16}, {22, 2, 16, 16}, {1, 19, 16, 16}, {22, 19, 16, 16}}}};
  std::vector<float> photons;
  make_pyramid(pupil, layout, {2, modulation, 1 / static_cast<double>(pupil.lenslets.size())})
      ->illuminate(wavefront_of(pupil, [&](double x, double y) { return 2 * (x_waves * x + y_waves * y); }),
                   photons);
  std::array<double, 4> light{};
  for (size_t at = 0; at < photons.size(); ++at)
    light[(at % 40 >= 20 ? 1 : 0) + (at / 40 >= 19 ? 2 : 0)] += photons[at];
  return light;
}

TEST_CASE("a widely modulated pyramid splits its light as rays would") {
  const auto [x_waves, y_waves] = GENERATE(std::pair{0.0, 0.0}, std::pair{2.0, -4.0}, std::pair{-5.0, 1.0});
  const auto [a, b, c, d] = pyramid_light(x_waves, y_waves, 8);
  CHECK(a + b + c + d == Approx(1).margin(0.06));
  CHECK((b + d) - (a + c) == Approx(2 / kPi * std::asin(x_waves / 8)).margin(0.025));
  CHECK((c + d) - (a + b) == Approx(2 / kPi * std::asin(y_waves / 8)).margin(0.025));
}

TEST_CASE("an unmodulated pyramid diffracts light out of its images, until a tilt puts all on one face") {
  const auto level = pyramid_light(0, 0, 0);
  CHECK(std::accumulate(level.begin(), level.end(), 0.0) < 0.7);
  CHECK(pyramid_light(6, -6, 0)[1] > 0.9);
}

TEST_CASE("modes are orthonormal, and begin with tip and tilt") {
  const Pupil pupil = round_pupil(10, 8);
  const size_t count = Modes::most(pupil);
  const Modes modes(pupil, count);
  std::vector<float> given(count);
  std::iota(given.begin(), given.end(), 1.0F);
  Wavefront sum(pupil.nodes(), 0);
  modes.add_shape(given, sum);
  const auto found = modes.coefficients_um(sum);
  for (size_t at = 0; at < count; ++at) CHECK(found[at] == Approx(given[at]).margin(0.05));
  CHECK(quality_of(sum, pupil, 1).variance_um2 ==
        Approx(std::inner_product(given.begin(), given.end(), given.begin(), 0.0)).epsilon(1e-3));

  // Over a disc, a slope of 1 has an rms of a quarter of the diameter.
  const auto plane = modes.coefficients_um(wavefront_of(pupil, [](double x, double y) { return x - 3 * y; }));
  CHECK(plane[0] == Approx(2).epsilon(0.06));
  CHECK(plane[1] == Approx(-6).epsilon(0.06));
  CHECK(plane[2] == Approx(0).margin(1e-4));
}

TEST_CASE("a map places the actuators") {
  const Pupil pupil = square_pupil(10, 8);
  ActuatorGrid reversed = ActuatorGrid::round(21);
  std::ranges::reverse(reversed.cells);
  reversed.cells.push_back(~0U);
  std::vector<float> command(22);
  std::iota(command.begin(), command.end(), 0.0F);
  Wavefront mapped(pupil.nodes(), 0);
  Mirror(pupil, std::vector<float>(22), reversed).add_shape(command, mapped);

  Wavefront in_order(pupil.nodes(), 0);
  Mirror(pupil, std::vector<float>(21), ActuatorGrid::round(21))
      .add_shape(std::vector(command.rbegin() + 1, command.rend()), in_order);
  for (size_t node = 0; node < pupil.nodes(); node += 7)
    CHECK(mapped[node] == Approx(in_order[node]).margin(1e-4));
}

TEST_CASE("an actuator raises a Gaussian at its place on the grid") {
  const Pupil pupil = square_pupil(50, 8);
  const Mirror mirror(pupil, std::vector<float>(21, 1), ActuatorGrid::round(21));  // rows of 3, 5, 5, 5 and 3
  const auto poked = [&](size_t actuator) {
    std::vector<float> command(21, 1);
    command[actuator] = 3;
    Wavefront shape(pupil.nodes(), 0);
    mirror.add_shape(command, shape);
    return shape;
  };
  const auto peak_of = [](const Wavefront& shape) { return std::ranges::max_element(shape) - shape.begin(); };

  const Wavefront middle = poked(10);
  const auto columns = static_cast<ptrdiff_t>(pupil.columns);
  const ptrdiff_t pitch = peak_of(poked(11)) - peak_of(middle);
  CHECK(peak_of(middle) == 100 * columns + 100);
  CHECK(peak_of(poked(15)) == peak_of(middle) + pitch * columns);
  CHECK(middle[peak_of(middle)] == Approx(2));
  CHECK(middle[peak_of(middle) + pitch] == Approx(2 * 0.2).epsilon(0.03));
  CHECK(middle[peak_of(middle) - pitch * columns - pitch] == Approx(2 * 0.2 * 0.2).epsilon(0.06));
}

TEST_CASE("a shift of one pitch puts each actuator where its neighbour was") {
  const Pupil pupil = square_pupil(10, 8);
  Mirror mirror(pupil, std::vector<float>(21), ActuatorGrid::round(21));
  const auto poked = [&](size_t actuator) {
    std::vector<float> command(21);
    command[actuator] = 1;
    Wavefront shape(pupil.nodes(), 0);
    mirror.add_shape(command, shape);
    return shape;
  };
  const Wavefront neighbour = poked(11);
  mirror.shift_to(1);
  CHECK(poked(10) == neighbour);
  mirror.shift_to(0);
  CHECK(poked(11) == neighbour);
}

TEST_CASE("a wind that rises carries the turbulence on without a jump") {
  Track gradual(1);
  gradual.move(2, 4, 3);
  CHECK(gradual.integral(1) == 1);
  CHECK(gradual.integral(4) == 2 + 2 * 1.5);
  CHECK(gradual.integral(7) == 2 + 4 * 2 + 3);
  Track sudden(1);
  sudden.move(2, 0, 2);
  CHECK(sudden.integral(2) == 2);
  CHECK(sudden.integral(3) == 4);
}

TEST_CASE("a step takes over from the value that an unfinished one has reached") {
  Track track(0);
  track.move(0, 10, 10);
  track.move(4, 2, 0);
  CHECK(track.at(4) == 4);
  CHECK(track.at(5) == 2);
  CHECK(track.at(8) == 0);
  CHECK(track.integral(8) == 0.5 * 6 * 4);  // a triangle
}

TEST_CASE("noise has the variance of the photons plus that of the read-out") {
  const double photons = GENERATE(0.0, 0.3, 8.0, 900.0);
  const double read_noise_e = GENERATE(0.0, 2.0);
  std::vector<float> pixels(40'000, static_cast<float>(photons));
  Detector(grid_sensor(1, 1, 200), read_noise_e, 5).add_noise(pixels);

  const double mean = std::accumulate(pixels.begin(), pixels.end(), 0.0) / 40'000;
  double variance = 0;
  for (const float pixel : pixels) variance += (pixel - mean) * (pixel - mean) / 40'000;
  const double expected = photons + read_noise_e * read_noise_e;
  CHECK(mean == Approx(photons).margin(5 * std::sqrt(expected / 40'000)));
  CHECK(variance == Approx(expected).epsilon(0.06));
  if (read_noise_e == 0) {
    CHECK(static_cast<double>(std::ranges::count(pixels, 0.0F)) / 40'000 ==
          Approx(std::exp(-photons)).margin(0.01));
  }
}

TEST_CASE("pixels gain the dark, lose the flat, round and saturate") {
  SensorParameters sensor = grid_sensor(1, 1, 2);
  sensor.frame.dtype = DataType::uint8;
  sensor.dark = {10, 10, 10, 10};
  sensor.flat = {2, 1, 1, 0};
  const Detector detector(sensor, 0, 1);
  std::vector<float> image{9.4F, -50, 1000, 30};
  std::vector<std::byte> pixels;
  detector.amplify(image);
  detector.digitise(image, pixels);
  CHECK(pixels == std::vector{std::byte{15}, std::byte{0}, std::byte{255}, std::byte{10}});
}

TEST_CASE("a pupil too fine to simulate is refused") {
  const std::vector<Box> boxes{{0, 0, 1, 1}, {1, 0, 1, 1}, {4000, 0, 1, 1}};
  CHECK_THROWS_AS(pupil_behind(boxes, 8), InputError);
}

TEST_CASE("inversion gives the pseudo-inverse, less the weak modes") {
  const auto check = [](const Inversion& found, size_t modes, const std::vector<double>& expected) {
    CHECK(found.modes == modes);
    REQUIRE(found.control.shape == std::vector<size_t>{2, 3});
    for (size_t at = 0; at < 6; ++at) CHECK(found.control.values[at] == Approx(expected[at]).margin(1e-6));
  };
  check(invert_truncated(Array::from({3, 2}, {1, 2, 3, 4, 5, 6}), 0), 2,
        {-4.0 / 3, -1.0 / 3, 2.0 / 3, 13.0 / 12, 1.0 / 3, -5.0 / 12});
  // Of rank one, the pseudo-inverse is the transpose over the sum of squares.
  check(invert_truncated(Array::from({3, 2}, {1, 2, 2, 4, 3, 6}), 0), 1,
        {1.0 / 70, 2.0 / 70, 3.0 / 70, 2.0 / 70, 4.0 / 70, 6.0 / 70});
  const Array unequal = Array::from({3, 2}, {0, 10, 1, 0, 0, 0});
  check(invert_truncated(unequal, 0.09), 2, {0, 1, 0, 0.1, 0, 0});
  check(invert_truncated(unequal, 0.11), 1, {0, 0, 0, 0.1, 0, 0});
  check(invert_truncated(Array::from({3, 2}, {0, 0, 0, 0, 0, 0}), 0.1), 0, {0, 0, 0, 0, 0, 0});
}

}  // namespace
}  // namespace aortc::sim
