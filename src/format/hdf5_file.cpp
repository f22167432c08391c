#include "format/hdf5_file.hpp"

#include <fmt/core.h>
#include <hdf5.h>

#include <algorithm>
#include <mutex>
#include <utility>

#include "base/files.hpp"
#include "base/full_library.hpp"
#include "base/overwrite.hpp"
#include "base/spelling.hpp"
#include "base/text.hpp"

namespace lungo {
namespace {

constexpr const char* kMakeAgain = "check the path, and copy or make the file again";
constexpr const char* kMakeRoom = "choose a place that you may write in, on a disk with free space";

// Also stops the library from printing its errors, which some builds set for each thread.
[[nodiscard]] std::unique_lock<std::recursive_mutex> lock_library() {
  static std::recursive_mutex mutex;
  std::unique_lock lock(mutex);
  H5Eset_auto2(H5E_DEFAULT, nullptr, nullptr);
  return lock;
}

// Owns an identifier of any kind. A negative one stands for a failure.
class Handle {
 public:
  explicit Handle(hid_t id) : id_(id) {}
  Handle(const Handle&) = delete;
  Handle& operator=(const Handle&) = delete;
  ~Handle() {
    if (id_ >= 0) H5Idec_ref(id_);
  }
  hid_t get() const { return id_; }

 private:
  hid_t id_;
};

std::string last_reason() {
  std::string reason;
  const auto keep_innermost = [](unsigned depth, const H5E_error2_t* error, void* kept) {
    if (depth == 0 && error->desc != nullptr) *static_cast<std::string*>(kept) = error->desc;
    return herr_t{0};
  };
  H5Ewalk2(H5E_DEFAULT, H5E_WALK_UPWARD, keep_innermost, &reason);
  return reason.substr(0, reason.find('\n'));
}

std::vector<hsize_t> extents(const Shape& shape) {
  return {shape.begin(), shape.end()};
}

// What makes an object need more than its own file, or nothing.
std::string_view outside_need(hid_t group, const char* name, const H5L_info_t& link) {
  if (link.type == H5L_TYPE_SOFT) return {};
  if (link.type != H5L_TYPE_HARD) return "is a link to another file";
  const Handle object(H5Oopen(group, name, H5P_DEFAULT));
  if (H5Iget_type(object.get()) != H5I_DATASET) return {};
  const Handle storage(H5Dget_create_plist(object.get()));
  if (H5Pget_layout(storage.get()) == H5D_VIRTUAL || H5Pget_external_count(storage.get()) > 0)
    return "has its values in another file";
  for (int i = 0; i < H5Pget_nfilters(storage.get()); ++i) {
    if (H5Pget_filter2(storage.get(), i, nullptr, nullptr, nullptr, 0, nullptr, nullptr) >
        H5Z_FILTER_SCALEOFFSET)
      return "needs a filter that HDF5 would load as a plugin";
  }
  return {};
}

}  // namespace

// An open dataset of numbers. The library is locked for as long as it lives.
class Hdf5File::Dataset {
 public:
  Dataset(const Hdf5File& file, const std::string& name)
      : file_(file), name_(name), handle_(H5Dopen2(file.id_, name.c_str(), H5P_DEFAULT)) {
    if (handle_.get() < 0) throw missing();
    const H5T_class_t type = H5Tget_class(Handle(H5Dget_type(handle_.get())).get());
    if (type != H5T_FLOAT && type != H5T_INTEGER) {
      throw fault("does not hold numbers", "save it as floats or integers");
    }
  }

  Shape shape() const {
    std::vector<hsize_t> dims(H5S_MAX_RANK);
    const Handle space(H5Dget_space(handle_.get()));
    const int rank = H5Sget_simple_extent_dims(space.get(), dims.data(), nullptr);
    if (rank < 0) throw file_.failure("read", kMakeAgain);
    try {
      return Shape(std::vector<Index>(dims.begin(), dims.begin() + rank));
    } catch (const Error& error) {
      throw fault("is too large: " + error.diagnostics().front().message, "save a smaller one");
    }
  }

  void read_all(float* values) const {
    if (H5Dread(handle_.get(), H5T_NATIVE_FLOAT, H5S_ALL, H5S_ALL, H5P_DEFAULT, values) < 0) {
      throw file_.failure("read", kMakeAgain);
    }
  }

  void read_rows(Index first, Index count, float* values) const {
    const Shape whole = shape();
    if (whole.rank() == 0 || first < 0 || first + count > whole[0]) {
      throw fault(fmt::format("has shape {}, and so no row {}", whole.str(), first + count - 1),
                  "give every dataset the same number of rows");
    }
    transfer_rows(first, whole.with(0, count), [&](hid_t in_memory, hid_t in_file) {
      if (H5Dread(handle_.get(), H5T_NATIVE_FLOAT, in_memory, in_file, H5P_DEFAULT, values) < 0) {
        throw file_.failure("read", kMakeAgain);
      }
    });
  }

  void append_rows(const Shape& rows, const float* values) const {
    const Shape before = shape();
    if (before.slice(1) != rows.slice(1)) {
      throw fault(fmt::format("has shape {}, so {} cannot be added", before.str(), rows.str()),
                  "write rows of one shape");
    }
    if (H5Dset_extent(handle_.get(), extents(before.with(0, before[0] + rows[0])).data()) < 0) {
      throw file_.failure("write", kMakeRoom);
    }
    transfer_rows(before[0], rows, [&](hid_t in_memory, hid_t in_file) {
      if (H5Dwrite(handle_.get(), H5T_NATIVE_FLOAT, in_memory, in_file, H5P_DEFAULT, values) < 0) {
        throw file_.failure("write", kMakeRoom);
      }
    });
  }

 private:
  template <typename Transfer>
  void transfer_rows(Index first, const Shape& rows, const Transfer& transfer) const {
    if (rows.count() == 0) return;
    std::vector<hsize_t> start(rows.rank());
    start[0] = first;
    const std::vector<hsize_t> counts = extents(rows);
    const Handle in_memory(H5Screate_simple(rows.rank(), counts.data(), nullptr));
    const Handle in_file(H5Dget_space(handle_.get()));
    H5Sselect_hyperslab(in_file.get(), H5S_SELECT_SET, start.data(), nullptr, counts.data(),
                        nullptr);
    transfer(in_memory.get(), in_file.get());
  }

  Error fault(const std::string& what, std::string help) const {
    return {file_.named_at_, fmt::format("dataset `{}` of {} {}", name_, file_.description_, what),
            std::move(help)};
  }

  Error missing() const {
    constexpr std::size_t kMostListed = 10;
    std::vector<std::string> names = file_.datasets();
    const std::string help = suggest(name_, names, "use the name of one that it has");
    names.resize(std::min(names.size(), kMostListed));
    return Error(file_.named_at_, fmt::format("{} has no dataset `{}`", file_.description_, name_),
                 help)
        .with_note("it has " + (names.empty() ? "none" : quoted_list(names, "and")));
  }

  std::unique_lock<std::recursive_mutex> lock_ = lock_library();
  const Hdf5File& file_;
  std::string name_;
  Handle handle_;
};

Hdf5File::Hdf5File(std::int64_t id, std::string description, Location named_at)
    : id_(id), description_(std::move(description)), named_at_(std::move(named_at)) {}

Hdf5File Hdf5File::open(const std::string& path, std::string_view what, const Location& named_at) {
  require_path(path, what, named_at);
  const auto lock = lock_library();
  Hdf5File file(H5Fopen(path.c_str(), H5F_ACC_RDONLY, H5P_DEFAULT),
                fmt::format("{} `{}`", what, path), named_at);
  if (file.id_ < 0) throw file.failure("read", kMakeAgain);
  return file;
}

Hdf5File Hdf5File::create(const std::string& path, std::string_view what,
                          const Location& named_at) {
  constexpr std::string_view kMark = "Written by Lungo";
  const auto is_marked = [&](const std::string& earlier) {
    if (!starts_like_hdf5(peek_file(earlier))) return false;
    const Hdf5File file = open(earlier, what);
    const auto lock = lock_library();
    std::array<char, 32> comment{};
    return H5Oget_comment(file.id_, comment.data(), comment.size() - 1) > 0 &&
           comment.data() == kMark;
  };
  require_replaceable(path, {is_marked});
  const auto lock = lock_library();
  Hdf5File file(H5Fcreate(path.c_str(), H5F_ACC_TRUNC, H5P_DEFAULT, H5P_DEFAULT),
                fmt::format("{} `{}`", what, path), named_at);
  if (file.id_ < 0) throw file.failure("create", kMakeRoom);
  H5Oset_comment(file.id_, kMark.data());
  return file;
}

Hdf5File::Hdf5File(Hdf5File&& other) noexcept
    : Hdf5File(std::exchange(other.id_, H5I_INVALID_HID), std::move(other.description_),
               std::move(other.named_at_)) {}

Hdf5File& Hdf5File::operator=(Hdf5File&& other) noexcept {
  std::swap(id_, other.id_);
  std::swap(description_, other.description_);
  std::swap(named_at_, other.named_at_);
  return *this;
}

Hdf5File::~Hdf5File() {
  if (id_ < 0) return;
  const auto lock = lock_library();
  H5Fclose(id_);
}

std::vector<std::string> Hdf5File::datasets() const {
  const auto lock = lock_library();
  std::vector<std::string> names;
  const auto keep_dataset = [](hid_t group, const char* name, const H5L_info_t*, void* kept) {
    if (H5Iget_type(Handle(H5Oopen(group, name, H5P_DEFAULT)).get()) == H5I_DATASET) {
      static_cast<std::vector<std::string>*>(kept)->emplace_back(name);
    }
    return herr_t{0};
  };
  if (H5Lvisit(id_, H5_INDEX_NAME, H5_ITER_INC, keep_dataset, &names) < 0) {
    throw failure("read", kMakeAgain);
  }
  return names;
}

void Hdf5File::require_self_contained() const {
  const auto lock = lock_library();
  std::string fault;
  const auto judge = [](hid_t group, const char* name, const H5L_info_t* link, void* kept) {
    const std::string_view need = outside_need(group, name, *link);
    if (need.empty()) return herr_t{0};
    *static_cast<std::string*>(kept) = fmt::format("`{}` {}", visible(name), need);
    return herr_t{1};
  };
  if (H5Lvisit(id_, H5_INDEX_NAME, H5_ITER_INC, judge, &fault) < 0)
    throw failure("read", kMakeAgain);
  if (fault.empty()) return;
  throw Error(named_at_, fmt::format("in {}, {}", description_, fault),
              "save the values in the file itself, plain or with gzip");
}

Shape Hdf5File::shape(const std::string& dataset) const {
  return Dataset(*this, dataset).shape();
}

void Hdf5File::read_rows(const std::string& dataset, Index first, Index count,
                         float* values) const {
  Dataset(*this, dataset).read_rows(first, count, values);
}

std::vector<float> Hdf5File::read(const std::string& dataset) const {
  const Dataset opened(*this, dataset);
  std::vector<float> values(opened.shape().count());
  if (!values.empty()) opened.read_all(values.data());
  return values;
}

void Hdf5File::append_rows(const std::string& dataset, const Shape& shape, const float* values) {
  const auto lock = lock_library();
  const Shape rows = shape.rank() == 0 ? Shape{1} : shape;
  if (H5Lexists(id_, dataset.c_str(), H5P_DEFAULT) <= 0) create_dataset(dataset, rows);
  Dataset(*this, dataset).append_rows(rows, values);
  if (H5Fflush(id_, H5F_SCOPE_LOCAL) < 0) throw failure("write", kMakeRoom);
}

// Only a dataset that is stored in chunks can grow.
void Hdf5File::create_dataset(const std::string& name, const Shape& shape) {
  constexpr Index kValuesInChunk = 1 << 14;
  std::vector<hsize_t> chunk = extents(shape);
  std::replace(chunk.begin(), chunk.end(), hsize_t{0}, hsize_t{1});
  chunk[0] = std::max<Index>(1, kValuesInChunk / std::max<Index>(1, shape.count(1)));
  std::vector<hsize_t> largest = chunk;
  largest[0] = H5S_UNLIMITED;

  const Handle space(
      H5Screate_simple(shape.rank(), extents(shape.with(0, 0)).data(), largest.data()));
  const Handle storage(H5Pcreate(H5P_DATASET_CREATE));
  H5Pset_chunk(storage.get(), shape.rank(), chunk.data());
  const Handle link(H5Pcreate(H5P_LINK_CREATE));
  H5Pset_create_intermediate_group(link.get(), 1);
  const Handle dataset(H5Dcreate2(id_, name.c_str(), H5T_NATIVE_FLOAT, space.get(), link.get(),
                                  storage.get(), H5P_DEFAULT));
  if (dataset.get() < 0) throw failure("write", kMakeRoom);
}

Error Hdf5File::failure(std::string_view action, std::string help) const {
  std::string reason = last_reason();
  if (reason == "file signature not found") reason = "it is not an HDF5 file";
  if (reason.starts_with("truncated file")) reason = "it is cut short";
  return {named_at_, fmt::format("cannot {} {}: {}", action, description_, reason),
          std::move(help)};
}

RowAppender create_hdf5_output(const std::string& path, const Location& named_at) {
  return std::bind_front(&Hdf5File::append_rows, std::make_shared<Hdf5File>(Hdf5File::create(
                                                     path, "HDF5 output file", named_at)));
}
LUNGO_OFFER(create_hdf5_output);

}  // namespace lungo
