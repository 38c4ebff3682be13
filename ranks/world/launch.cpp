#include "ranks/world/launch.hpp"

#include <sched.h>
#include <unistd.h>

#include <cstdlib>

#include "base/text.hpp"

namespace aortc::ranks {
namespace {

// Unasked, the launcher confines each of two ranks to one core, which the loop would share with every other
// thread of its process.
void undo_default_binding() {
  const auto is_set = [](const char* name) { return std::getenv(name) != nullptr; };
  if (!is_set("OMPI_MCA_orte_bound_at_launch") || is_set("OMPI_MCA_hwloc_base_binding_policy") ||
      is_set("OMPI_MCA_rmaps_base_mapping_policy") || is_set("OMPI_MCA_orte_rankfile") ||
      is_set("OMPI_MCA_hwloc_base_cpu_list") || is_set("OMPI_MCA_hwloc_base_cpu_set"))
    return;
  cpu_set_t of_launcher;
  if (sched_getaffinity(getppid(), sizeof of_launcher, &of_launcher) == 0)
    sched_setaffinity(0, sizeof of_launcher, &of_launcher);
}

}  // namespace

size_t take_launched_ranks() {
  constexpr const char* kSizeVariable = "OMPI_COMM_WORLD_SIZE";
  const char* text = std::getenv(kSizeVariable);
  const double size = text != nullptr ? parse_number(text).value_or(1) : 1;
  if (!(size > 1)) return 1;
  unsetenv(kSizeVariable);
  undo_default_binding();
  return static_cast<size_t>(size);
}

}  // namespace aortc::ranks
