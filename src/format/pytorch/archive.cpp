#include "format/pytorch/archive.hpp"

#include <fmt/core.h>
#include <zip.h>

#include "base/full_library.hpp"
#include "base/text.hpp"
#include "base/units.hpp"

namespace lungo::pytorch {
namespace {

constexpr const char* kCopyCheckpointAgain = "copy or download the file again";

zip_t* open_zip(const std::string& bytes, const std::string& path) {
  zip_source_t* source = zip_source_buffer_create(bytes.data(), bytes.size(), 0, nullptr);
  if (zip_t* opened = zip_open_from_source(source, ZIP_RDONLY, nullptr)) return opened;
  zip_source_free(source);
  throw Error(
      fmt::format("`{}` starts as a PyTorch checkpoint does, but is cut short or damaged", path),
      kCopyCheckpointAgain);
}

class ZipArchive final : public Archive {
 public:
  ZipArchive(std::string bytes, std::string path);

  std::string read(const std::string& name, Index most_bytes) const override;
  bool has(const std::string& name) const override;
  Index bytes() const override { return std::ssize(bytes_); }

 private:
  std::string bytes_;
  std::string path_;
  std::unique_ptr<zip_t, void (*)(zip_t*)> zip_;
  std::string folder_;
};

ZipArchive::ZipArchive(std::string bytes, std::string path)
    : bytes_(std::move(bytes)), path_(std::move(path)), zip_(open_zip(bytes_, path_), zip_discard) {
  constexpr std::string_view kPickle = "data.pkl";
  const zip_int64_t index = zip_name_locate(zip_.get(), kPickle.data(), ZIP_FL_NODIR);
  if (index < 0) {
    throw Error(fmt::format("`{}` is a zip archive, not weights", path_),
                "unpack it, and give the weights that it holds");
  }
  folder_ = zip_get_name(zip_.get(), index, 0);
  folder_.resize(folder_.size() - kPickle.size());
}

bool ZipArchive::has(const std::string& name) const {
  return zip_name_locate(zip_.get(), (folder_ + name).c_str(), 0) >= 0;
}

std::string ZipArchive::read(const std::string& name, Index most_bytes) const {
  const auto damaged = [&] {
    return Error(fmt::format("in `{}`, `{}` is missing or damaged", path_, visible(name)),
                 kCopyCheckpointAgain);
  };
  zip_stat_t entry;
  if (zip_stat(zip_.get(), (folder_ + name).c_str(), 0, &entry) != 0) throw damaged();
  if (entry.size > static_cast<zip_uint64_t>(most_bytes)) {
    throw Error(fmt::format("in `{}`, `{}` unpacks to more than {}", path_, visible(name),
                            format_bytes(most_bytes)),
                "give the file as `torch.save` wrote it, with the model alone");
  }
  const std::unique_ptr<zip_file_t, int (*)(zip_file_t*)> file(
      zip_fopen_index(zip_.get(), entry.index, 0), zip_fclose);
  // The checksum is compared only by a read that reaches past the end.
  std::string content(entry.size, 0);
  char beyond = 0;
  if (!file || zip_fread(file.get(), content.data(), entry.size) != std::ssize(content) ||
      zip_fread(file.get(), &beyond, 1) != 0)
    throw damaged();
  return content;
}

}  // namespace

std::unique_ptr<const Archive> open_archive(std::string bytes, std::string path) {
  return std::make_unique<ZipArchive>(std::move(bytes), std::move(path));
}
LUNGO_OFFER(open_archive);

}  // namespace lungo::pytorch
