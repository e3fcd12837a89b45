// What may stand where in a report, worked out from the writer's own JSON form.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

namespace zemem::cli::reports {

struct Shape {
  enum class Kind : std::uint8_t {
    record,  // an object with fixed keys, a part for each
    map,     // an object with any keys, and one part for all
    tuple,   // an array with a part for each place
    list,    // an array with one part for all
    text,
    slots,  // text that is never shortened
    address,
    boolean,
    seconds,
    integer,
    count,
    line,
    stack_index,
    device_index,
  };

  Kind kind = Kind::text;
  std::string key;  // within a record
  bool nullable = false;
  bool bulky = false;  // a long list that merging does not need
  std::vector<Shape> parts;
};

const Shape& report_shape();
// "a list", "true or false"
const char* expectation(Shape::Kind kind);

}  // namespace zemem::cli::reports
