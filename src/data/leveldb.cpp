#include "data/leveldb.hpp"

#include <fmt/core.h>
#include <leveldb/db.h>

#include <filesystem>
#include <memory>

#include "base/temporary_folder.hpp"
#include "data/database_writer.hpp"
#include "lungo/error.hpp"

namespace lungo {
namespace {

namespace fs = std::filesystem;

// Even opening a LevelDB rewrites its log. So a double is opened, whose tables, which never change,
// are links.
void make_double(const std::string& original, const fs::path& folder) {
  std::error_code failure;
  for (fs::directory_iterator entry(original, failure);
       !failure && entry != fs::directory_iterator(); entry.increment(failure)) {
    const fs::path& file = entry->path();
    if (file.extension() == ".ldb" || file.extension() == ".sst") {
      fs::create_symlink(fs::absolute(file), folder / file.filename(), failure);
    } else if (file.filename() != "LOCK" && entry->is_regular_file()) {
      fs::copy_file(file, folder / file.filename(), failure);
    }
    if (failure) break;
  }
  if (failure) {
    throw Error(fmt::format("cannot read LevelDB `{}`: {}", original, failure.message()),
                "check that you may read its files");
  }
}

}  // namespace

Index copy_leveldb_to_lmdb(const std::string& from, const std::string& to) {
  const auto check = [&](const leveldb::Status& status) {
    if (status.ok()) return;
    throw Error(fmt::format("LevelDB `{}` is damaged: {}", from, status.ToString()),
                "copy it again, or convert the original data");
  };
  DatabaseWriter writer(to);
  const TemporaryFolder folder;
  make_double(from, folder.path());
  leveldb::Options options;
  options.paranoid_checks = true;
  options.max_open_files = 100;
  leveldb::DB* opened = nullptr;
  check(leveldb::DB::Open(options, folder.path(), &opened));
  const std::unique_ptr<leveldb::DB> database(opened);

  leveldb::ReadOptions once;
  once.verify_checksums = true;
  once.fill_cache = false;
  const std::unique_ptr<leveldb::Iterator> record(database->NewIterator(once));
  Index records = 0;
  for (record->SeekToFirst(); record->Valid(); record->Next(), ++records) {
    writer.put(record->key().ToString(), record->value().ToString());
  }
  check(record->status());
  if (records == 0) throw Error(fmt::format("LevelDB `{}` is empty", from), "check the path");
  writer.commit();
  return records;
}

}  // namespace lungo
