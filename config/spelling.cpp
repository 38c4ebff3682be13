#include "config/spelling.hpp"

#include <algorithm>
#include <vector>

#include "base/text.hpp"
#include "config/keys.hpp"

namespace aortc {

size_t edit_distance(std::string_view first, std::string_view second) {
  constexpr size_t kMaxComparedBytes = 128;
  const std::string a = lower_case(first.substr(0, kMaxComparedBytes));
  const std::string b = lower_case(second.substr(0, kMaxComparedBytes));
  std::vector cost(a.size() + 1, std::vector<size_t>(b.size() + 1));
  for (size_t i = 0; i <= a.size(); ++i) {
    for (size_t j = 0; j <= b.size(); ++j) {
      if (i == 0 || j == 0) {
        cost[i][j] = i + j;
        continue;
      }
      cost[i][j] = std::min(
          {cost[i - 1][j] + 1, cost[i][j - 1] + 1, cost[i - 1][j - 1] + (a[i - 1] == b[j - 1] ? 0 : 1)});
      if (i > 1 && j > 1 && a[i - 1] == b[j - 2] && a[i - 2] == b[j - 1]) {
        cost[i][j] = std::min(cost[i][j], cost[i - 2][j - 2] + 1);
      }
    }
  }
  return cost[a.size()][b.size()];
}

std::optional<std::string> probably_meant(std::string_view word, std::span<const std::string> candidates) {
  const size_t letters = trimmed(word, "-").size();
  if (letters == 0 || candidates.empty()) return std::nullopt;
  const auto is_abbreviated = [&](const std::string& candidate) { return candidate.starts_with(word); };
  if (std::ranges::count_if(candidates, is_abbreviated) == 1)
    return *std::ranges::find_if(candidates, is_abbreviated);
  std::string best = nearest(word, candidates);
  // With more than a third of its letters wrong, it is another word.
  if (edit_distance(word, best) > std::max<size_t>(1, letters / 3)) return std::nullopt;
  return best;
}

}  // namespace aortc
