#include <fmt/core.h>

#include <algorithm>
#include <filesystem>

#include "base/files.hpp"
#include "base/overwrite.hpp"
#include "base/signals.hpp"
#include "data/file_tree.hpp"
#include "datasets/splits/split_names.hpp"
#include "datasets/writers/writer.hpp"

namespace lungo::datasets {
namespace {

namespace fs = std::filesystem;

class LmdbWriter : public DatasetWriter {
 public:
  explicit LmdbWriter(const std::vector<std::string>& paths) {
    for (const std::string& path : paths) add(path);
  }

  bool writes_files() const override { return false; }

  std::string start(const Split& split, const std::vector<Split>& /*splits*/) override {
    count_ = std::ssize(split.images);
    return paths_[started_++];
  }

  void put(Index position, Sample sample) override {
    writers_[started_ - 1]->put(
        record_key(position, count_, sample.name),
        sample.has_objects ? serialize(sample.record) : serialize(sample.record.datum));
  }

  void commit(const std::vector<DatabaseNotes>& notes) override {
    // A new training split beside an old test split could be a leak.
    for (const auto& writer : writers_) writer->flush();
    const SignalsBlocked all_or_none;
    for (std::size_t i = 0; i < writers_.size(); ++i) writers_[i]->commit(notes[i]);
  }

 protected:
  void add(const std::string& path) {
    paths_.push_back(path);
    writers_.push_back(std::make_unique<DatabaseWriter>(path));
  }
  void discard() { writers_.clear(); }
  const std::vector<std::string>& paths() const { return paths_; }

 private:
  std::vector<std::string> paths_;
  std::vector<std::unique_ptr<DatabaseWriter>> writers_;
  std::size_t started_ = 0;
  Index count_ = 0;
};

class LmdbFolderWriter final : public LmdbWriter {
 public:
  explicit LmdbFolderWriter(const std::string& folder)
      : LmdbWriter({}), folder_(folder), is_new_(!is_present(folder)) {
    if (is_database(folder)) {
      throw Error(fmt::format("`{}` is an LMDB, and `--split=all` writes a folder of them", folder),
                  "name another folder");
    }
    require_creatable_folder(folder, "the output folder");
    for (const std::string& path : earlier_splits()) require_replaceable(path + "/data.mdb");
  }
  ~LmdbFolderWriter() override {
    discard();
    std::error_code ignored;
    if (is_new_) fs::remove(folder_, ignored);  // Only if it is empty.
  }

  std::string start(const Split& split, const std::vector<Split>& splits) override {
    if (paths().empty()) open(splits);
    return LmdbWriter::start(split, splits);
  }

 private:
  std::vector<std::string> earlier_splits() const {
    std::vector<std::string> found;
    if (is_new_) return found;
    for (const std::string& name : names_in(folder_)) {
      if (split_kind(name) != SplitKind::kNone && is_database(folder_ / name))
        found.push_back(folder_ / name);
    }
    return found;
  }

  void open(const std::vector<Split>& splits) {
    for (const Split& split : splits) add(folder_ / (written_name(split, splits) + "_lmdb"));
    for (const std::string& path : earlier_splits()) {
      if (std::ranges::count(paths(), path) > 0) continue;
      throw Error(
          fmt::format("`{}` is of an earlier division, and would stay beside the new one", path),
          "move it away, or name another folder");
    }
  }

  fs::path folder_;
  bool is_new_;
};

}  // namespace

std::unique_ptr<DatasetWriter> lmdb_writer(const std::vector<std::string>& paths) {
  return std::make_unique<LmdbWriter>(paths);
}

std::unique_ptr<DatasetWriter> lmdb_folder_writer(const std::string& folder) {
  return std::make_unique<LmdbFolderWriter>(folder);
}

std::string written_name(const Split& split, const std::vector<Split>& splits) {
  const SplitKind kind = split_kind(split.name);
  const auto of_kind = [&](const Split& other) { return split_kind(other.name) == kind; };
  if (kind != SplitKind::kNone && std::ranges::count_if(splits, of_kind) == 1)
    return usual_name(kind);
  std::string name = split.name;
  std::ranges::replace(name, '/', '_');
  return name.starts_with('.') ? "_" + name : name;
}

}  // namespace lungo::datasets
