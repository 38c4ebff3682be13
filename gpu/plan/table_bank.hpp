// Brings one bank of tables on the GPU up to date, by writing only the tables that differ from what it holds.
#pragma once

#include <cstring>
#include <functional>
#include <span>
#include <vector>

#include "gpu/plan/table_layout.hpp"

namespace aortc {

// Copies values to an offset in a bank, and returns when they are in place.
using WriteTable = std::function<void(uint32_t offset, std::span<const float> values)>;

template <class Record>
std::vector<float> as_floats(std::span<const Record> records) {
  static_assert(sizeof(Record) % sizeof(float) == 0);
  std::vector<float> values(records.size_bytes() / sizeof(float));
  if (!values.empty()) std::memcpy(values.data(), records.data(), records.size_bytes());
  return values;
}

// Each bank needs its own: the idle one holds older values than those in use, or ones that were never
// adopted. It is for the change thread, since an update may free a sensor.
class TableBank {
 public:
  void update(const TableLayout& layout, const Parameters& parameters, const WriteTable& write);

 private:
  struct Contents {
    std::vector<float> reference, gain, limit;
    SharedList<SensorParameters> sensors;
  };

  Contents held_;
};

}  // namespace aortc
