#include "format/hub/download.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <charconv>

#include "base/log.hpp"
#include "base/progress.hpp"
#include "base/text.hpp"
#include "base/units.hpp"
#include "format/hub/blob.hpp"
#include "format/hub/http.hpp"

namespace lungo::hub {
namespace {

std::string endpoint_url() {
  std::string url = hub_variable("HF_ENDPOINT");
  if (url.empty()) return "https://huggingface.co";
  if (origin_of(url).empty())
    throw Error("HF_ENDPOINT is no URL of HTTP or HTTPS", "write it as https://huggingface.co");
  return url.erase(url.find_last_not_of('/') + 1);
}

std::string access_token() {
  std::string token = hub_variable("HF_TOKEN");
  if (std::ranges::all_of(token, [](char c) { return c > ' ' && c <= '~'; })) return token;
  throw Error("HF_TOKEN has a character that no token has", "copy the token again");
}

// What the responses have said of the file. The first word counts: a CDN has etags of its own.
struct RemoteFile {
  void learn_from(const Response& response) {
    std::string etag = response.header("x-linked-etag");
    if (etag.empty()) etag = response.header("etag");
    if (etag.starts_with("W/")) etag.erase(0, 2);
    std::erase(etag, '"');
    if (hash.empty() && is_blob_hash(etag)) hash = etag;
    if (commit.empty() && is_commit_hash(response.header("x-repo-commit")))
      commit = response.header("x-repo-commit");

    std::string size = response.header("x-linked-size");
    if (size.empty() && response.status == 200) size = response.header("content-length");
    if (bytes <= 0) std::from_chars(size.data(), size.data() + size.size(), bytes);
  }

  bool is_known() const { return !hash.empty() && !commit.empty(); }

  std::string commit;
  std::string hash;
  Index bytes = 0;  // Or unknown.
};

class Download {
 public:
  explicit Download(const HubCache& cache) : cache_(cache) {}

  void run() {
    if (!is_cached()) fetch();
    cache_.publish(file_.commit, file_.hash);
  }

 private:
  // It is asked even of an empty cache: some mirrors name the checksum only in answer to HEAD.
  bool is_cached() {
    follow_redirects(true);
    return file_.is_known() && has_whole_blob(cache_, file_.hash);
  }

  void fetch() {
    const Response response = follow_redirects(false);
    if (response.status != 200) refuse(response);
    require_known();
    if (was_there_ || (writer_ && writer_->commit())) return;
    throw damaged();
  }

  // By hand, so that the token goes to the endpoint alone, and each response is heard.
  Response follow_redirects(bool headers_only) {
    constexpr int kMostRedirects = 10;
    std::string url =
        fmt::format("{}/{}/resolve/main/{}", endpoint_, cache_.repository(), kHubWeightsFile);
    for (int redirects = 0; redirects <= kMostRedirects; ++redirects) {
      Response response =
          send({url, origin_of(url) == origin_ ? token_ : "", headers_only},
               [this](const Response& head, std::string_view bytes) { return take(head, bytes); });
      if (response.status < 400) file_.learn_from(response);
      if (response.redirect.empty() || (headers_only && file_.is_known())) return response;
      const bool is_secure = origin_of(url).starts_with("https:");
      url = response.redirect;
      if (!origin_of(url).starts_with(is_secure ? "https:" : "http"))
        throw HubUnavailable(origin_ + " redirects to an address that is not safe");
    }
    throw HubUnavailable(origin_ + " redirects without end");
  }

  bool take(const Response& response, std::string_view bytes) {
    if (!writer_ && !begin(response)) return false;
    received_ += std::ssize(bytes);
    if (file_.bytes > 0 && received_ > file_.bytes) throw damaged();
    writer_->write(bytes);
    progress_->update(received_ / kMebibyte);
    return true;
  }

  // False if the blob is there, as after waiting for another process that was fetching it.
  bool begin(const Response& response) {
    file_.learn_from(response);
    require_known();
    writer_.emplace(cache_, file_.hash);
    was_there_ = has_whole_blob(cache_, file_.hash);
    if (was_there_) return false;
    log_info(fmt::format("Downloading {}{} from {} to {}", cache_.repository(),
                         file_.bytes > 0 ? " (" + format_bytes(file_.bytes) + ")" : "", origin_,
                         cache_.root().string()));
    progress_.emplace("Downloading", "MiB", std::max<Index>(file_.bytes, 0) / kMebibyte);
    return true;
  }

  void require_known() const {
    if (!file_.is_known())
      throw HubUnavailable(origin_ + " answers without the commit and checksum that a hub gives");
  }

  Error damaged() const {
    return Error(fmt::format("what {} sent for `{}` does not match its checksum", origin_,
                             cache_.repository()),
                 "try again; if it stays so, a mirror or proxy has a damaged copy");
  }

  [[noreturn]] void refuse(const Response& response) const {
    if (response.status != 401 && response.status != 403 && response.status != 404)
      throw HubUnavailable(fmt::format("{} answers with status {}", origin_, response.status));
    const std::string code = response.header("x-error-code");
    const std::string& name = cache_.repository();
    if (code == "EntryNotFound" || code == "RevisionNotFound") {
      throw Error(
          fmt::format("`{}` on {} has no {} in its main branch", name, origin_, kHubWeightsFile),
          "choose a repository that has one, or save its weights as .safetensors yourself");
    }
    if (code == "GatedRepo") {
      throw Error(fmt::format("`{}` on {} is gated", name, origin_),
                  "accept its terms on its page, and set HF_TOKEN to a token of that account");
    }
    // The hub answers alike for a repository that is private and one that is not there.
    throw Error(fmt::format("`{}` is no file, nor a repository that {} lets you read (status {})",
                            name, origin_, response.status),
                token_.empty() ? "check the name; for a private repository, set HF_TOKEN"
                               : "check the name, and that HF_TOKEN is valid and may read it");
  }

  const HubCache& cache_;
  std::string endpoint_ = endpoint_url();
  std::string origin_ = origin_of(endpoint_);
  std::string token_ = access_token();
  RemoteFile file_;
  std::optional<BlobWriter> writer_;
  std::optional<Progress> progress_;
  Index received_ = 0;
  bool was_there_ = false;
};

}  // namespace
}  // namespace lungo::hub

void lungo::lungo_update_from_hub(const HubCache& cache) {
  try {
    hub::Download(cache).run();
  } catch (const std::filesystem::filesystem_error& failure) {
    throw Error(fmt::format("cannot keep `{}` in `{}`: {}", cache.repository(),
                            cache.root().string(), failure.code().message()),
                "make room there, or set HF_HUB_CACHE to a folder that you may write in");
  }
}
