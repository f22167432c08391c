#include "format/foreign_files.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cctype>
#include <vector>

#include "base/text.hpp"

namespace lungo {
namespace {

constexpr std::size_t kBytesLookedAt = 1024;

struct ForeignKind {
  std::vector<std::string_view> starts;  // In lower case.
  const char* name;
  const char* help;
};

const std::vector<ForeignKind> kKinds = {
    {{"version https://git-lfs"}, "a Git LFS pointer", "run `git lfs pull` in its repository"},
    {{"/annex/objects/"}, "a git-annex pointer", "run `git annex get` on it"},
    {{"<!doctype html", "<html", "<head", "<!--"},
     "an HTML page",
     "download the file itself, and not the page that shows it; on GitHub, that is `Raw`"},
    {{"<?xml"},
     "an XML document",
     "check the path; after a download, read it for the server's error"},
    {{"pk\x03\x04"},
     "a zip archive or a PyTorch checkpoint",
     "unpack an archive; a checkpoint is a model, or `--weights`"},
    {{"\x80\x02\x8a\x0a"},
     "a checkpoint in the format of PyTorch before 1.6",
     "load it and save it again, with a later PyTorch"},
    {{"\x1f\x8b"}, "compressed with gzip", "unpack it first"},
    {{"[net]"}, "a Darknet cfg", "make a net of it with `lungo import`"},
};

}  // namespace

void refuse_foreign_file(const std::string& path, std::string_view bytes, std::string_view wanted) {
  std::string start = decode_text(std::string(bytes.substr(0, kBytesLookedAt)));
  start.erase(0, start.find_first_not_of(" \t\n"));
  for (char& byte : start) byte = static_cast<char>(std::tolower(static_cast<unsigned char>(byte)));
  for (const ForeignKind& kind : kKinds) {
    for (const std::string_view signature : kind.starts) {
      if (!start.starts_with(signature)) continue;
      throw Error(fmt::format("`{}` is {}, not {}", path, kind.name, wanted), kind.help);
    }
  }
}

bool looks_binary(std::string_view bytes) {
  const std::string_view start = bytes.substr(0, kBytesLookedAt);
  const auto is_control = [](unsigned char byte) {
    return byte < ' ' && (byte < '\t' || byte > '\r');
  };
  return std::count_if(start.begin(), start.end(), is_control) > 2;
}

}  // namespace lungo
