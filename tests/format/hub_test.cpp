// Weights from a hub, which is a server of the test's own.
#include "format/hub.hpp"

#include <fmt/core.h>

#include <filesystem>
#include <future>
#include <map>
#include <optional>
#include <set>

#include "support/http_server.hpp"
#include "support/testing.hpp"

namespace lungo::test {
namespace {

const std::string kRepository = "timm/resnet18.a1_in1k";
const std::string kCached = "cache/models--timm--resnet18.a1_in1k";
const std::string kCommit(40, 'c');
// A million of "a" is a test vector of SHA-256, and the other is from `git hash-object`.
const std::string kLargeFile(1'000'000, 'a');
const std::string kLargeHash = "cdc76e5c9914fb9281a1c7e284d73e67f1809a48a497200e046d39ccc7112cd0";
const std::string kSmallFile = "hello\n";
const std::string kSmallHash = "ce013625030ba8dba906f756967f9e9ca394464a";

std::string as_a_mirror(const std::string& body = kLargeFile, const std::string& hash = kLargeHash,
                        const std::string& commit = kCommit) {
  return http_response(200, fmt::format("ETag: \"{}\"\r\nX-Repo-Commit: {}\r\n", hash, commit),
                       body);
}

class Hub : public testing::Test {
 protected:
  Hub() {
    set("HF_ENDPOINT", hub.url() + "/");
    set("HF_HUB_CACHE", "cache");
    set("HOME", "home");
    set("no_proxy", "*");
    for (const char* name : {"HF_HOME", "XDG_CACHE_HOME", "HF_TOKEN", "HF_HUB_OFFLINE"})
      set(name, "");
    hub.answer(as_a_mirror());
  }
  ~Hub() override {
    for (const auto& [name, value] : before_)
      value ? setenv(name.c_str(), value->c_str(), 1) : unsetenv(name.c_str());
  }

  void set(const char* name, const std::string& value) {
    const char* old = std::getenv(name);
    before_.try_emplace(name, old != nullptr ? std::optional<std::string>(old) : std::nullopt);
    setenv(name, value.c_str(), 1);
  }

  static bool gives(const std::string& bytes) {
    return contents(local_weights(kRepository)) == bytes;
  }
  static std::string failure() {
    return error_of([] { local_weights(kRepository); });
  }
  // All but the locks.
  static std::string files_in_folder() {
    std::set<std::string> names;
    for (const auto& entry : std::filesystem::recursive_directory_iterator(".")) {
      if (!entry.is_directory() && entry.path().extension() != ".lock")
        names.insert(entry.path().filename());
    }
    std::string all;
    for (const std::string& name : names) all += name + " ";
    return all;
  }

  ScratchFolder scratch;
  HttpServer hub;

 private:
  std::map<std::string, std::optional<std::string>> before_;
};

TEST_F(Hub, LeavesLocalPathsAlone) {
  put("runs/best", "");
  for (const std::string name :
       {"run/best.caffemodel", "weights/model.safetensors", "w/Model.PTH", "w/darknet53.conv.74",
        "runs/best", "runs/bset", "best", "a/b/c", "/a", "./a", "../a", "~/a", "a/..", "a/",
        "a/b?c", "a--b/c", "a/b c", ""})
    EXPECT_EQ(local_weights(name), name);
  EXPECT_EQ(hub.take_requests(), "");
}

TEST_F(Hub, LaysOutTheCacheAsPythonsClientDoes) {
  const std::filesystem::path path = local_weights(kRepository);
  EXPECT_TRUE(hub.take_requests().starts_with(
      "HEAD /timm/resnet18.a1_in1k/resolve/main/model.safetensors HTTP"));
  EXPECT_EQ(path, std::filesystem::absolute(kCached) / "snapshots" / kCommit / "model.safetensors");
  EXPECT_EQ(std::filesystem::read_symlink(path), "../../blobs/" + kLargeHash);
  EXPECT_EQ(contents(kCached + "/refs/main"), kCommit);
  EXPECT_TRUE(contents(path) == kLargeFile);
}

TEST_F(Hub, TakesAMirrorThatNamesTheChecksumOnlyInAnswerToHead) {
  hub.answer([](const std::string& request) {
    return request.starts_with("HEAD") ? as_a_mirror() : http_response(200, "", kLargeFile);
  });
  EXPECT_TRUE(gives(kLargeFile));
}

TEST_F(Hub, FindsTheCacheByTheUsualVariables) {
  set("HF_HOME", "hf");
  set("XDG_CACHE_HOME", "xdg");
  for (const auto& [variable, folder] : {std::pair{"HF_HUB_CACHE", "/cache/models--"},
                                         {"HF_HOME", "/hf/hub/models--"},
                                         {"XDG_CACHE_HOME", "/xdg/huggingface/hub/models--"},
                                         {"HOME", "/home/.cache/huggingface/hub/models--"}}) {
    EXPECT_TRUE(mentions(local_weights(kRepository), {folder}));
    set(variable, "");
  }
  EXPECT_TRUE(mentions(failure(), {"set HF_HOME"}));
  set("HF_HUB_CACHE", put("file", ""));
  EXPECT_TRUE(mentions(failure(), {"cannot keep", "HF_HUB_CACHE"}));
}

TEST_F(Hub, FollowsRedirectsAndGivesTheTokenToTheEndpointAlone) {
  HttpServer cdn;
  cdn.answer(http_response(200, "etag: \"" + std::string(64, 'e') + "\"\r\n", kLargeFile));
  hub.answer([&](const std::string& request) {
    if (request.find("/renamed/") == std::string::npos)
      return http_response(307, "location: /renamed/x\r\netag: W/\"4f-x\"\r\n", "Moved");
    return http_response(302,
                         fmt::format("location: {}/x\r\nx-repo-commit: {}\r\nx-linked-etag: "
                                     "\"{}\"\r\nx-linked-size: 1000000\r\n",
                                     cdn.url(), kCommit, kLargeHash),
                         "Found");
  });
  set("HF_TOKEN", "hf_secret\n");
  EXPECT_TRUE(gives(kLargeFile));
  const std::string heard = hub.take_requests();
  EXPECT_TRUE(mentions(heard.substr(heard.find("/renamed/")), {"Bearer hf_secret\r\n"}));
  const std::string overheard = cdn.take_requests();
  EXPECT_TRUE(overheard.starts_with("GET /x"));
  EXPECT_EQ(overheard.find("secret"), std::string::npos);

  EXPECT_TRUE(gives(kLargeFile));
  EXPECT_EQ(hub.take_requests().find("GET"), std::string::npos);
  EXPECT_EQ(cdn.take_requests(), "");
}

TEST_F(Hub, FetchesANewCommitAndReplacesADamagedCopy) {
  const std::string first = local_weights(kRepository);
  put(kCached + "/blobs/" + kLargeHash, std::string(kLargeFile.size(), 'b'));
  EXPECT_TRUE(gives(kLargeFile));
  hub.answer(as_a_mirror(kSmallFile, kSmallHash, std::string(40, 'd')));
  EXPECT_TRUE(gives(kSmallFile));
  EXPECT_TRUE(contents(first) == kLargeFile);
}

TEST_F(Hub, UsesTheCacheWithoutANetwork) {
  set("HF_HUB_OFFLINE", "True");
  EXPECT_TRUE(mentions(failure(), {kRepository, "HF_HUB_OFFLINE", "/cache` has no copy"}));
  set("HF_HUB_OFFLINE", "0");
  EXPECT_TRUE(gives(kLargeFile));
  hub.take_requests();
  set("HF_HUB_OFFLINE", "1");
  EXPECT_TRUE(gives(kLargeFile));
  EXPECT_EQ(hub.take_requests(), "");

  set("HF_HUB_OFFLINE", "");
  for (const int status : {503, 429, 200}) {
    hub.answer(http_response(status, "", "<html>"));
    EXPECT_TRUE(gives(kLargeFile)) << status;
  }
  hub.stop();
  EXPECT_TRUE(gives(kLargeFile));
  put(kCached + "/refs/main", "../snapshots/" + kCommit);
  EXPECT_TRUE(mentions(failure(), {kRepository, hub.url(), "check the network"}));
}

TEST_F(Hub, KeepsNothingOfABadAnswer) {
  const std::string whole = as_a_mirror();
  const std::string linked =
      fmt::format("x-repo-commit: {}\r\nx-linked-etag: {}\r\n", kCommit, kLargeHash);
  set("HF_TOKEN", "hf_secret");
  for (const auto& [response, message] : std::vector<std::pair<std::string, std::string>>{
           {whole.substr(0, whole.size() / 2), "failed"},
           {as_a_mirror(kSmallFile), "checksum"},
           {as_a_mirror(""), "checksum"},
           {as_a_mirror("hullo\n", kSmallHash), "checksum"},
           {http_response(200, linked + "x-linked-size: 9\r\n", kLargeFile), "checksum"},
           {as_a_mirror(kLargeFile, "../../../" + kLargeHash.substr(9)), "without the commit"},
           {as_a_mirror(kLargeFile, kLargeHash, "../../../" + kCommit.substr(9)),
            "without the commit"},
           {http_response(302, "location: /again\r\n"), "without end"},
           {http_response(302, linked + "location: file:///no/such/file\r\n"), "not safe"},
           {http_response(401, "x-error-code: RepoNotFound\r\n", "No"), "HF_TOKEN is valid"},
           {http_response(403, "x-error-code: GatedRepo\r\n"), "accept its terms"},
           {http_response(404, "x-error-code: EntryNotFound\r\n"), "has no model.safetensors"},
           {http_response(500, ""), "status 500"}}) {
    hub.answer(response);
    const std::string said = failure();
    EXPECT_TRUE(mentions(said, {kRepository, message}));
    EXPECT_EQ(said.find("secret"), std::string::npos);
    EXPECT_EQ(files_in_folder(), "") << message;
  }
}

TEST_F(Hub, RefusesBadVariablesBeforeAsking) {
  set("HF_TOKEN", "hf_secret\r\nX: y");
  EXPECT_TRUE(mentions(failure(), {"HF_TOKEN has a character"}));
  set("HF_ENDPOINT", hub.url().substr(7));
  EXPECT_TRUE(mentions(failure(), {"HF_ENDPOINT is no URL"}));
  EXPECT_EQ(hub.take_requests(), "");
}

TEST_F(Hub, SeveralFetchAtOnceAfterOneWasKilled) {
  put(kCached + "/blobs/" + kLargeHash + ".0badf00d.incomplete", "aaa");
  std::vector<std::future<bool>> fetches(4);
  for (auto& fetch : fetches) fetch = std::async(std::launch::async, gives, kLargeFile);
  for (auto& fetch : fetches) EXPECT_TRUE(fetch.get());
  EXPECT_EQ(files_in_folder(), kLargeHash + " main model.safetensors ");
}

}  // namespace
}  // namespace lungo::test
