#include "data/database.hpp"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/mman.h>
#include <unistd.h>

#include <cerrno>
#include <deque>
#include <filesystem>
#include <mutex>
#include <optional>
#include <system_error>

#include "base/files.hpp"
#include "base/log.hpp"
#include "base/text.hpp"
#include "data/leveldb.hpp"
#include "data/lmdb_file.hpp"

namespace lungo {
namespace {

namespace fs = std::filesystem;

constexpr const char* kMakeAgain = "copy it again, or make it again with `lungo convert`";

// Mapped pages count as the process's own. A small file may keep them all, and a larger one gives
// them up whenever it has touched a window's worth. They stay in the system's cache.
constexpr Index kLargestResidentFile = Index{64} << 20;
constexpr Index kWindowBytes = Index{16} << 20;
constexpr Index kBytesMappedAtOnce = Index{64} << 10;

class MappedWindow {
 public:
  void touch(std::string_view bytes) {
    const auto first = reinterpret_cast<std::uintptr_t>(bytes.data());
    if (touched_ > kWindowBytes) release();
    const bool is_near = first / kBytesMappedAtOnce == latest_ / kBytesMappedAtOnce;
    touched_ += std::ssize(bytes) + (is_near ? 0 : kBytesMappedAtOnce);
    latest_ = first;
    if (lowest_ == nullptr || bytes.data() < lowest_) lowest_ = bytes.data();
    highest_ = std::max(highest_, bytes.data() + bytes.size(), std::less());
  }

 private:
  void release() {
    const char* start = lowest_ - reinterpret_cast<std::uintptr_t>(lowest_) % getpagesize();
    madvise(const_cast<char*>(start), highest_ - start, MADV_DONTNEED);
    touched_ = 0;
  }

  const char* lowest_ = nullptr;
  const char* highest_ = nullptr;
  std::uintptr_t latest_ = 0;
  Index touched_ = 0;
};

std::string find_data_file(const std::string& path, const Location& named_at) {
  require_path(path, "LMDB", named_at);
  std::error_code failure;
  if (!fs::is_directory(path, failure)) return path;
  const fs::path folder(path);
  // Any failure other than absence is reported when the file is opened.
  if (fs::exists(folder / "data.mdb", failure) || failure) return folder / "data.mdb";
  if (is_leveldb(path)) {
    throw Error(named_at, fmt::format("`{}` is a LevelDB, and Lungo reads LMDB", path),
                fmt::format("run `lungo convert {} NEW_LMDB`, and name that instead", path));
  }
  throw Error(named_at, fmt::format("`{}` is not an LMDB: it holds no `data.mdb`", path),
              "name the folder that holds `data.mdb`, or make one with `lungo convert`");
}

// The start of a file, read-only. Throws std::system_error.
class FileMapping {
 public:
  FileMapping(const std::string& path, std::size_t bytes) : size_(bytes) {
    const int descriptor = ::open(path.c_str(), O_RDONLY | O_CLOEXEC);
    if (descriptor < 0) throw std::system_error(errno, std::generic_category());
    start_ = mmap(nullptr, bytes, PROT_READ, MAP_SHARED, descriptor, 0);
    const int failure = errno;
    close(descriptor);
    if (start_ == MAP_FAILED) throw std::system_error(failure, std::generic_category());
  }
  FileMapping(const FileMapping&) = delete;
  FileMapping& operator=(const FileMapping&) = delete;
  ~FileMapping() { munmap(start_, size_); }

  std::string_view bytes() const { return {static_cast<const char*>(start_), size_}; }

 private:
  void* start_ = nullptr;
  std::size_t size_;
};

}  // namespace

class Database::Reader {
 public:
  Reader(std::string path, Location named_at)
      : path_(std::move(path)), named_at_(std::move(named_at)) {
    try {
      open_file(find_data_file(path_, named_at_));
    } catch (const lmdb::Fault& fault) {
      throw explain(fault, "in its header");
    } catch (const std::system_error& failure) {
      throw Error(named_at_,
                  fmt::format("cannot open LMDB `{}`: {}", path_, failure.code().message()),
                  failure.code() == std::errc::not_enough_memory
                      ? "raise the limit on virtual memory (`ulimit -v`)"
                      : "check that you may read its `data.mdb`");
    }
    if (size() == 0) {
      throw Error(named_at_, fmt::format("LMDB `{}` is empty", path_),
                  "make it again with `lungo convert`");
    }
  }

  const std::string& path() const { return path_; }
  Index size() const { return static_cast<Index>(meta_.records.entries); }

  Record record(Index i) {
    LUNGO_CHECK(i >= 0 && i < size());
    const std::lock_guard lock(mutex_);
    try {
      while (std::ssize(index_) <= i) step();
      note_use(index_[i].value);
      cursor_->check_value(index_[i].value);
    } catch (const lmdb::Fault& fault) {
      throw explain(fault, fmt::format("at record {}", std::min<Index>(i, std::ssize(index_))));
    }
    return index_[i];
  }

  Index resident_bytes() const {
    return (is_large() ? kWindowBytes : mapped_bytes()) + size() * Index{sizeof(Record)};
  }

 private:
  Index mapped_bytes() const { return std::ssize(mapping_->bytes()); }
  bool is_large() const { return mapped_bytes() > kLargestResidentFile; }

  void note_use(std::string_view bytes) {
    if (is_large()) window_.touch(bytes);
  }

  void open_file(const std::string& file) {
    file_bytes_ = fs::file_size(file);
    if (file_bytes_ == 0) throw lmdb::Fault(lmdb::Fault::Kind::kNotLmdb);
    meta_ = lmdb::read_meta(FileMapping(file, std::min(file_bytes_, lmdb::kMostMetaBytes)).bytes());
    // A sparse file is as long as its writer's map, which is often a terabyte.
    mapping_.emplace(file, std::min(file_bytes_, meta_.used_bytes()));
    lmdb::require_whole(mapping_->bytes(), meta_);
    cursor_.emplace(mapping_->bytes(), meta_, meta_.records);
  }

  void step() {
    if (stopped_by_) throw lmdb::Fault(*stopped_by_);
    try {
      index_.push_back(cursor_->next());
    } catch (const lmdb::Fault& fault) {
      stopped_by_ = fault.kind;
      throw;
    }
    note_use(index_.back().key);
  }

  Error explain(const lmdb::Fault& fault, const std::string& place) const {
    constexpr const char* kWriteAsCaffe =
        "write each record under a key of its own in the unnamed table, as Caffe does";
    switch (fault.kind) {
      case lmdb::Fault::Kind::kNotLmdb:
        return {named_at_,
                fmt::format("`{}` is not an LMDB, or is truncated: its {} do not start like one",
                            path_, counted(static_cast<Index>(file_bytes_), "byte")),
                "name the folder that `lungo convert` wrote, or copy it again"};
      case lmdb::Fault::Kind::kTruncated:
        return {named_at_,
                fmt::format("LMDB `{}` is truncated: it has {} of {} bytes", path_, file_bytes_,
                            meta_.used_bytes()),
                kMakeAgain};
      case lmdb::Fault::Kind::kNamedTables:
        return {named_at_, fmt::format("LMDB `{}` has a named table {}", path_, place),
                kWriteAsCaffe};
      case lmdb::Fault::Kind::kDuplicateKeys:
        return {named_at_, fmt::format("LMDB `{}` was made with MDB_DUPSORT", path_),
                kWriteAsCaffe};
      case lmdb::Fault::Kind::kDamaged:
        break;
    }
    return {named_at_, fmt::format("LMDB `{}` is damaged {}", path_, place), kMakeAgain};
  }

  std::string path_;
  Location named_at_;
  std::uint64_t file_bytes_ = 0;
  lmdb::Meta meta_{};
  std::optional<FileMapping> mapping_;

  std::mutex mutex_;
  std::optional<lmdb::Cursor> cursor_;
  std::deque<Record> index_;                     // The records that the cursor has passed.
  std::optional<lmdb::Fault::Kind> stopped_by_;  // A cursor that failed cannot go on.
  MappedWindow window_;
};

Database::Database(const std::string& path, const Location& named_at)
    : reader_(std::make_unique<Reader>(path, named_at)) {}

Database::~Database() = default;

Index Database::size() const {
  return reader_->size();
}

Index Database::resident_bytes() const {
  return reader_->resident_bytes();
}

Record Database::record(Index i) const {
  return reader_->record(i);
}

std::string Database::describe(Index i) const {
  return fmt::format("record {} (key `{}`) of `{}`", i, visible(record(i).key), reader_->path());
}

}  // namespace lungo
