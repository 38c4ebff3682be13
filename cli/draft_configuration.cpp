#include "cli/draft_configuration.hpp"

#include <spdlog/fmt/fmt.h>
#include <unistd.h>

#include <memory>

#include "base/error.hpp"
#include "base/text.hpp"
#include "pipeline/parameters/load_configuration.hpp"

namespace aortc {

Settings load_draft(const std::filesystem::path& file, const std::string& text,
                    const std::function<void(const Settings&)>& check) {
  const std::string ending = fmt::format(".{}.draft", getpid());
  const std::string draft = file.string() + ending;
  write_new_text_file(draft, text);
  const std::unique_ptr<const char, int (*)(const char*)> remover(draft.c_str(), &unlink);
  try {
    Settings settings = load_configuration({.file = draft});
    if (check) check(settings);
    return settings;
  } catch (const InputError& error) {
    std::string_view problem = error.what();
    const size_t origin_end = problem.find(": ", problem.find(ending));
    if (origin_end == std::string_view::npos) throw;
    problem.remove_prefix(origin_end + 2);
    if (problem.starts_with(error.key() + ": ")) problem.remove_prefix(error.key().size() + 2);
    throw InputError("", error.key(), problem);
  }
}

}  // namespace aortc
