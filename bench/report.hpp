// Prints the results of `aortc bench`, as tables or as JSON.
#pragma once

#include "bench/machine.hpp"
#include "bench/trial.hpp"

namespace aortc::bench {

struct Row {
  const Trial* trial;
  Figures figures;
  std::string_view input;  // with --inputs
};

void print_json(const Machine& machine, std::span<const Row> rows);
void print_tables(const Machine& machine, std::span<const Row> rows);

}  // namespace aortc::bench
