#include "import/hub/download.h"

#include <algorithm>
#include <cerrno>
#include <chrono>
#include <cstdio>
#include <memory>
#include <system_error>
#include <thread>

#include "import/hub/sha256.h"
#include "stoker/base/console.h"
#include "stoker/base/file_lock.h"
#include "stoker/base/file_system.h"
#include "stoker/base/progress_bar.h"
#include "stoker/base/streams.h"
#include "stoker/base/text.h"
#include "stoker/import/import.h"

namespace stoker::hub {
namespace {

constexpr uint64_t kMegabyte = 1'000'000;
constexpr int kMostFruitlessTries = 4;
constexpr std::chrono::milliseconds kPause(250);

void check_stop(const RemoteFile& remote, StopToken stop) {
    if (!stop.requested()) return;
    throw ImportStopped(
        fmt::format("The download of {} was stopped. The same command goes on from here.", remote.name));
}

std::unique_ptr<FileLock> wait_for_lock(const RemoteFile& remote, const Path& path, StopToken stop) {
    for (bool first = true;; first = false) {
        auto lock = std::make_unique<FileLock>(path);
        if (lock->held()) return lock;
        if (first) print_note("Waiting for another process, which is downloading {}", remote.name);
        std::this_thread::sleep_for(kPause);
        check_stop(remote, stop);
    }
}

/// One request for what `partial` lacks.
Reply append_rest(const RemoteFile& remote, const Path& partial, const Settings& settings, StopToken stop) {
    uint64_t bytes = file_info(partial).bytes;
    const uint64_t start = bytes, limit = remote.bytes.value_or(remote.most_bytes);
    const File file = open_for_appending(partial);
    const auto require_written = [&](bool written) {
        if (!written)
            fail("{}: cannot be written: {}", to_text(partial), std::generic_category().message(errno));
    };
    std::optional<ProgressBar> bar;
    if (settings.shows_progress && remote.bytes && limit - start >= kMegabyte)
        bar.emplace("Downloading, in MB", (limit - start + kMegabyte / 2) / kMegabyte);

    Reply reply = http_get(remote.url, start, settings, stop, [&](std::string_view piece) {
        if (piece.size() > limit - bytes)
            fail("{}: the server sends more than its {} bytes", remote.name, limit);
        require_written(std::fwrite(piece.data(), 1, piece.size(), file.get()) == piece.size());
        bytes += piece.size();
        if (bar) bar->show((bytes - start) / kMegabyte);
    });
    require_written(std::fflush(file.get()) == 0);
    if (reply.succeeded() && bytes < remote.bytes.value_or(0))
        reply.failure = fmt::format("the server sent only {} of {} bytes", bytes, limit);
    return reply;
}

/// Tries again for as long as the file grows.
void complete(const RemoteFile& remote, const Path& partial, const Settings& settings, StopToken stop) {
    uint64_t farthest = file_info(partial).bytes;
    for (int fruitless = 0;;) {
        if (remote.bytes && file_info(partial).kind == FileKind::file &&
            file_info(partial).bytes >= *remote.bytes)
            return;
        // Without a size, nothing would show that the pieces do not fit.
        if (!remote.bytes) remove_file(partial);
        const Reply reply = append_rest(remote, partial, settings, stop);
        if (reply.succeeded() && !reply.cannot_resume) return;
        check_stop(remote, stop);

        const uint64_t bytes = file_info(partial).bytes;
        fruitless = bytes > farthest ? 0 : fruitless + 1;
        farthest = std::max(farthest, bytes);
        if (reply.cannot_resume) remove_file(partial);
        const bool is_final =
            reply.status >= 400 && reply.status < 500 && reply.status != 429 && !reply.cannot_resume;
        if (is_final || fruitless == kMostFruitlessTries) {
            fail("{}: the download broke off after {} ({}). Run the same command to go on.", remote.name,
                 format_bytes(farthest), describe_failure(reply));
        }
        std::this_thread::sleep_for(fruitless * kPause);
    }
}

}  // namespace

bool is_copy_of(const RemoteFile& remote, const Path& file) {
    const FileInfo info = file_info(file);
    if (info.kind != FileKind::file || info.bytes > remote.most_bytes ||
        info.bytes != remote.bytes.value_or(info.bytes))
        return false;
    const std::string found = remote.sha256.empty() ? "" : sha256_of(read_file(file));
    return found.empty() || found == remote.sha256;
}

std::string describe_failure(const Reply& reply) {
    return reply.failure.empty() ? fmt::format("the server answered with status {}", reply.status)
                                 : reply.failure;
}

void download(const RemoteFile& remote, const Path& target, const Path& lock, const Settings& settings,
              StopToken stop) {
    const std::unique_ptr<FileLock> held = wait_for_lock(remote, lock, stop);
    if (is_copy_of(remote, target)) return;
    if (file_info(target).kind == FileKind::file)
        print_warning("{}: the cache's copy is damaged, and will be replaced", remote.name);

    Path partial = target;
    partial += ".incomplete";
    const uint64_t earlier_bytes = file_info(partial).bytes;
    if (const uint64_t bytes = remote.bytes.value_or(0); bytes >= kMegabyte) {
        print_note("Downloading {} ({}){}", remote.name, format_bytes(bytes),
                   earlier_bytes > 0 ? ", after the " + format_bytes(earlier_bytes) + " from last time" : "");
    }
    // The fault may lie in what an earlier run left, so that gets a second try from the start.
    for (int tries = earlier_bytes > 0 ? 2 : 1; tries > 0; --tries) {
        complete(remote, partial, settings, stop);
        if (is_copy_of(remote, partial)) {
            if (const std::error_code error = rename_file(partial, target))
                fail("{}: cannot be written: {}", to_text(target), error.message());
            return;
        }
        remove_file(partial);
    }
    fail(
        "{}: what was downloaded fails its checksum (SHA-256 {}), and has been removed. A mirror or a proxy "
        "may "
        "have changed it.",
        remote.name, remote.sha256);
}

}  // namespace stoker::hub
