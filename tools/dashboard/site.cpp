#include "tools/dashboard/site.hpp"

#include <charconv>

#include "base/error.hpp"
#include "base/text.hpp"
#include "tools/dashboard/assets.hpp"
#include "tools/dashboard/metrics.hpp"

namespace aortc::dashboard {
namespace {

Document json_document(const Json& json) {
  return {"application/json", json.dump(-1, ' ', false, Json::error_handler_t::replace)};
}

// Splits /loops/NUMBER/WHAT into that entry of the list and WHAT. The entry is null for any other path.
template <class Entry>
std::pair<Entry*, std::string> entry_at(std::list<Entry>& entries, const std::string& path) {
  const auto words = split(path, '/');
  if (!path.starts_with("/loops/") || words.size() != 4) return {};
  size_t number = entries.size();
  std::from_chars(words[2].data(), words[2].data() + words[2].size(), number);
  if (number >= entries.size()) return {};
  return {&*std::next(entries.begin(), static_cast<ptrdiff_t>(number)), std::string(words[3])};
}

Json overview_of(const Loops& loops) {
  Json all = Json::array();
  for (const Feed& feed : loops.feeds) all.push_back(feed.overview());
  for (size_t at = 0; const OrderLink& link : loops.order_links) all[at++]["control"] = link.overview();
  return all;
}

}  // namespace

std::optional<Document> Loops::get(const std::string& path) {
  if (path == "/metrics") return Document{"text/plain; version=0.0.4; charset=utf-8", metrics_of(feeds)};
  if (!path.starts_with("/loops/"))
    return path.starts_with('/') ? asset_named(path == "/" ? "index.html" : path.substr(1)) : std::nullopt;
  const auto [feed, what] = entry_at(feeds, path);
  if (feed == nullptr || what == "order") return std::nullopt;
  if (what == "overview") {
    feed->note_viewer();
    return json_document(overview_of(*this));
  }
  if (what == "detail") return json_document(feed->detail());
  if (what == "fault") return json_document(feed->fault_shapes());
  if (what == "sky") return json_document(feed->sky().detail());
  if (what == "layout") return Document{"application/json", feed->layout()};
  return Document{"application/octet-stream", feed->array(what)};
}

std::optional<Document> Loops::post(const std::string& path, const std::string& body) {
  if (path == "/unlock") return json_document(Json::object());  // the server has checked the token
  const auto [link, what] = entry_at(order_links, path);
  if (link == nullptr || what != "order") return std::nullopt;
  try {
    return json_document({{"number", link->give(Json::parse(body))}});
  } catch (const Json::exception&) {
    throw InputError("", "", "expected a JSON object with op, run and shown_ms, and with gain for that op");
  }
}

}  // namespace aortc::dashboard
