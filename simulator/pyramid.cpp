// A face passes one quadrant of the focal plane. In the pupil that is (1 +- i H) / 2 along each axis, where H
// is the Hilbert transform, so three matrix products give all four images with no padding and no wrap-around.
#include "simulator/pyramid.hpp"

#include <Eigen/Core>
#include <complex>
#include <numbers>

namespace aortc::sim {
namespace {

using Eigen::Index;
constexpr double kTurn = 2 * std::numbers::pi;

Eigen::MatrixXf hilbert_transform(Index samples) {
  return Eigen::MatrixXf::NullaryExpr(samples, samples, [](Index to, Index from) {
    return (to - from) % 2 == 0 ? 0 : 2 / (std::numbers::pi_v<float> * static_cast<float>(to - from));
  });
}

// The fraction of each pixel that each cell covers, where `cells` are centred on an image `cells_across`
// wide.
Eigen::MatrixXf binning(Index pixels, Index cells, size_t cells_across) {
  const double width_px = static_cast<double>(pixels) / static_cast<double>(cells_across);
  const double first_px = (static_cast<double>(pixels) - static_cast<double>(cells) * width_px) / 2;
  return Eigen::MatrixXf::NullaryExpr(pixels, cells, [&](Index pixel, Index cell) {
    const double low = first_px + static_cast<double>(cell) * width_px - static_cast<double>(pixel);
    return static_cast<float>(std::max(0.0, std::min(low + width_px, 1.0) - std::max(low, 0.0)));
  });
}

// Matrices over the pupil are indexed (x, y), and hold one value for each cell between four nodes.
class Pyramid final : public Optics {
 public:
  Pyramid(const Pupil& pupil, const PyramidLayout& layout, const PyramidLight& light)
      : layout_(layout),
        radians_per_um_(static_cast<float>(kTurn / light.wavelength_um)),
        aperture_(Eigen::ArrayXXf::NullaryExpr(
            static_cast<Index>(pupil.columns - 1), static_cast<Index>(pupil.rows - 1),
            [&](Index x, Index y) { return pupil.cell_is_lit(x, y) ? 1.0F : 0.0F; })),
        hilbert_x_(hilbert_transform(aperture_.rows())),
        hilbert_y_(hilbert_transform(aperture_.cols()).transpose()),
        binning_x_(binning(layout.images[0].width, aperture_.rows(), pupil.intervals())),
        binning_y_(binning(layout.images[0].height, aperture_.cols(), pupil.intervals()).transpose()) {
    // The modulation circle is sampled about once per spot width, with the same number of points on each
    // face.
    const int stops = std::max(1, 4 * static_cast<int>(std::ceil(kTurn * light.modulation_radius / 4)));
    const double radians_per_cell = kTurn * light.modulation_radius / static_cast<double>(pupil.intervals());
    const auto ramp = [&](Index cells, double direction) -> Eigen::VectorXcf {
      return Eigen::VectorXcf::NullaryExpr(cells, [&](Index at) {
        return std::polar(1.0F, static_cast<float>(direction * radians_per_cell * static_cast<double>(at)));
      });
    };
    for (int stop = 0; stop < stops; ++stop) {
      const double angle = kTurn * (stop + 0.5) / stops;
      tilts_.emplace_back(ramp(aperture_.rows(), std::cos(angle)), ramp(aperture_.cols(), std::sin(angle)));
    }
    photons_per_intensity_ = static_cast<float>(light.photons_per_pixel / (16 * stops));
  }

  void illuminate(const Wavefront& wavefront, std::vector<float>& photons) const override {
    const auto faces = intensities(field_of(wavefront));
    photons.assign(layout_.frame.pixels(), 0);
    Eigen::Map<Eigen::MatrixXf> frame(photons.data(), layout_.frame.width, layout_.frame.height);
    for (size_t face = 0; face < faces.size(); ++face) {
      const Box& image = layout_.images[face];
      const Eigen::MatrixXf narrowed = binning_x_ * faces[face];
      const Eigen::MatrixXf binned = narrowed * binning_y_;
      frame.block(image.x0, image.y0, image.width, image.height) += photons_per_intensity_ * binned;
    }
  }

 private:
  Eigen::MatrixXcf field_of(const Wavefront& wavefront) const {
    const Eigen::Map<const Eigen::MatrixXf> nodes(wavefront.data(), aperture_.rows() + 1,
                                                  aperture_.cols() + 1);
    return Eigen::MatrixXcf::NullaryExpr(aperture_.rows(), aperture_.cols(), [&](Index x, Index y) {
      return std::polar(aperture_(x, y), radians_per_um_ * nodes.block<2, 2>(x, y).mean());
    });
  }

  // The four images, summed over the modulation. They are 16 times too bright, which photons_per_intensity_
  // corrects.
  std::array<Eigen::MatrixXf, 4> intensities(const Eigen::MatrixXcf& field) const {
    std::array<Eigen::MatrixXf, 4> faces;
    faces.fill(Eigen::MatrixXf::Zero(field.rows(), field.cols()));
    for (const auto& [tilt_x, tilt_y] : tilts_) {
      const Eigen::MatrixXcf tilted = tilt_x.asDiagonal() * field * tilt_y.asDiagonal();
      const Eigen::MatrixXf real = tilted.real();
      const Eigen::MatrixXf imaginary = tilted.imag();
      const Eigen::MatrixXf real_x = hilbert_x_ * real;
      const Eigen::MatrixXf imaginary_x = hilbert_x_ * imaginary;
      const Eigen::MatrixXf real_y = real * hilbert_y_;
      const Eigen::MatrixXf imaginary_y = imaginary * hilbert_y_;
      const Eigen::MatrixXf real_xy = real_x * hilbert_y_;
      const Eigen::MatrixXf imaginary_xy = imaginary_x * hilbert_y_;
      for (size_t face = 0; face < faces.size(); ++face) {
        const float x = face % 2 == 0 ? -1 : 1;
        const float y = face / 2 == 0 ? -1 : 1;
        faces[face] += (real - x * imaginary_x - y * imaginary_y - x * y * real_xy).cwiseAbs2() +
                       (imaginary + x * real_x + y * real_y - x * y * imaginary_xy).cwiseAbs2();
      }
    }
    return faces;
  }

  PyramidLayout layout_;
  float radians_per_um_;
  float photons_per_intensity_ = 0;
  Eigen::ArrayXXf aperture_;
  Eigen::MatrixXf hilbert_x_, hilbert_y_, binning_x_, binning_y_;
  std::vector<std::pair<Eigen::VectorXcf, Eigen::VectorXcf>> tilts_;  // for each stop of the modulation
};

}  // namespace

std::unique_ptr<Optics> make_pyramid(const Pupil& pupil, const PyramidLayout& layout,
                                     const PyramidLight& light) {
  return std::make_unique<Pyramid>(pupil, layout, light);
}

}  // namespace aortc::sim
