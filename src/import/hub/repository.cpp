#include "import/hub/repository.h"

#include <algorithm>
#include <optional>
#include <system_error>
#include <utility>
#include <vector>

#include "stoker/base/file_system.h"
#include "stoker/base/path_finder.h"
#include "stoker/base/text.h"
#include "stoker/import/import.h"

namespace stoker::hub {
namespace {

constexpr size_t kCommitDigits = 40, kSha256Digits = 64;

/// Whether it can be one part of a path and of an address as it is.
bool is_plain_name(std::string_view name) {
    constexpr std::string_view kLetters = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789._-";
    return !name.empty() && name.size() <= 128 && name[0] != '.' &&
           name.find_first_not_of(kLetters) == std::string_view::npos;
}

bool is_hash(std::string_view text, size_t digits) {
    return text.size() == digits && text.find_first_not_of("0123456789abcdef") == std::string_view::npos;
}

/// For a large file, this is its SHA-256.
std::string etag_of(const Reply& reply) {
    std::string etag = reply.header(reply.headers.contains("x-linked-etag") ? "x-linked-etag" : "etag");
    if (etag.starts_with("W/")) etag.erase(0, 2);
    std::erase(etag, '"');
    return etag;
}

std::optional<uint64_t> size_of(const Reply& reply) {
    const std::optional<double> bytes = parse_number(
        reply.header(reply.headers.contains("x-linked-size") ? "x-linked-size" : "content-length"));
    if (!bytes || *bytes <= 0) return std::nullopt;
    return static_cast<uint64_t>(std::min(*bytes, 1e18));
}

bool is_unreachable(const Reply& reply) {
    return !reply.failure.empty() || reply.status >= 500 || reply.status == 429;
}

void create_folder(const Path& folder) {
    if (const std::error_code error = make_folders(folder)) {
        fail("{}: the folder cannot be created: {}. Set HF_HOME to a folder that you may write to.",
             to_text(folder), error.message());
    }
}

}  // namespace

Repository::Repository(Settings settings, std::string id, std::string revision, StopToken stop)
    : settings_(std::move(settings)), id_(std::move(id)), revision_(std::move(revision)), stop_(stop) {
    const std::vector<std::string_view> parts = split(id_, '/');
    if (parts.size() != 2 || !std::ranges::all_of(parts, is_plain_name) || !is_plain_name(revision_))
        fail("{}: a model of the hub is named OWNER/NAME or OWNER/NAME@REVISION, in letters, digits and ._-",
             id_);
    folder_ = settings_.cache / fmt::format("models--{}--{}", parts[0], parts[1]);
    if (is_hash(revision_, kCommitDigits)) commit_ = revision_;
    if (settings_.offline) unreachable_ = "HF_HUB_OFFLINE is set";
}

std::string Repository::url_of(const std::string& file, std::string_view revision) const {
    return fmt::format("{}/{}/resolve/{}/{}", settings_.endpoint, id_, revision, file);
}

Path Repository::snapshot(std::string_view commit, const std::string& file) const {
    return folder_ / "snapshots" / commit / file;
}

std::string Repository::cached_commit() const {
    const Path reference = folder_ / "refs" / revision_;
    if (file_info(reference).kind != FileKind::file) return {};
    const std::string commit = read_file(reference).substr(0, kCommitDigits);
    return is_hash(commit, kCommitDigits) ? commit : "";
}

Reply Repository::ask(const std::string& file, std::string_view revision) {
    Reply reply;
    reply.failure = unreachable_;
    if (!unreachable_.empty()) return reply;
    reply = http_head(url_of(file, revision), settings_, stop_);
    if (stop_.requested()) throw ImportStopped(fmt::format("The download of {} was stopped.", id_));
    // The login page of a hotel's network, say.
    if (reply.succeeded() &&
        (!is_hash(reply.header("x-repo-commit"), kCommitDigits) || !is_plain_name(etag_of(reply)))) {
        reply.failure = "the answer is not the hub's; check HF_ENDPOINT and any proxy";
    }
    if (is_unreachable(reply)) unreachable_ = describe_failure(reply);
    return reply;
}

void Repository::refuse(const std::string& file, const Reply& reply) const {
    if (is_unreachable(reply)) {
        fail(
            "{0}: the cache in {1} lacks its {2}, and Stoker is offline ({3}).\n"
            "Try again when online. Or save model.safetensors and config.json from "
            "https://huggingface.co/{0} in "
            "a folder, on any machine, and give that folder in place of the name.",
            id_, to_text(settings_.cache), file, describe_failure(reply));
    }
    if (reply.header("x-error-code") == "EntryNotFound")
        fail("{}: it has no {}, so it is not a timm model that Stoker can read", id_, file);
    // The hub does not tell strangers whether a private model exists.
    fail(
        "{}: the hub has no such model{} with a {}, or denies it to you (status {}). Check the name and its "
        "tag. {}",
        id_, revision_ == "main" ? "" : " or revision", file, reply.status,
        settings_.token.empty() ? "A private or gated model needs HF_TOKEN." : "Check your token too.");
}

void Repository::settle_commit(const Reply& reply, bool is_of_revision) {
    if (!commit_.empty()) return;
    commit_ = reply.header("x-repo-commit");
    if (!is_of_revision || cached_commit() == commit_) return;
    create_folder(folder_ / "refs");
    write_file(folder_ / "refs" / revision_, commit_);
}

Path Repository::store(const std::string& file, const RemoteFile& remote, const std::string& etag) {
    Path link = snapshot(commit_, file);
    if (is_copy_of(remote, link)) return link;
    const Path blob = folder_ / "blobs" / etag, locks = settings_.cache / ".locks" / folder_.filename();
    for (const Path& folder : {blob.parent_path(), link.parent_path(), locks}) create_folder(folder);
    download(remote, blob, locks / (etag + ".lock"), settings_, stop_);
    // Another process may have made it meanwhile, and be reading it.
    if (same_file(link, blob)) return link;
    remove_file(link);
    // A relative link lets the cache be moved. Windows has only hard ones for all users.
    if (link_file(Path("../../blobs") / etag, link)) {
        const std::error_code error = duplicate_file(blob, link);
        if (error && !path_exists(link)) fail("{}: cannot be written: {}", to_text(link), error.message());
    }
    return link;
}

Path Repository::fetch(const std::string& file, uint64_t most_bytes) {
    const std::string revision = commit_.empty() ? revision_ : commit_;
    const Reply reply = ask(file, revision);
    if (is_unreachable(reply)) {
        if (commit_.empty()) commit_ = cached_commit();
        if (!commit_.empty() && path_exists(snapshot(commit_, file))) return snapshot(commit_, file);
    }
    if (!reply.succeeded()) refuse(file, reply);

    const std::string etag = etag_of(reply);
    const RemoteFile remote{id_ + '/' + file, url_of(file, revision), size_of(reply), most_bytes,
                            is_hash(etag, kSha256Digits) ? etag : ""};
    if (const uint64_t bytes = remote.bytes.value_or(0); bytes > most_bytes)
        fail("{}: it has {}, and Stoker takes at most {}", remote.name, format_bytes(bytes),
             format_bytes(most_bytes));
    settle_commit(reply, true);
    return store(file, remote, etag);
}

Path Repository::fetch_if_there(const std::string& file, uint64_t most_bytes) {
    try {
        return fetch(file, most_bytes);
    } catch (const ImportStopped&) {
        throw;
    } catch (const Error&) {
        return {};
    }
}

Path Repository::fetch_pinned(const std::string& file, const Pin& pin) {
    const std::string sha256(pin.sha256);
    RemoteFile remote{id_ + '/' + file, url_of(file, revision_), pin.bytes, pin.bytes, sha256};
    for (const Path& copy : {snapshot(pin.revision, file), snapshot(cached_commit(), file)}) {
        if (!is_copy_of(remote, copy)) continue;
        commit_ = pin.revision;
        return copy;
    }

    // The branch comes first. While it has these bytes, other programs then find them under its name.
    Reply reply = ask(file, revision_);
    bool is_of_revision = true;
    if (!reply.succeeded() || etag_of(reply) != sha256) {
        Reply older = ask(file, pin.revision);
        if (older.succeeded()) {
            reply = std::move(older);
            remote.url = url_of(file, pin.revision);
            is_of_revision = false;
        }
    }
    if (!reply.succeeded()) refuse(file, reply);
    if (size_of(reply).value_or(pin.bytes) != pin.bytes) {
        fail(
            "{}: the server's file has another size than the one whose checksum Stoker knows. Check "
            "HF_ENDPOINT.",
            remote.name);
    }
    settle_commit(reply, is_of_revision);
    return store(file, remote, sha256);
}

}  // namespace stoker::hub
