#include <spdlog/fmt/fmt.h>

#include <nlohmann/json.hpp>

#include "config/json_schema.hpp"
#include "tools/command_line.hpp"

namespace aortc {

void declare_schema(Command& command) {
  command.action([] {
    fmt::print("{}\n", json_schema().dump(2));
    return 0;
  });
}

}  // namespace aortc
