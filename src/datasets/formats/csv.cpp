// A table with an object in each row, as Roboflow exports it for TensorFlow and for RetinaNet.
#include <csv.h>
#include <fmt/core.h>

#include <algorithm>
#include <filesystem>
#include <map>
#include <set>

#include "base/files.hpp"
#include "base/text.hpp"
#include "base/unicode.hpp"
#include "data/file_tree.hpp"
#include "data/lines.hpp"
#include "datasets/formats/formats.hpp"
#include "datasets/formats/layouts/listing.hpp"

namespace lungo::datasets {
namespace {

using Cells = std::vector<std::string>;

struct CsvRow {
  Cells cells;
  int line = 0;
};

// Without the rows that are empty.
std::vector<CsvRow> parse_csv(std::string_view text, char delimiter) {
  std::vector<CsvRow> rows = {{.line = 1}};
  const auto add_cell = [](void* start, std::size_t size, void* all) {
    static_cast<std::vector<CsvRow>*>(all)->back().cells.emplace_back(
        without_blanks({static_cast<const char*>(start), size}));
  };
  const auto end_row = [](int /*terminator*/, void* all) {
    auto& so_far = *static_cast<std::vector<CsvRow>*>(all);
    so_far.push_back({.line = so_far.back().line + 1});
  };
  csv_parser parser{};
  csv_init(&parser, CSV_REPALL_NL);
  csv_set_delim(&parser, delimiter);
  csv_parse(&parser, text.data(), text.size(), add_cell, end_row, &rows);
  csv_fini(&parser, add_cell, end_row, &rows);
  csv_free(&parser);
  std::erase_if(
      rows, [](const CsvRow& row) { return std::ranges::all_of(row.cells, &std::string::empty); });
  return rows;
}

std::string column_name(const std::string& heading) {
  static const std::map<std::string, std::string> others = {
      {"file", "filename"}, {"image", "filename"},  {"path", "filename"}, {"imagepath", "filename"},
      {"label", "class"},   {"classname", "class"}, {"x1", "xmin"},       {"y1", "ymin"},
      {"x2", "xmax"},       {"y2", "ymax"}};
  std::string name = lower_case(heading);
  std::erase_if(name, [](char c) { return c == '_' || c == ' ' || c == '-'; });
  return others.contains(name) ? others.at(name) : name;
}

struct CsvTable {
  const std::string& cell(const CsvRow& row, const std::string& column) const {
    static const std::string none;
    const std::size_t place = std::ranges::find(columns, column) - columns.begin();
    return place < std::min(columns.size(), row.cells.size()) ? row.cells[place] : none;
  }

  Cells columns;
  std::vector<CsvRow> rows;  // After the heading.
};

// With a heading that names the corners, or else RetinaNet's six columns without one.
std::optional<CsvTable> table_in(std::string_view text) {
  for (const char delimiter : {',', ';', '\t'}) {
    CsvTable table{{}, parse_csv(text, delimiter)};
    for (auto row = table.rows.begin(); row != table.rows.end(); ++row) {
      if (row->cells.size() < 6) continue;
      table.columns.clear();
      std::ranges::transform(row->cells, std::back_inserter(table.columns), column_name);
      const bool is_heading = std::ranges::count(table.columns, "xmin") > 0;
      if (!is_heading && (row->cells.size() > 6 || !has_image_extension(row->cells[0]))) continue;
      if (is_heading) table.rows.erase(table.rows.begin(), row + 1);
      if (!is_heading) table.columns = {"filename", "xmin", "ymin", "xmax", "ymax", "class"};
      return table;
    }
  }
  return std::nullopt;
}

// An image without objects has a row with nothing but its name and size.
bool is_without_object(const CsvTable& table, const CsvRow& row) {
  return std::ranges::all_of(
      Cells{"class", "xmin", "ymin", "xmax", "ymax"},
      [&](const std::string& column) { return table.cell(row, column).empty(); });
}

Annotation annotation_of_rows(const CsvTable& table, const Indices& rows) {
  Annotation annotation;
  for (const Index r : rows) {
    const CsvRow& row = table.rows[r];
    const auto cell = [&](const char* column) { return table.cell(row, column); };
    const ImageSize size = stated_size(number_in(cell("width")), number_in(cell("height")));
    if (r == rows.front()) annotation.size = size;
    if (is_without_object(table, row)) continue;
    annotation.add(fmt::format("line {}", row.line), [&](MarkedObject& marked) {
      marked.class_name = class_name_in(cell("class"));
      if (size != annotation.size) throw Error("gives the image another size than its first row");
      if (!std::all_of(
              row.cells.begin() + std::min(std::ssize(row.cells), std::ssize(table.columns)),
              row.cells.end(), std::mem_fn(&std::string::empty))) {
        throw Error(fmt::format("has {} cells, and the table {} columns", row.cells.size(),
                                table.columns.size()));
      }
      int corner = 0;
      for (const char* side : {"xmin", "ymin", "xmax", "ymax"})
        marked.corners[corner++] = require_number(cell(side), side);
      for (const std::string& column : table.columns)
        apply_attribute(column, table.cell(row, column), marked);
    });
  }
  return annotation;
}

Listing read_csv(const std::string& path) {
  std::optional<CsvTable> found =
      table_in(read_text_file(path, "annotation", kMaxAnnotationBytes)->text);
  const char* const help = "start it with `filename,width,height,class,xmin,ymin,xmax,ymax`";
  if (!found) throw Error("it has no heading that names the corners of boxes", help);
  for (const char* column : {"filename", "class", "xmin", "ymin", "xmax", "ymax"}) {
    if (const auto count = std::ranges::count(found->columns, column); count != 1)
      throw Error(fmt::format("it has {} `{}` column", count == 0 ? "no" : "a second", column),
                  help);
  }
  const auto table = std::make_shared<const CsvTable>(std::move(*found));
  Listing listing;
  std::vector<Indices> rows;
  std::map<std::string, std::size_t> places;
  const auto rows_of = [&](const std::string& name) -> Indices& {
    const auto [place, is_new] =
        places.emplace(std::filesystem::path(with_slashes(name)).lexically_normal(), rows.size());
    if (is_new) listing.entries.push_back({name});
    return is_new ? rows.emplace_back() : rows[place->second];
  };
  std::set<std::string> names;
  for (Index r = 0; r < std::ssize(table->rows); ++r) {
    const CsvRow& row = table->rows[r];
    if (table->cell(row, "filename").empty())
      throw Error(fmt::format("line {} names no image", row.line));
    rows_of(table->cell(row, "filename")).push_back(r);
    const std::string& name = table->cell(row, "class");
    if (!name.empty() && visible(name) == name) names.insert(composed(name));
  }
  // Roboflow writes no row for an image without objects, but exports it beside the others.
  if (const std::string folder = parent_folder(path);
      path.ends_with("/_annotations.csv") || path == "_annotations.csv") {
    const bool are_beside = !rows.empty() && is_present(folder + "/" + listing.entries[0].name);
    for (const std::string& name : are_beside ? names_in(folder) : Cells{}) {
      if (has_image_extension(name)) rows_of(name);
    }
  }
  listing.categories = categories_named({names.begin(), names.end()});
  listing.annotation = [table, rows = std::move(rows)](Index i, ImageSize /*upright*/) {
    return annotation_of_rows(*table, rows[i]);
  };
  return listing;
}

bool is_csv_of_boxes(const std::string& file) {
  return table_in(head_of(file)).has_value();
}

bool recognises_csv(const std::string& path) {
  return has_file(path, ".csv", is_csv_of_boxes);
}

std::vector<Part> open_csv(const std::string& path, const ReadOptions& options) {
  return {open_listings(path, {"CSV", ".csv", is_csv_of_boxes, read_csv, /*sorts_classes*/ true},
                        options)};
}

}  // namespace

Format csv_format() {
  return {"csv", {"root"}, recognises_csv, open_csv, /*marks_objects*/ true};
}

}  // namespace lungo::datasets
