// Aligned columns on standard output.
#pragma once

#include <string>
#include <vector>

namespace sennit::cli {

using TableRow = std::vector<std::string>;

// Rows have equal lengths. Cells are made printable.
void PrintTable(std::vector<TableRow> rows);

}  // namespace sennit::cli
