#include "server/cli/table.h"

#include <algorithm>

#include "absl/strings/ascii.h"
#include "absl/strings/str_format.h"
#include "server/log.h"

namespace sennit::cli {

void PrintTable(std::vector<TableRow> rows) {
  std::vector<int> widths;
  for (TableRow& row : rows) {
    widths.resize(row.size());
    for (size_t i = 0; i < row.size(); ++i) {
      row[i] = server::Printable(row[i]);
      widths[i] = std::max(widths[i], static_cast<int>(row[i].size()));
    }
  }
  for (const TableRow& row : rows) {
    std::string line;
    for (size_t i = 0; i < row.size(); ++i) {
      absl::StrAppendFormat(&line, "%-*s  ", widths[i], row[i]);
    }
    absl::PrintF("%s\n", absl::StripTrailingAsciiWhitespace(line));
  }
}

}  // namespace sennit::cli
