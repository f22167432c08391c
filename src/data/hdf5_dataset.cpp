#include "data/hdf5_dataset.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <filesystem>
#include <list>
#include <mutex>

#include "base/files.hpp"
#include "base/full_library.hpp"
#include "base/overwrite.hpp"
#include "base/spelling.hpp"
#include "base/text.hpp"
#include "data/lines.hpp"
#include "format/hdf5_file.hpp"

namespace lungo {
namespace {

constexpr Index kMaxHdf5ListBytes = Index{64} << 20;
constexpr Index kBlockFloats = Index{1} << 18;
constexpr std::size_t kMostOpenFiles = 64;
constexpr std::size_t kMostBlocks = 8;

// The entry of `cache` that `matches`, or else a new one from `make`. The oldest makes way.
template <typename Entry, typename Matches, typename Make>
const Entry& cached(std::list<Entry>& cache, std::size_t most, const Matches& matches,
                    const Make& make) {
  const auto found = std::find_if(cache.begin(), cache.end(), matches);
  if (found != cache.end()) return *found;
  cache.push_front(make());
  if (cache.size() > most) cache.pop_back();
  return cache.front();
}

class Hdf5Dataset final : public Dataset {
 public:
  Hdf5Dataset(const std::string& list, std::vector<std::string> names, bool in_order,
              const Location& named_at)
      : names_(std::move(names)) {
    require_path(list, "list of HDF5 files", named_at);
    const auto text = read_text_file(list, "list of HDF5 files", kMaxHdf5ListBytes);
    if (text->text.starts_with("\x89HDF")) {
      throw Error(named_at,
                  fmt::format("`{}` is an HDF5 file, and `source` takes a list of them", list),
                  "name a text file that holds its path");
    }
    for (const Line& line : filled_lines(text->text)) {
      const std::filesystem::path beside = std::filesystem::path(list).parent_path() / line.text;
      std::error_code ignored;
      const bool only_beside =
          !std::filesystem::exists(line.text, ignored) && std::filesystem::exists(beside, ignored);
      add_file(only_beside ? beside.string() : std::string(line.text), {text, line.number});
    }
    if (starts_.back() == 0) {
      throw Error(named_at, fmt::format("the files of `{}` hold no rows", list),
                  "list at least one that does");
    }
    Index row_floats = 1;
    for (const Shape& shape : shapes_) row_floats += shape.count();
    block_rows_ = in_order ? std::max<Index>(kBlockFloats / row_floats, 1) : 1;
  }

  Index size() const override { return starts_.back(); }
  std::vector<Shape> sample_shapes() const override { return shapes_; }

  std::string describe(Index record) const override {
    const std::size_t file = file_of(record);
    return fmt::format("row {} of `{}`", record - starts_[file], paths_[file]);
  }

  void load(Index record, Random /*random*/, std::span<float* const> tops) const override {
    const std::size_t file = file_of(record);
    const Index first = record - (record - starts_[file]) % block_rows_;
    const std::lock_guard lock(mutex_);
    const Block& block = cached(
        blocks_, kMostBlocks, [&](const Block& held) { return held.first == first; },
        [&] { return read_block(file, first); });
    for (std::size_t top = 0; top < tops.size(); ++top) {
      const Index floats = shapes_[top].count();
      std::copy_n(block.tops[top].begin() + (record - first) * floats, floats, tops[top]);
    }
  }

 private:
  struct Block {
    Index first;
    std::vector<std::vector<float>> tops;
  };
  using OpenFile = std::pair<std::size_t, Hdf5File>;

  void add_file(const std::string& path, const Location& line) {
    const Hdf5File file = Hdf5File::open(path, "HDF5 data file", line);
    note_input(path);
    const std::vector<std::string> present = file.datasets();
    Index rows = 0;
    for (std::size_t top = 0; top < names_.size(); ++top) {
      const std::string& name = names_[top];
      if (std::ranges::count(present, name.substr(name.starts_with('/') ? 1 : 0)) == 0) {
        throw Error(
            line, fmt::format("`{}` has no dataset `{}`", path, name),
            suggest(name, present, "name each top after a dataset: " + quoted_list(present)));
      }
      const Shape shape = file.shape(name);
      if (top == 0 && shape.rank() > 0) rows = shape[0];
      if (paths_.empty()) shapes_.push_back(shape.slice(std::min(shape.rank(), 1)));
      if (const Shape wanted = Shape{rows}.append(shapes_[top]); shape != wanted) {
        throw Error(
            line,
            fmt::format("dataset `{}` of `{}` has shape {}, and {} is needed", name, path,
                        shape.str(), wanted.str()),
            "give a file's datasets the same number of rows, and the rows of all files one shape");
      }
    }
    paths_.push_back(path);
    starts_.push_back(starts_.back() + rows);
  }

  std::size_t file_of(Index record) const {
    return std::upper_bound(starts_.begin(), starts_.end(), record) - starts_.begin() - 1;
  }

  Block read_block(std::size_t file, Index first) const {
    const OpenFile& open = cached(
        open_, kMostOpenFiles, [&](const OpenFile& held) { return held.first == file; },
        [&] { return OpenFile(file, Hdf5File::open(paths_[file], "HDF5 data file")); });
    const Index rows = std::min(block_rows_, starts_[file + 1] - first);
    Block block{first};
    for (std::size_t top = 0; top < names_.size(); ++top) {
      block.tops.emplace_back(rows * shapes_[top].count());
      open.second.read_rows(names_[top], first - starts_[file], rows, block.tops.back().data());
    }
    return block;
  }

  std::vector<std::string> names_;
  std::vector<Shape> shapes_;
  std::vector<std::string> paths_;
  std::vector<Index> starts_ = {0};  // The first record of each file, and then the total.
  Index block_rows_ = 1;

  mutable std::mutex mutex_;
  mutable std::list<OpenFile> open_;
  mutable std::list<Block> blocks_;
};

}  // namespace

std::shared_ptr<const Dataset> open_hdf5_dataset(const std::string& list,
                                                 const std::vector<std::string>& names,
                                                 bool in_order, const Location& named_at) {
  return std::make_shared<const Hdf5Dataset>(list, names, in_order, named_at);
}
LUNGO_OFFER(open_hdf5_dataset);

}  // namespace lungo
