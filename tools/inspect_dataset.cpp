#include "inspect_dataset.hpp"

#include <fmt/core.h>

#include <filesystem>
#include <numeric>

#include "base/files.hpp"
#include "base/text.hpp"
#include "data/file_tree.hpp"
#include "data_flags.hpp"
#include "flags.hpp"
#include "report/dataset_page.hpp"
#include "report/page.hpp"
#include "table.hpp"
#include "verb.hpp"

DEFINE_int32(input_size, 320, "The longer side of the net's input, at which boxes are judged");

namespace lungo::tool {
namespace {

using Json = nlohmann::ordered_json;
using datasets::SplitCounts;

datasets::ReadOptions examining_options() {
  if (FLAGS_input_size < 1) throw UsageError("`--input_size` must be 1 or more");
  return data_options({}).read;
}

Index sum_of(const datasets::Indices& counts) {
  return std::accumulate(counts.begin(), counts.end(), Index{0});
}

}  // namespace

bool out_names_page() {
  return extension_of(FLAGS_out) == ".html";
}

Examination::Examination(const std::vector<std::string>& paths)
    : catalog_(paths, examining_options()) {
  const Replaces earlier_page = Replaces::output_marked(report::kPageMark);
  if (!FLAGS_out.empty()) {
    page_ =
        out_names_page() ? FLAGS_out : (std::filesystem::path(FLAGS_out) / "dataset.html").string();
    require_writable_folder(parent_folder(page_), "the output folder");
    require_replaceable(page_, earlier_page);
  }
  diagnosis_ = datasets::examine(catalog_, FLAGS_input_size);
  if (!page_.empty())
    write_file(page_, report::page_of(catalog_, diagnosis_, FLAGS_input_size), earlier_page);
}

Json Examination::counts() const {
  const std::vector<std::string>& names = catalog_.survey().class_names;
  Json splits = Json::array();
  for (const SplitCounts& split : diagnosis_.splits) {
    Json labels = Json::array();
    for (std::size_t c = 0; c < names.size(); ++c) {
      labels.push_back({{"name", names[c]},
                        {"objects", catalog_.has_objects() ? split.objects_by_class[c] : 0},
                        {"records", split.images_by_class[c]}});
    }
    splits.push_back({{"name", split.name},
                      {"records", split.images.size()},
                      {"objects", catalog_.has_objects() ? sum_of(split.objects_by_class) : 0},
                      {"labels", labels}});
  }
  Index records = 0;
  Index objects = 0;
  for (const Index i : catalog_.whole()) {
    const datasets::SurveyedImage& image = catalog_.survey().images[i];
    records += image.fault.empty() ? 1 : 0;
    objects += catalog_.has_objects() ? std::ssize(image.objects) : 0;
  }
  return {{"format", catalog_.parts()[0].format},
          {"records", records},
          {"objects", objects},
          {"classes", names.size()},
          {"splits", splits}};
}

void Examination::print_counts() const {
  constexpr std::size_t kMostRows = 1000;
  const std::vector<std::string>& names = catalog_.survey().class_names;
  std::vector<std::vector<std::string>> rows = {{""}, {"Images"}};
  for (std::size_t c = 0; c < std::min(names.size(), kMostRows); ++c) rows.push_back({names[c]});
  for (const SplitCounts& split : diagnosis_.splits) {
    rows[0].push_back(split.name.empty() ? "all" : split.name);
    rows[1].push_back(std::to_string(split.images.size()));
    for (std::size_t row = 2; row < rows.size(); ++row)
      rows[row].push_back(std::to_string(split.objects_by_class[row - 2]));
  }
  fmt::print("Format: {}\nThe images of each split, and its {} of each class:\n\n",
             catalog_.parts()[0].format, catalog_.has_objects() ? "objects" : "images");
  print_table(rows, 1);
  if (names.size() > kMostRows) fmt::print("and {} more\n", names.size() - kMostRows);
}

void Examination::print_findings(Json result) const {
  constexpr std::size_t kMostPrinted = 25;
  if (FLAGS_json) {
    Json& findings = result["findings"] = Json::array();
    for (const datasets::Finding& finding : diagnosis_.findings) {
      Json cases = Json::array();
      for (const auto& [text, images] : finding.cases) {
        Json files = Json::array();
        for (const Index i : images) files.push_back(catalog_.file(i));
        cases.push_back({{"text", text}, {"files", files}});
      }
      findings.push_back({{"kind", finding.kind}, {"message", finding.message}, {"cases", cases}});
    }
    if (!page_.empty()) result["page"] = page_;
    return print_json(result);
  }
  for (const datasets::Finding& finding : diagnosis_.findings) {
    fmt::print("\nfinding: {}\n", finding.message);
    for (std::size_t n = 0; n < std::min(finding.cases.size(), kMostPrinted); ++n)
      fmt::print("  {}\n", finding.cases[n].text);
    if (finding.cases.size() > kMostPrinted)
      fmt::print("  and {} more, which `--out` and `--json` list\n",
                 finding.cases.size() - kMostPrinted);
    fmt::print("help: {}\n", finding.help);
  }
  if (diagnosis_.findings.empty()) fmt::print("\nNothing was found that would spoil training\n");
  if (!page_.empty()) fmt::print("\nWrote `{}`\n", visible(page_));
}

}  // namespace lungo::tool
