// Aligned columns, or the same as JSON, on standard output.
#pragma once

#include <cstdint>
#include <string>
#include <variant>
#include <vector>

#include "absl/strings/str_format.h"
#include "server/http/json_object.h"

namespace sennit::cli {

using server::JsonObject;

// On one line.
void PrintJson(const auto& value) { absl::PrintF("%s\n", JsonObject::Write(value)); }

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
