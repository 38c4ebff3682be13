// Prints the progress and the result of `aortc tune`, as text or as JSON.
#pragma once

#include "bench/tune/search.hpp"

namespace aortc::tune {

// These two print a table that gains a line as each run ends.
void print_heading(const TuningTarget& target);
void print_run(const Knobs& knobs, const Outcome& outcome);
void print_conclusion(const Result& result, const std::string& file);

void print_json(const Result& result, const Tuning& tuning, const std::string& file, double elapsed_s);

}  // namespace aortc::tune
