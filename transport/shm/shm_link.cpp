#include <cstdlib>

#include "transport/shm/layout.hpp"
#include "transport/shm/shm_transport.hpp"

namespace aortc {
namespace {

// It never depends on what exists, so that the name of the mirror's journal does not either.
std::filesystem::path stream_folder() {
  const char* chosen = std::getenv("MILK_SHM_DIR");
  return std::filesystem::absolute(chosen != nullptr && *chosen != '\0' ? chosen : "/milk/shm");
}

}  // namespace

ShmLink::ShmLink(const Settings& settings, const std::string& section)
    : key(section + ".shm"),
      file(stream_folder() / (settings.text(key) + std::string(shm::kFileSuffix))),
      create(settings.has(section + ".create") && settings.flag(section + ".create")),
      wait_for_driver(find_key(section + ".wait_for_driver") != nullptr &&
                      settings.flag(section + ".wait_for_driver")) {
  origin = settings.given().at(key).origin;
  if (settings.has("rate_hz")) period_ns = seconds_to_ns(1 / settings.number("rate_hz"));
}

}  // namespace aortc
