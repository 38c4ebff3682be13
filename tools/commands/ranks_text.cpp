#include "tools/commands/ranks_text.hpp"

#include <spdlog/fmt/fmt.h>

#include "daemon/ranks/job.hpp"

namespace aortc {
namespace {

std::string block_text(const ranks::Share& share, Precision precision) {
  if (share.rows.count == 0) return "no block";
  const size_t slopes = share.column_count() - share.feedback;
  const size_t bytes =
      share.rows.count * (slopes * (precision == Precision::float16 ? 2 : 4) + share.feedback * 4);
  return fmt::format("rows {} to {} x {} slopes{}, {:.1f} MB", share.rows.first,
                     share.rows.first + share.rows.count - 1, slopes,
                     share.feedback > 0 ? fmt::format(" and {} fed back", share.feedback) : "",
                     static_cast<double>(bytes) / 1e6);
}

}  // namespace

std::vector<std::pair<std::string, std::string>> ranks_text(const Settings& settings,
                                                            const Parameters& parameters, size_t ranks) {
  ranks::check_ranks(settings, ranks);
  check_rank_cameras(settings, parameters, ranks);
  const ranks::RankPlan plan(settings, parameters, ranks);
  std::vector<std::pair<std::string, std::string>> lines{
      {"ranks", fmt::format("{}, which share the {}", ranks,
                            plan.split == ranks::Split::sensors ? "sensors" : "rows")}};
  for (size_t rank = 0; rank < ranks; ++rank) {
    std::vector<std::string> names;
    for (const size_t at : plan.cameras[rank]) names.push_back(parameters.sensors[at].name);
    const std::string engine =
        settings.has("ranks.engines") ? settings.texts("ranks.engines")[rank] : settings.text("engine");
    std::string text = fmt::format("engine {}; {}; {}", engine, fmt::join(names, ", "),
                                   block_text(plan.shares[rank], parameters.control.precision));
    if (rank == 0)
      text += parameters.control.has_basis() ? "; the basis, the law and the mirrors"
                                             : "; the law and the mirrors";
    lines.emplace_back(fmt::format("  rank {}", rank), text);
  }
  return lines;
}

}  // namespace aortc
