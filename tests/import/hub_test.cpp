#include <httplib.h>

#include <atomic>
#include <filesystem>
#include <mutex>
#include <thread>

#include "import/hub/repository.h"
#include "import/hub/sha256.h"
#include "import/timm/importer.h"
#include "import/timm_files.h"
#include "stoker/base/file_lock.h"
#include "stoker/base/file_system.h"
#include "stoker/base/path_finder.h"
#include "support/messages.h"

namespace stoker::test {
namespace {

constexpr const char *kCommit = "0123456789abcdef0123456789abcdef01234567",
                     *kOlder = "fedcba9876543210fedcba9876543210fedcba98", *kWeights = "model.safetensors";
constexpr uint64_t kPlenty = 10'000'000;

/// Answers as the hub does: with a file's description, and a redirect to storage on another host.
class MockHub {
public:
    struct Request {
        std::string method, path, token, range;
    };

    MockHub() {
        // Some versions of cpp-httplib apply a request's range to whatever they are given to send.
        const auto plain = [](const auto& answer) {
            return [answer](const httplib::Request& request, httplib::Response& response) {
                const_cast<httplib::Request&>(request).ranges.clear();
                answer(request, response);
            };
        };
        front_.server.Get("/.+/resolve/(.+)/(.+)", plain([this](auto& in, auto& out) { describe(in, out); }));
        storage_.server.Get("/(.+)", plain([this](auto& in, auto& out) { send(in, out); }));
        front_.start();
        storage_.start();
        settings.endpoint = fmt::format("http://127.0.0.1:{}", front_.port);
        settings.cache = folder_ / "hub";
        settings.etag_timeout = settings.download_timeout = 60;
    }

    void add(const std::string& commit, const std::string& file, const std::string& bytes) {
        blobs_[etags_[commit + '/' + file] = hub::sha256_of(bytes)] = bytes;
    }

    hub::Repository repository(StopToken stop = {}) const { return {settings, "owner/net", "main", stop}; }
    Path cached(const std::string& part) const { return settings.cache / "models--owner--net" / part; }

    /// Since the last call.
    std::vector<Request> take_requests() {
        const std::lock_guard lock(mutex_);
        return std::exchange(requests_, {});
    }

    hub::Settings settings;
    std::atomic<int> status = 0;                 ///< For every request, if it is not 0.
    std::atomic<size_t> most_at_once = kPlenty;  ///< The connection breaks after so many bytes.
    std::atomic<bool> takes_ranges = true;
    std::function<void(std::string&)> tamper = [](std::string&) {};

private:
    struct Host {
        httplib::Server server;
        int port = 0;
        std::thread thread;

        void start() {
            port = server.bind_to_any_port("127.0.0.1");
            REQUIRE(port > 0);
            server.set_keep_alive_max_count(1);
            thread = std::thread([this] { server.listen_after_bind(); });
            while (!server.is_running()) std::this_thread::yield();
        }
        ~Host() {
            server.stop();
            if (thread.joinable()) thread.join();
        }
    };

    void note(const httplib::Request& request) {
        const std::lock_guard lock(mutex_);
        requests_.push_back({request.method, request.path, request.get_header_value("Authorization"),
                             request.get_header_value("Range")});
    }

    void describe(const httplib::Request& request, httplib::Response& response) {
        note(request);
        const std::string commit = request.matches[1] == "main" ? kCommit : request.matches[1].str();
        const auto etag = etags_.find(commit + '/' + request.matches[2].str());
        response.status = status != 0 ? status.load() : 404;
        if (status != 0 || etag == etags_.end()) return;
        response.set_header("X-Repo-Commit", commit);
        response.set_header("X-Linked-Etag", '"' + etag->second + '"');
        response.set_header("X-Linked-Size", std::to_string(blobs_.at(etag->second).size()));
        response.set_redirect(fmt::format("http://localhost:{}/{}", storage_.port, etag->second));
    }

    void send(const httplib::Request& request, httplib::Response& response) {
        note(request);
        std::string bytes = blobs_.at(request.matches[1]);
        tamper(bytes);
        response.status = 200;
        if (takes_ranges && request.has_header("Range")) {
            const size_t from = std::stoul(request.get_header_value("Range").substr(6));
            response.status = 206;
            response.set_header("Content-Range",
                                fmt::format("bytes {}-{}/{}", from, bytes.size() - 1, bytes.size()));
            bytes.erase(0, from);
        }
        response.set_content_provider(
            bytes.size(), "application/octet-stream", [this, bytes](size_t, size_t, httplib::DataSink& sink) {
                sink.write(bytes.data(), std::min(bytes.size(), most_at_once.load()));
                return bytes.size() <= most_at_once;
            });
    }

    TempFolder folder_;
    std::map<std::string, std::string> etags_, blobs_;
    std::mutex mutex_;
    std::vector<Request> requests_;
    Host front_, storage_;
};

struct OneFile : MockHub {
    OneFile() { add(kCommit, kWeights, bytes); }

    std::string fetch(StopToken stop = {}) const {
        return read_file(repository(stop).fetch(kWeights, kPlenty));
    }
    std::string fetch_pinned() const {
        return read_file(repository().fetch_pinned(kWeights, {kOlder, sha256, bytes.size()}));
    }
    void leave_partial(const std::string& start) const {
        std::filesystem::create_directories(blob.parent_path());
        write_file(partial, start);
    }

    const std::string bytes = TimmNetwork::packed<float>(noise("file", 25'000)),
                      sha256 = hub::sha256_of(bytes);
    const Path blob = cached("blobs/" + sha256), partial = cached("blobs/" + sha256 + ".incomplete");
};

hub::Settings settings_of(const std::map<std::string, std::string>& variables) {
    return hub::Settings::from_environment([&](const char* name) {
        return variables.contains(name) ? std::optional(variables.at(name)) : std::nullopt;
    });
}

}  // namespace

TEST_CASE("SHA-256 gives the standard's example") {
    CHECK(hub::sha256_of("abc") == "ba7816bf8f01cfea414140de5dae2223b00361a396177a9cb410ff61f20015ad");
}

TEST_CASE("the hub's variables are read as its own client reads them") {
    const TempFolder folder;
    const std::string root = to_text(folder.path());
    folder.write("huggingface/token", "hf_saved\r\n");
    const hub::Settings plain = settings_of({{"XDG_CACHE_HOME", root}});
    CHECK(plain.cache == folder / "huggingface/hub");
    CHECK(plain.token == "hf_saved");
    CHECK_FALSE(plain.offline);
    CHECK(settings_of({{"XDG_CACHE_HOME", "other"}, {"HF_HOME", root}}).cache == folder / "hub");
    CHECK(settings_of({{"XDG_CACHE_HOME", root}, {"HF_HUB_DISABLE_IMPLICIT_TOKEN", "1"}}).token.empty());

    const hub::Settings own = settings_of({{"XDG_CACHE_HOME", root},
                                           {"HF_HUB_CACHE", "cache"},
                                           {"HF_TOKEN", "hf_given"},
                                           {"HF_ENDPOINT", "https://mirror.example/"},
                                           {"HF_HUB_OFFLINE", "True"},
                                           {"HF_HUB_ETAG_TIMEOUT", "1500000000"},
                                           {"CURL_CA_BUNDLE", "roots.pem"}});
    CHECK(own.cache == "cache");
    CHECK(own.token == "hf_given");
    CHECK(own.endpoint == "https://mirror.example");
    CHECK(own.offline);
    CHECK(own.etag_timeout == 1'000'000);
    CHECK(own.ca_file == "roots.pem");
    CHECK_CONTAINS(error_of([] { settings_of({{"HF_ENDPOINT", "mirror.example"}}); }), "https://");
}

TEST_CASE_FIXTURE(OneFile, "a download fills the hub's cache, and shows the token to the hub alone") {
    settings.token = "hf_secret";
    CHECK((fetch() == bytes));
    CHECK(read_file(cached("refs/main")) == kCommit);
    CHECK(same_file(cached("snapshots") / kCommit / kWeights, blob));
    const std::vector<Request> requests = take_requests();
    REQUIRE(requests.size() == 3);
    CHECK(requests[0].path == "/owner/net/resolve/main/model.safetensors");
    CHECK(requests[1].token == "Bearer hf_secret");
    CHECK(requests[2].path == '/' + sha256);
    CHECK(requests[2].token.empty());

    CHECK((fetch() == bytes));
    CHECK(take_requests().size() == 1);
    CHECK((fetch_pinned() == bytes));
    CHECK(take_requests().empty());
}

TEST_CASE_FIXTURE(OneFile, "offline, the cache serves, and otherwise the message says what to do") {
    status = 503;
    CHECK_CONTAINS(error_of([&] { fetch(); }), "give that folder in place of the name");
    status = 401;
    CHECK_CONTAINS(error_of([&] { fetch(); }), "needs HF_TOKEN");
    status = 200;
    CHECK_CONTAINS(error_of([&] { fetch(); }), "the answer is not the hub's");
    take_requests();
    settings.offline = true;
    CHECK_CONTAINS(error_of([&] { fetch_pinned(); }), "HF_HUB_OFFLINE is set");
    CHECK(take_requests().empty());

    settings.offline = false;
    status = 0;
    fetch();
    status = 503;
    CHECK((fetch() == bytes));
}

TEST_CASE_FIXTURE(OneFile, "a download goes on where it broke off") {
    SUBCASE("in the same run") {
        most_at_once = 40'000;
        CHECK((fetch() == bytes));
        CHECK(take_requests().back().range == "bytes=80000-");
    }
    SUBCASE("after a stop") {
        most_at_once = 40'000;
        std::atomic<bool> stop = false;
        std::atomic<int> requests = 0;
        tamper = [&](std::string&) {
            if (++requests == 2) stop = true;
        };
        CHECK_THROWS_AS(fetch(StopToken(stop)), ImportStopped);
        const uint64_t kept = file_info(partial).bytes;
        CHECK(kept >= 40'000);
        most_at_once = kPlenty;
        CHECK((fetch() == bytes));
        CHECK(take_requests().back().range == fmt::format("bytes={}-", kept));
    }
    SUBCASE("or from the start, if the server takes no ranges") {
        leave_partial(bytes.substr(0, 1000));
        takes_ranges = false;
        CHECK((fetch() == bytes));
    }
    SUBCASE("or from the start, if what was left is damaged") {
        leave_partial("something else");
        CHECK((fetch() == bytes));
    }
    CHECK_FALSE(path_exists(partial));
}

TEST_CASE_FIXTURE(OneFile, "wrong bytes never enter the cache") {
    SUBCASE("changed on the way") {
        tamper = [](std::string& sent) { sent[500] ^= 1; };
        CHECK_CONTAINS(error_of([&] { fetch(); }), "fails its checksum");
    }
    SUBCASE("more than was announced") {
        tamper = [](std::string& sent) { sent += sent; };
        CHECK_CONTAINS(error_of([&] { fetch(); }), "more than its 100000 bytes");
    }
    SUBCASE("over the limit") {
        CHECK_CONTAINS(error_of([&] { repository().fetch(kWeights, 1000); }), "at most");
        CHECK(take_requests().size() == 1);
    }
    SUBCASE("not the pinned ones") {
        add(kCommit, kWeights, std::string(bytes.size(), 'x'));
        CHECK_CONTAINS(error_of([&] { fetch_pinned(); }), "fails its checksum");
    }
    CHECK_FALSE(path_exists(blob));
}

TEST_CASE_FIXTURE(OneFile, "a pinned file outlasts a change on the hub, and damage in the cache") {
    add(kOlder, kWeights, bytes);
    add(kCommit, kWeights, "newer weights");
    CHECK((fetch_pinned() == bytes));
    CHECK_FALSE(path_exists(cached("refs/main")));

    const Messages messages;
    remove_file(cached("snapshots") / kOlder / kWeights);
    write_file(blob, std::string(bytes.size(), 'x'));
    CHECK((fetch_pinned() == bytes));
    CHECK_CONTAINS(messages.text(), "damaged");
}

TEST_CASE_FIXTURE(OneFile, "a download waits for the holder of the hub's lock, and takes its file") {
    const Path locks = settings.cache / ".locks/models--owner--net";
    std::filesystem::create_directories(locks);
    std::optional<FileLock> lock(std::in_place, locks / (sha256 + ".lock"));
    const Messages messages;
    std::atomic<bool> finished = false;
    std::thread holder([&] {
        while (!finished && messages.text().find("Waiting") == std::string::npos)
            std::this_thread::sleep_for(std::chrono::milliseconds(5));
        write_file(blob, bytes);
        lock.reset();
    });
    CHECK(error_of([&] { fetch(); }) == "");
    finished = true;
    holder.join();
    CHECK(take_requests().size() == 1);
}

TEST_CASE_FIXTURE(MockHub, "a timm model is imported by name, with its licence") {
    TimmNetwork network = timm_networks()[0];
    add(kCommit, kWeights, network.safetensors());
    add(kCommit, "config.json", network.config());
    add(kCommit, "README.md", "---\nlicense: other\nlicense_name: 'own-terms'\n---\n");
    const ImportedNetwork imported = timm::import_from_hub("resnet34", settings, {});
    CHECK(imported.origin.licence == "own-terms");
    CHECK_CONTAINS(imported.origin.source, "timm/resnet34.a1_in1k");
    CHECK(imported.stage_ends.size() == 5);
    CHECK_CONTAINS(error_of([&] { timm::import_from_hub("resnet18", settings, {}); }), "checksum");
    CHECK_CONTAINS(error_of([&] { timm::import_from_hub("owner/..", settings, {}); }), "OWNER/NAME");

    settings.offline = true;
    CHECK(timm::import_from_hub("timm/resnet34.a1_in1k", settings, {}).cfg == imported.cfg);

    settings.offline = false;
    network.architecture = "vit_tiny_patch16_224";
    add(kOlder, "config.json", network.config());
    take_requests();
    CHECK_CONTAINS(error_of([&] { timm::import_from_hub(std::string("owner/net@") + kOlder, settings, {}); }),
                   "no architecture vit_tiny");
    CHECK(take_requests().size() == 3);
}

}  // namespace stoker::test
