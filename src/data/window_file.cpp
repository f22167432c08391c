#include "data/window_file.hpp"

#include <fmt/core.h>

#include <cmath>
#include <sstream>

#include "base/files.hpp"
#include "base/text.hpp"
#include "data/lines.hpp"

namespace lungo {
namespace {

constexpr Index kMaxBytes = Index{2} << 30;
constexpr double kLargestNumber = 1 << 24;
constexpr const char* kLayout =
    "for each image give `# index`, its path, channels, height, width and the number of windows, "
    "and then a line `class overlap x1 y1 x2 y2` for each window";

class Reader {
 public:
  explicit Reader(std::shared_ptr<const SourceFile> file)
      : file_(std::move(file)), lines_(filled_lines(file_->text)) {}

  bool at_end() const { return next_ == lines_.size() && words_.rdbuf()->in_avail() <= 0; }
  Location where() const { return {file_, next_ == 0 ? 0 : lines_[next_ - 1].number}; }

  std::string line(const char* what) {
    if (next_ == lines_.size())
      throw Error(where(), fmt::format("the file ends before {}", what), kLayout);
    return std::string(lines_[next_++].text);
  }

  // Numbers may share a line, or have one each.
  double number(const char* what) {
    if (words_.rdbuf()->in_avail() <= 0) words_ = std::istringstream(line(what));
    double value = 0;
    if (!(words_ >> value) || std::abs(value) > kLargestNumber) {
      throw Error(where(), fmt::format("{} should stand here", what), kLayout);
    }
    return value;
  }
  int whole_number(const char* what) { return static_cast<int>(number(what)); }

 private:
  std::shared_ptr<const SourceFile> file_;
  std::vector<Line> lines_;
  std::size_t next_ = 0;
  std::istringstream words_;
};

}  // namespace

WindowFile read_window_file(const std::string& path, const std::string& root,
                            const Location& named_at) {
  require_path(path, "window file", named_at);
  Reader reader(read_text_file(path, "window file", kMaxBytes));
  WindowFile file;
  while (!reader.at_end()) {
    if (!reader.line("an image").starts_with('#'))
      throw Error(reader.where(), "an image should start here, with `#`", kLayout);
    const std::string name = reader.line("an image's path");
    file.images.push_back({name, root + name, 0, reader.where().line});
    file.channels = reader.whole_number("the number of channels");
    reader.number("the height");
    reader.number("the width");
    for (int count = reader.whole_number("the number of windows"); count > 0; --count) {
      const Window window{static_cast<int>(file.images.size()) - 1,
                          reader.whole_number("a class"),
                          static_cast<float>(reader.number("an overlap")),
                          reader.whole_number("x1"),
                          reader.whole_number("y1"),
                          reader.whole_number("x2"),
                          reader.whole_number("y2")};
      if (window.right < window.left || window.bottom < window.top) {
        throw Error(reader.where(), "this window ends before it starts",
                    "give its corners as x1 y1 x2 y2");
      }
      file.windows.push_back(window);
    }
  }
  if (file.windows.empty()) throw Error(reader.where(), "the file has no window", kLayout);
  return file;
}

}  // namespace lungo
