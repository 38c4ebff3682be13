// `aortc schema` prints the configuration's JSON Schema.
#include <spdlog/fmt/fmt.h>

#include <nlohmann/json.hpp>

#include "cli/command_line.hpp"
#include "config/json_schema.hpp"

namespace aortc {

void declare_schema(Command& command) {
  command.action([] {
    fmt::print("{}\n", json_schema().dump(2));
    return 0;
  });
}

}  // namespace aortc
