#include "transport/shm/shm_link.hpp"

#include <cstdlib>

#include "transport/shm/layout.hpp"
#include "transport/shm/shm_transport.hpp"

namespace aortc {
namespace {

// The choice never depends on which folders exist, because a mirror's journal is named after the path.
std::filesystem::path stream_folder() {
  const char* chosen = std::getenv("MILK_SHM_DIR");
  return std::filesystem::absolute(chosen != nullptr && *chosen != '\0' ? chosen : "/milk/shm");
}

class ShmLink final : public Link {
 public:
  explicit ShmLink(ShmOptions options) : options_(std::move(options)) {}

  std::string key() const override { return options_.key; }
  std::string address() const override { return options_.file.string(); }
  std::string canonical_address() const override { return canonical_file(options_.file); }
  std::string describe() const override {
    return "the stream " + address() + (options_.create ? ", made if missing" : "");
  }
  std::string noun() const override { return "a shared-memory stream"; }
  bool shareable() const override { return true; }
  bool holds_newest_only() const override { return true; }

  std::unique_ptr<Source> open_source(zmq::context_t& /*context*/, bool spin,
                                      const OpenWindow& open_window) const override {
    return make_shm_source(options_, spin, open_window);
  }

  std::unique_ptr<Sink> open_sink(const MessageHeader& shape) const override {
    return make_shm_sink(options_, shape);
  }

 private:
  const ShmOptions options_;
};

}  // namespace

LinkPtr read_shm_link(const LinkSection& section) {
  const Settings& settings = section.settings;
  const auto sink_flag = [&](const char* name) {
    return find_key(section.key + name) != nullptr && settings.flag(section.key + name);
  };
  const std::string key = section.key + ".shm";
  const std::filesystem::path folder = section.folder.empty() ? stream_folder() : section.folder;
  ShmOptions options{.key = key,
                     .origin = settings.given().at(key).origin,
                     .file = folder / (settings.text(key) + std::string(shm::kFileSuffix)),
                     .create = sink_flag(".create"),
                     .wait_for_driver = sink_flag(".wait_for_driver")};
  if (const std::string driver = section.key + ".driver";
      find_key(driver) != nullptr && settings.has(driver)) {
    if (!options.wait_for_driver)
      settings.fail(driver, "found it beside wait_for_driver: false, expected only one of them");
    options.driver_program = settings.text(driver);
  }
  if (settings.has("rate_hz")) options.period_ns = seconds_to_ns(1 / settings.number("rate_hz"));
  return std::make_shared<ShmLink>(std::move(options));
}

}  // namespace aortc
