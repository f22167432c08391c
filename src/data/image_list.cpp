#include "data/image_list.hpp"

#include <fmt/core.h>
#include <unistd.h>

#include <algorithm>
#include <charconv>
#include <climits>
#include <cmath>
#include <optional>

#include "base/files.hpp"
#include "base/number.hpp"
#include "base/text.hpp"
#include "data/lines.hpp"

namespace lungo {
namespace {

constexpr Index kMaxImageListBytes = Index{1} << 31;
constexpr std::size_t kMostFaults = 20;
constexpr std::string_view kSeparators = " \t,;";

bool exists(const std::string& path) {
  return access(path.c_str(), F_OK) == 0;
}

std::string_view unquoted(std::string_view text) {
  text = without_blanks(text);
  const bool quoted =
      text.size() >= 2 && text.front() == text.back() && (text[0] == '"' || text[0] == '\'');
  return quoted ? text.substr(1, text.size() - 2) : text;
}

// Spreadsheets write empty cells at the end of a row.
std::string_view without_last_separators(std::string_view text) {
  return without_blanks(text.substr(0, text.find_last_not_of(kSeparators) + 1));
}

// Takes "3.0" too, as data frames write it, and "3.0e+00", as NumPy does.
std::optional<int> whole_number(std::string_view text) {
  if (text.starts_with('+')) text.remove_prefix(1);
  int value = 0;
  const auto [end, failure] = std::from_chars(text.data(), text.data() + text.size(), value);
  const std::string_view rest = text.substr(end - text.data());
  if (rest.find_first_of("eE") != rest.npos) {
    const double exact = parse_number<double>(text).value_or(0.5);
    const bool fits = exact == std::floor(exact) && std::abs(exact) <= INT_MAX;
    return fits ? std::optional(static_cast<int>(exact)) : std::nullopt;
  }
  // "1.000" could be a thousand.
  const bool whole = rest.empty() || rest == ".0" || rest == ".00";
  return failure == std::errc() && whole ? std::optional(value) : std::nullopt;
}

// Just past the last separator, or 0 if there is none.
std::size_t last_field_start(std::string_view text) {
  constexpr std::string_view kNonBreakingSpace = "\u00A0";
  const std::size_t plain = text.find_last_of(kSeparators) + 1;
  const std::size_t other = text.rfind(kNonBreakingSpace);
  return other == std::string_view::npos ? plain
                                         : std::max(plain, other + kNonBreakingSpace.size());
}

std::optional<LabelledFile> parse_line(const Line& line) {
  const std::string_view text = without_last_separators(line.text);
  const std::size_t start = last_field_start(text);
  const std::optional<int> label = whole_number(unquoted(text.substr(start)));
  const std::string_view name = unquoted(without_last_separators(text.substr(0, start)));
  if (!label || name.empty()) return std::nullopt;
  return LabelledFile{.name = std::string(name), .label = *label, .line = line.number};
}

std::vector<LabelledFile> parse_list(const std::shared_ptr<const SourceFile>& list) {
  std::vector<LabelledFile> files;
  std::vector<Diagnostic> faults;
  for (const Line& line : filled_lines(list->text)) {
    if (without_last_separators(line.text).empty() || line.text.starts_with("# ")) continue;
    if (std::optional<LabelledFile> file = parse_line(line)) {
      files.push_back(std::move(*file));
      continue;
    }
    if (faults.size() == kMostFaults) {
      faults.back().notes.emplace_back("later lines have this fault too");
      break;
    }
    const Location place{list, line.number};
    const bool is_first = files.empty() && faults.empty();
    faults.push_back({fmt::format("line {} has no label", line.number),
                      place,
                      {},
                      fmt::format("write a path and a whole number, as in `cat.jpg 0`{}",
                                  is_first ? "; remove any heading" : "")});
  }
  if (!faults.empty()) throw Error(std::move(faults));
  if (files.empty()) {
    throw Error(fmt::format("image list `{}` names no image", list->path),
                "write a path and a label on each line, as in `cat.jpg 0`");
  }
  return files;
}

// Caffe puts the root before every name, even one that starts with a slash.
std::string locate(const std::string& root, std::string name) {
  const auto under_root = [&] { return root.empty() ? name : root + "/" + name; };
  if (name.find('\\') != std::string::npos && !exists(under_root())) {
    std::replace(name.begin(), name.end(), '\\', '/');
  }
  return name.starts_with('/') && !exists(under_root()) && exists(name) ? name : under_root();
}

// One root for the whole list, so that it never draws from two places.
std::string default_root(const std::string& list_path, const std::vector<LabelledFile>& files) {
  std::string beside = parent_folder(list_path);
  for (const LabelledFile& file : files) {
    if (file.name.starts_with('/')) continue;
    if (exists(locate("", file.name))) break;
    if (exists(locate(beside, file.name))) return beside;
  }
  return "";
}

}  // namespace

void locate_listed(std::vector<LabelledFile>& files, const std::string& list,
                   const std::string& root) {
  if (!root.empty()) require_path(root, "root folder");
  std::string base = root.empty() ? default_root(list, files) : root;
  while (base.size() > 1 && base.ends_with('/')) base.pop_back();
  for (LabelledFile& file : files) file.path = locate(base, file.name);
}

std::vector<LabelledFile> read_image_list(const std::string& path, const std::string& root) {
  std::vector<LabelledFile> files =
      parse_list(read_text_file(path, "image list", kMaxImageListBytes));
  locate_listed(files, path, root);
  return files;
}

}  // namespace lungo
