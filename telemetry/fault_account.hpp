// Describes a fault on the telemetry thread: which mirrors caused it, and the shape that each mirror then
// had.
#pragma once

#include <memory>
#include <nlohmann/json_fwd.hpp>
#include <span>
#include <string>
#include <vector>

#include "telemetry/event.hpp"
#include "telemetry/layout.hpp"

namespace aortc {

class FaultAccount {
 public:
  // `commands` covers the actuators of all mirrors, as from FaultShapes. It may be empty.
  FaultAccount(const Event& event, std::vector<float> commands, std::shared_ptr<const Layout> layout);

  // The names of the mirrors that caused the fault. There are none if its cause lies elsewhere.
  std::vector<std::string> culprits() const;
  // The shapes of those mirrors in words, or of all mirrors if there are none.
  std::string shape_text() const;
  // The body of the topic `fault_shapes`.
  nlohmann::json to_json() const;

 private:
  // It is empty if the mirror's last command is not known.
  std::span<const float> shape_of(size_t mirror) const;
  bool is_culprit(size_t mirror) const { return (event_.culprits >> mirror & 1U) != 0; }
  bool is_position_known(size_t mirror) const { return (event_.unknown_positions >> mirror & 1U) == 0; }

  Event event_;
  std::vector<float> commands_;
  std::shared_ptr<const Layout> layout_;
};

}  // namespace aortc
