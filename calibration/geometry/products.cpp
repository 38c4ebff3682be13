#include "calibration/geometry/products.hpp"

#include <spdlog/fmt/fmt.h>

#include <numbers>

#include "base/error.hpp"
#include "base/scratch_folder.hpp"
#include "base/text.hpp"
#include "calibration/geometry/overlay.hpp"
#include "cli/signature.hpp"
#include "formats/box_table.hpp"

namespace aortc::calibration {
namespace {

constexpr std::string_view kCommand = "calibrate geometry";

// Holds new files in a scratch folder, so that no old file is replaced until all are written.
class StagedFiles {
 public:
  explicit StagedFiles(const std::filesystem::path& beside) : folder_(absolute(beside).parent_path()) {}

  std::filesystem::path draft_of(const std::filesystem::path& target) {
    targets_.push_back(target);
    return folder_.path() / target.filename();
  }
  void commit() const {
    for (const auto& target : targets_) rename(folder_.path() / target.filename(), target);
  }

 private:
  ScratchFolder folder_;
  std::vector<std::filesystem::path> targets_;
};

std::string comment_lines(const FitsCards& cards, const std::string& summary) {
  std::string text;
  for (const FitsCard& card : cards) {
    const auto value = std::visit([](const auto& held) { return fmt::format("{}", held); }, card.value);
    text += fmt::format("# {} = {} / {}\n", card.key, printable(value), card.comment);
  }
  return text + "# " + summary + "\n";
}

Array box_array(const FoundBoxes& found) {
  std::vector<float> values;
  for (const Window& box : found.boxes) {
    for (const int number : {box.x0, box.y0, box.width, box.height})
      values.push_back(static_cast<float>(number));
  }
  return Array::from({found.boxes.size(), kBoxColumns.size()}, std::move(values));
}

Array mask_array(const FoundPupils& found) {
  const auto side = static_cast<size_t>(found.valid.width);
  return Array::from({side, side}, found.valid.values);
}

// How far the pupils are from lying whole pixels apart.
double misregistration_px(const FoundPupils& found) {
  const auto in_square = [&](size_t at) {
    return found.discs[at].centre - Point(found.x0[at], found.y0[at]);
  };
  double worst_px = 0;
  for (size_t at = 0; at < found.discs.size(); ++at) {
    for (size_t other = 0; other < at; ++other)
      worst_px = std::max(worst_px, std::abs(in_square(at) - in_square(other)));
  }
  return worst_px;
}

}  // namespace

GeometryFiles::GeometryFiles(const std::filesystem::path& out) : table(out), overlay(out), mask(out) {
  const std::string extension = lower_case(out.extension().string());
  if (extension == ".png" || extension == ".fits")
    throw InputError("--out", "",
                     fmt::format("found {}, expected a name for a CSV table", excerpt(out.string())));
  overlay.replace_extension(".png");
  mask.replace_filename(out.stem().string() + "-valid.fits");
}

std::string write_geometry(const FoundBoxes& found, const Image& frame, const GeometryFiles& files,
                           const FitsCards& cards) {
  const std::string summary = fmt::format(
      "{} boxes of {} px on a {} lattice: pitch {:.2f} px, rotation {:.2f} deg, scatter {:.2f} px; {} "
      "trimmed by "
      "the frame's edge, {} faint, stray or cut spots left out",
      found.boxes.size(), found.side_px, found.lattice.hexagonal ? "hexagonal" : "square",
      found.lattice.pitch_px(), std::arg(found.lattice.across) * 180 / std::numbers::pi, found.scatter_px,
      found.trimmed, found.left_out.size());
  StagedFiles drafts(files.table);
  write_new_text_file(
      drafts.draft_of(files.table),
      signed_table(kCommand, comment_lines(cards, summary) + box_table_text(box_array(found))));
  write_new_text_file(drafts.draft_of(files.overlay), overlay_png(frame, found, signature_text(kCommand)));
  drafts.commit();
  return fmt::format("{}\nwrote {} and {}\n", summary, printable(files.table.string()),
                     printable(files.overlay.string()));
}

std::string write_geometry(const FoundPupils& found, const Image& frame, const GeometryFiles& files,
                           const FitsCards& cards) {
  const int side = found.valid.width;
  const std::string summary =
      fmt::format("4 pupils {:.1f} px across, with {} valid pixels each, registered to {:.2f} px",
                  found.diameter_px(), found.valid_pixels(), misregistration_px(found));
  std::string table = comment_lines(cards, summary) + "x0,y0,width,height,x,y,diameter\n";
  std::vector<std::string> corners;
  for (size_t at = 0; at < found.discs.size(); ++at) {
    const Disc& disc = found.discs[at];
    table += fmt::format("{},{},{},{},{:.2f},{:.2f},{:.2f}\n", found.x0[at], found.y0[at], side, side,
                         disc.centre.real(), disc.centre.imag(), 2 * disc.radius_px);
    corners.push_back(fmt::format("[{}, {}]", found.x0[at], found.y0[at]));
  }
  StagedFiles drafts(files.table);
  write_new_text_file(drafts.draft_of(files.table), signed_table(kCommand, table));
  write_new_text_file(drafts.draft_of(files.overlay), overlay_png(frame, found, signature_text(kCommand)));
  write_fits(drafts.draft_of(files.mask), mask_array(found), cards);
  drafts.commit();
  const std::string mask = printable(files.mask.string());
  return fmt::format("{}\nwrote {}, {} and {}\npupils: {{origins: [{}], size: {}, valid: {}}}\n", summary,
                     printable(files.table.string()), mask, printable(files.overlay.string()),
                     fmt::join(corners, ", "), side, nlohmann::json(mask).dump());
}

Values geometry_values(const FoundBoxes& found, const std::string& sensor) {
  return {{"sensors." + sensor + ".subapertures", box_array(found)}};
}

Values geometry_values(const FoundPupils& found, const std::string& sensor) {
  std::vector<float> origins;
  for (size_t at = 0; at < found.discs.size(); ++at)
    origins.insert(origins.end(), {static_cast<float>(found.x0[at]), static_cast<float>(found.y0[at])});
  const std::string key = "sensors." + sensor + ".pupils";
  return {{key + ".origins", Array::from({found.discs.size(), 2}, std::move(origins))},
          {key + ".size", static_cast<double>(found.valid.width)},
          {key + ".valid", mask_array(found)}};
}

}  // namespace aortc::calibration
