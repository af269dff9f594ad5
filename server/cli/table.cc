#include "server/cli/table.h"

#include <algorithm>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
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

void PrintAsJson(const Listing& listing) {
  std::vector<JsonObject> objects;
  for (const std::vector<Field>& record : listing.records) {
    JsonObject& object = objects.emplace_back();
    for (size_t i = 0; i < record.size(); ++i) {
      std::visit([&](const auto& value) { object.Add(listing.columns[i], value); }, record[i]);
    }
  }
  PrintJson(objects);
}

void PrintAsTable(const Listing& listing) {
  std::vector<TableRow> rows = {listing.columns};
  for (std::string& heading : rows.front()) absl::AsciiStrToUpper(&heading);
  for (const std::vector<Field>& record : listing.records) {
    TableRow& row = rows.emplace_back();
    for (const Field& field : record) {
      row.push_back(std::visit([](const auto& value) { return absl::StrCat(value); }, field));
    }
  }
  PrintTable(std::move(rows));
}

}  // namespace sennit::cli
