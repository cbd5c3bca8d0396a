#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "import/hub/download.h"

namespace stoker::hub {

/// A file whose bytes are known, with a revision that has them.
struct Pin {
    std::string_view revision, sha256;
    uint64_t bytes = 0;
};

/// A model on the Hugging Face hub, seen through the cache that the hub's own client keeps:
///
///     models--OWNER--NAME/blobs/ETAG               a file's bytes
///                        /snapshots/COMMIT/FILE    a link to them
///                        /refs/BRANCH              the commit
///
/// Each fetch returns a file of that cache, and throws an Error that says what to do, or ImportStopped.
class Repository {
public:
    /// `id` is OWNER/NAME, and `revision` a branch, a tag or a commit.
    Repository(Settings settings, std::string id, std::string revision, StopToken stop);

    /// Asks the hub for the revision's file, and turns to the cache if the hub cannot be reached.
    Path fetch(const std::string& file, uint64_t most_bytes);
    /// The same, but empty if the file cannot be had.
    Path fetch_if_there(const std::string& file, uint64_t most_bytes);
    /// Does not ask the hub if the cache has those bytes.
    Path fetch_pinned(const std::string& file, const Pin& pin);

    const std::string& id() const { return id_; }
    /// Settled by the first fetch, so that all files are of one revision.
    const std::string& commit() const { return commit_; }

private:
    std::string url_of(const std::string& file, std::string_view revision) const;
    Path snapshot(std::string_view commit, const std::string& file) const;
    /// The commit that the cache has for the revision; empty if it has none.
    std::string cached_commit() const;
    Reply ask(const std::string& file, std::string_view revision);
    /// Downloads a blob if need be, and links the snapshot to it.
    Path store(const std::string& file, const RemoteFile& remote, const std::string& etag);
    void settle_commit(const Reply& reply, bool is_of_revision);
    [[noreturn]] void refuse(const std::string& file, const Reply& reply) const;

    Settings settings_;
    std::string id_, revision_, commit_;
    StopToken stop_;
    Path folder_;
    std::string unreachable_;  ///< Why the hub is not asked again.
};

}  // namespace stoker::hub
