// Aligned columns, or the same as JSON, on standard output.
#pragma once

#include <cstdint>
#include <string>
#include <variant>
#include <vector>

namespace sennit::cli {

using TableRow = std::vector<std::string>;

// Rows have equal lengths. Cells are made printable.
void PrintTable(std::vector<TableRow> rows);

using Field = std::variant<int64_t, std::string>;

struct Listing {
  std::vector<std::string> columns;
  std::vector<std::vector<Field>> records;
};

// An array with an object for each record.
void PrintAsJson(const Listing& listing);
void PrintAsTable(const Listing& listing);

}  // namespace sennit::cli
