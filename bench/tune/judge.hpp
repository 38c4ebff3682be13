// Checks an engine's outputs for a sample against reference values. See "The method" in docs/timing.md.
#pragma once

#include "bench/tune/expected_product.hpp"
#include "bench/tune/subject.hpp"

namespace aortc::tune {

class OutputChecker {
 public:
  // Throws InputError for frames so dark that any product would pass.
  explicit OutputChecker(const TuningInput& subject);

  // Describes the first wrong value, in the order of the stages, or returns nothing if all are right.
  std::optional<std::string> fault_in(size_t sample, const EngineBuffers& buffers) const;

 private:
  struct Answer {
    std::vector<double> slopes, slope_tolerances;
    ExpectedProduct products, mapped;
  };

  const TuningInput& subject_;
  std::vector<Answer> answers_;  // one for each sample
};

}  // namespace aortc::tune
