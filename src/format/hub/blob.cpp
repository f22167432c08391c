#include "format/hub/blob.hpp"

#include <fmt/core.h>
#include <openssl/evp.h>
#include <sys/file.h>
#include <unistd.h>

#include <array>

#include "base/files.hpp"
#include "base/log.hpp"

namespace lungo::hub {
namespace {

namespace fs = std::filesystem;

// A small file lies in git itself, which hashes it after a header.
bool has_checksum(const fs::path& path, const std::string& hash) {
  const bool is_gits = is_commit_hash(hash);
  const std::unique_ptr<EVP_MD_CTX, decltype(&EVP_MD_CTX_free)> context(EVP_MD_CTX_new(),
                                                                        EVP_MD_CTX_free);
  LUNGO_CHECK(EVP_DigestInit(context.get(), is_gits ? EVP_sha1() : EVP_sha256()) == 1);
  const auto add = [&](std::string_view bytes) {
    return EVP_DigestUpdate(context.get(), bytes.data(), bytes.size()) == 1;
  };
  if (is_gits) add(fmt::format("blob {}", fs::file_size(path)) + '\0');
  read_in_chunks(path, "downloaded file", add);

  std::array<unsigned char, EVP_MAX_MD_SIZE> digest{};
  unsigned size = 0;
  EVP_DigestFinal(context.get(), digest.data(), &size);
  std::string found;
  for (unsigned i = 0; i < size; ++i) found += fmt::format("{:02x}", digest[i]);
  return found == hash;
}

void require_written(bool succeeded, const fs::path& path) {
  if (!succeeded)
    throw fs::filesystem_error("cannot write", path, {errno, std::generic_category()});
}

void remove_killed_downloads(const fs::path& blob) {
  for (const fs::directory_entry& entry : fs::directory_iterator(blob.parent_path())) {
    if (entry.path().string().starts_with(blob.string()) &&
        entry.path().extension() == ".incomplete")
      fs::remove(entry);
  }
}

}  // namespace

bool has_whole_blob(const HubCache& cache, const std::string& hash) {
  std::error_code ignored;
  return fs::is_regular_file(cache.blob(hash), ignored) && has_checksum(cache.blob(hash), hash);
}

BlobWriter::File BlobWriter::open(const fs::path& path) {
  fs::create_directories(path.parent_path());
  File file(std::fopen(path.c_str(), "we"), std::fclose);
  require_written(file != nullptr, path);
  return file;
}

BlobWriter::BlobWriter(const HubCache& cache, std::string hash)
    : hash_(std::move(hash)),
      path_(cache.blob(hash_)),
      lock_(open(cache.lock(hash_))),
      incomplete_(incomplete_path_for(path_)) {
  fs::create_directories(path_.parent_path());
  // On a file system without locks, each process downloads a copy of its own.
  if (flock(fileno(lock_.get()), LOCK_EX) == 0) remove_killed_downloads(path_);
  file_ = open(incomplete_.path());
}

void BlobWriter::write(std::string_view bytes) {
  require_written(std::fwrite(bytes.data(), 1, bytes.size(), file_.get()) == bytes.size(), path_);
}

bool BlobWriter::commit() {
  require_written(std::fflush(file_.get()) == 0 && fsync(fileno(file_.get())) == 0, path_);
  if (!has_checksum(incomplete_.path(), hash_)) return false;
  fs::rename(incomplete_.path(), path_);
  sync_parent_folder(path_);
  return true;
}

}  // namespace lungo::hub
